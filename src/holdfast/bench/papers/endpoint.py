"""An OpenAI-compatible chat endpoint, with every reply kept in a folder."""

import hashlib
import json
import os
import re
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from holdfast.base.files import replace_file
from holdfast.errors import HoldfastError

DEFAULT_KEY_VARIABLE = "OPENAI_API_KEY"

# Each after the wait that the server asks for, or else from 0.5 to 8 seconds: a minute in all.
RETRIES = 10
FIRST_WAIT = 0.5
_LONGEST_OWN_WAIT, _LONGEST_ASKED_WAIT = 8, 900
_REMEDIES = {
    401: "Put the key in OPENAI_API_KEY, or name its variable with --key-env.",
    404: "Check --model, and that --url ends as the service says, often in /v1.",
}
_OF_BAD_REQUESTS = {
    "temperature": "Leave out --temperature.",
    **dict.fromkeys(("context", "token", "too long"), "If the prompt is too long, lower --shots."),
}
_RESUME = "Replies so far are saved: the same command goes on from there."


class _Failure(Exception):
    def __init__(self, problem: str, may_pass: bool = False, wait: float = 0) -> None:
        super().__init__(problem)
        self.may_pass, self.wait = may_pass, wait


Messages = list[dict[str, str]]


class Endpoint:
    def __init__(
        self, url: str, model: str, temperature: float | None, key_variable: str | None, out: Path
    ) -> None:
        try:
            import openai
        except ImportError:
            raise HoldfastError("in-context needs openai: pip install 'holdfast[llm]'.") from None
        self.url, self.folder, self._key = _checked(url), out / "replies", _key(key_variable)
        self.model = model
        self._options: dict[str, Any] = {} if temperature is None else {"temperature": temperature}
        # A local server needs no key, but the client insists on one. Its own retries would miss a
        # failure within a 200, and repeat one for want of credit.
        self._client = openai.OpenAI(base_url=self.url, api_key=self._key or "none", max_retries=0)

    def reply(self, messages: Messages, notes: dict[str, Any]) -> str:
        """`notes` are stored beside the reply, for whoever reads the folder."""
        request = json.dumps([self.url, self.model, self._options, messages], sort_keys=True)
        path = self.folder / f"{hashlib.sha256(request.encode()).hexdigest()[:32]}.json"
        try:
            if not path.exists():
                self.folder.mkdir(parents=True, exist_ok=True)
                record = {"model": self.model, **notes, "reply": self._ask(messages)}
                replace_file(path, json.dumps(record, indent=1).encode())
            return str(json.loads(path.read_bytes())["reply"])
        except OSError as error:
            raise HoldfastError(
                f"Cannot keep replies in {self.folder}: {error.strerror}. Choose another --out."
            ) from error
        except HoldfastError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise HoldfastError(f"{path} is damaged. Remove it, and it is asked again.") from error

    def _ask(self, messages: Any) -> str:
        attempt = 0
        while True:
            try:
                return self._ask_once(messages)
            except _Failure as failure:
                if not failure.may_pass or attempt == RETRIES:
                    raise HoldfastError(f"{self.url} {failure} {_RESUME}") from None
                time.sleep(failure.wait or min(FIRST_WAIT * 2**attempt, _LONGEST_OWN_WAIT))
                attempt += 1

    def _ask_once(self, messages: Any) -> str:
        import openai

        request = {"model": self.model, "messages": messages, **self._options}
        try:
            answer = self._client.chat.completions.create(**request)
            # Some gateways report a failure in the body of a 200.
            if not (failure := getattr(answer, "error", None)):
                return self._hidden(_text(answer.choices[0]))
            code = str(failure.get("code")) if isinstance(failure, dict) else ""
            raise self._refusal(int(code) if code.isdigit() else 200, failure)
        except openai.APIStatusError as error:
            if error.code == "content_filter":
                return ""
            wait = error.response.headers.get("retry-after", "")
            raise self._refusal(error.status_code, error.body, wait) from error
        except openai.APIConnectionError as error:
            problem = "does not answer. Check --url, and that the server runs."
            raise _Failure(problem, may_pass=True) from error
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            raise _Failure("sent something that is not a chat completion. Check --url.") from error

    def _refusal(self, status: int, body: object, retry_after: str = "") -> "_Failure":
        said = self._hidden(str(body))
        remedy = _REMEDIES.get(status, "")
        if status == 400:
            remedy = next((r for word, r in _OF_BAD_REQUESTS.items() if word in said.lower()), "")
        wait = float(retry_after) if re.fullmatch(r"\d+(\.\d+)?", retry_after) else 0
        is_passing = status in (408, 409, 429) or status >= 500 or "rate_limit" in said
        may_pass = is_passing and "insufficient_quota" not in said and wait <= _LONGEST_ASKED_WAIT
        return _Failure(f"answered {status}: {said[:300]}. {remedy}".strip(), may_pass, wait)

    def _hidden(self, text: str) -> str:
        """Some servers quote the key back. A short one is a placeholder, and may be any word."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _text(choice: Any) -> str:
    content = choice.message.content or ""
    if isinstance(content, list):
        # Chunks, of which some are the model's thinking.
        content = "".join(chunk.get("text", "") for chunk in content if chunk.get("type") == "text")
    if not content and choice.finish_reason == "length":
        raise _Failure("ran out of tokens before it replied. Raise its limit, or lower --shots.")
    if not content and choice.finish_reason == "error":
        raise _Failure("failed in the midst of a reply.", may_pass=True)
    return str(content)


def _checked(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid or parts.username or parts.password or parts.query:
        # The address is not repeated, since it may hold a secret.
        raise HoldfastError(
            "--url must be like http://localhost:8080/v1, with no password or query in it. A key "
            f"goes in the environment variable {DEFAULT_KEY_VARIABLE}."
        )
    return parts.geturl().rstrip("/").removesuffix("/chat/completions")


def _key(variable: str | None) -> str:
    key = os.environ.get(variable or DEFAULT_KEY_VARIABLE, "").strip()
    if variable and not key:
        raise HoldfastError(
            "The variable that --key-env names is not set. Give its name, not the key itself."
        )
    if not (key.isascii() and key.isprintable()):
        raise HoldfastError("The key has a line break or an unusual character. Copy it again.")
    return key
