"""Against a chat server that the tests run on this machine."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from official_files import write_hatexplain

from holdfast.bench.papers import endpoint
from holdfast.bench.papers.in_context import parse_reply

KEY = "sk-not-a-real-key"


def first_shared_word(prompt):
    """The label of a shot with one of the query's words, if that word is in many shots."""
    *shots, (query, _) = re.findall(r"prompt: (.*)\nlabel: ?(.*)", prompt)
    for word in query.split():
        labels = [label for text, label in shots if word in text.split()]
        if len(labels) > 2 and len(set(labels)) == 1:
            return f"label: {labels[0]}"
    return "I cannot tell."


class Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], request))
        message = {"content": first_shared_word(request["messages"][-1]["content"])}
        fault = self.server.faults.get(len(self.server.requests))
        status, body = fault or (200, {"choices": [{"message": message}]})
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", "0.01")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr(endpoint, "FIRST_WAIT", 0.001)
    with ThreadingHTTPServer(("127.0.0.1", 0), Chat) as running:
        running.requests, running.faults = [], {}
        running.url = f"http://127.0.0.1:{running.server_port}/v1"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def ask(server, holdfast):
    budget = "--seeds 1 --rows 12 --shots 60 --workers 1"
    return lambda more="", name="synthetic-nlp": holdfast(
        f"in-context {name} --url {server.url} --model m {budget} --out out --json {more}"
    )


def test_a_model_that_learns_only_the_short_list_is_scored_so(ask, server):
    run = ask()
    constant, _, model = json.loads(run.out)
    assert (model["best_cause"], model["worst_cause"], model["accuracy"]) == (1, 0, 0.5)
    assert (model["unparsable"], model["rows"]) == (6, 12)
    assert "6 of 12 replies named no label" in run.err
    assert (constant["worst_cause"], constant["worst_group"]) == (1 / 3, 0)
    path, authorization, request = server.requests[0]
    assert (path, authorization) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert request.keys() == {"model", "messages"}


def test_every_query_has_a_cause_word_that_a_shot_teaches(ask, server, holdfast, tmp_path):
    ask()
    holdfast("export synthetic-nlp --out words")
    regular = json.loads((tmp_path / "words/features.json").read_text())["regular_vocab"]
    for *_, request in server.requests:
        *shots, query = re.findall("prompt: (.*)", request["messages"][-1]["content"])
        [cause] = set(query.split()) - set(regular)
        assert (len(shots), cause in " ".join(shots), query in shots) == (60, True, False)


def test_hatexplain_is_asked_too(ask, tmp_path):
    write_hatexplain(tmp_path / "dataset.json")
    assert json.loads(ask("--data .", "hatexplain").out)[-1]["worst_subgroup"] == 1


def test_a_stopped_run_resumes_and_no_key_is_stored_or_shown(ask, server, tmp_path):
    server.faults = dict.fromkeys(range(6, 20), (401, {"error": {"message": f"Bad key {KEY}"}}))
    stopped = ask()
    assert (stopped.status, "401" in stopped.err, KEY in stopped.err) == (2, True, False)
    server.faults, server.requests = {}, []
    assert ask().out == ask().out
    assert len(server.requests) == 7
    files = list((tmp_path / "out/replies").iterdir())
    assert len(files) == 12
    assert not any(KEY in path.read_text() for path in files)
    ask("--temperature 0")
    assert [request["temperature"] for *_, request in server.requests[7:]] == [0] * 12


def test_rate_limits_are_retried(ask, server):
    server.faults = dict.fromkeys((1, 2, 3, 7), (429, {})) | {9: (503, {})}
    assert json.loads(ask().out)[-1]["best_cause"] == 1
    assert len(server.requests) == 12 + 5


def test_a_failure_within_a_200_is_retried_and_chunks_of_thought_are_passed_over(ask, server):
    chunks = [{"type": "thinking", "text": "label: 0"}, {"type": "text", "text": "No idea."}]
    server.faults = {
        1: (200, {"error": {"code": 429}}),
        2: (200, {"choices": [{"message": {}, "finish_reason": "error"}]}),
        3: (200, {"choices": [{"message": {"content": chunks}}]}),
    }
    assert (ask().status, len(server.requests)) == (0, 12 + 2)
    replies = [json.loads(path.read_text())["reply"] for path in Path("out/replies").iterdir()]
    assert replies.count("No idea.") == 1


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ((200, {"choices": [{"message": {}, "finish_reason": "length"}]}), "ran out of tokens"),
        ((429, {"error": {"code": "insufficient_quota"}}), "insufficient_quota"),
        ((400, {"error": {"message": "Unsupported temperature"}}), "Leave out --temperature"),
    ],
)
def test_a_lasting_failure_is_neither_retried_nor_stored(fault, words, ask, server):
    server.faults = dict.fromkeys(range(99), fault)
    run = ask()
    assert (run.status, words in run.err, list(Path("out").glob("replies/*"))) == (2, True, [])
    prompts = [json.dumps(request) for *_, request in server.requests]
    assert len(prompts) == len(set(prompts))


def test_a_filtered_or_empty_reply_is_wrong_and_the_run_goes_on(ask, server):
    server.faults = dict.fromkeys(range(7), (400, {"error": {"code": "content_filter"}}))
    server.faults |= dict.fromkeys(range(7, 13), (200, {"choices": [{"message": {}}]}))
    model = json.loads(ask().out)[-1]
    assert (model["accuracy"], model["unparsable"]) == (0, 12)


@pytest.mark.parametrize(
    ("fault", "words"), [((200, {"page": 1}), "not a chat completion"), ((404, {}), "--model")]
)
def test_a_wrong_endpoint_is_explained(fault, words, ask, server):
    server.faults = {1: fault}
    run = ask()
    assert (run.status, words in run.err) == (2, True)


def test_a_server_that_has_stopped_is_explained(ask, server, monkeypatch):
    monkeypatch.setattr(endpoint, "RETRIES", 0)
    server.shutdown()
    server.server_close()
    assert "does not answer" in ask().err


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("--key-env NO_SUCH_VARIABLE", "is not set"),
        ("--shots 1", "--shots must be"),
        ("--shots 3 --single-cause 1", "Raise --shots"),
        ("--url {url}?key=secret", "no password or query"),
    ],
)
def test_bad_options_send_nothing(more, words, ask, server):
    run = ask(more.format(url=server.url))
    assert (run.status, words in run.err, "secret" in run.err) == (2, True, False)
    assert server.requests == []


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("label: offensive", 1),
        ("**Label:** Hate speech.", 0),
        (' "offensive"\nprompt: more\nlabel: hatespeech', 1),
        ("<think>label: offensive?</think>\nThe label is 'hatespeech'", 0),
        ("<think>label: offensive", -1),
        ("I will not help with offensive content.", -1),
        ("label: hatespeech or offensive", -1),
        ("label: not offensive", -1),
        ("I cannot label offensive content.", -1),
        ('{"label": "offensive"}', 1),
        ("label: hatespeech\n\nOr maybe not", 0),
        ("label: offensive fits? no</think>label: hatespeech", 0),
        ("", -1),
    ],
)
def test_only_a_clear_answer_is_read(reply, expected):
    assert parse_reply(reply, ("hatespeech", "offensive")) == expected
