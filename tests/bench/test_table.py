"""Rules and formats, on records whose right answers can be read off."""

import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from holdfast.bench.folder import (
    Entrant,
    Job,
    OwnChoice,
    Record,
    Request,
    SweepFolder,
    TargetScores,
    Trial,
    ValidationScores,
)

ERM, AUTO = Entrant("slab-causal", "erm"), Entrant("slab-causal", "auto")
SAVED = Path(__file__).parents[1] / "saved_sweeps"
CEILING = TargetScores(0.9, 0.9, 0.88)
# Each rule has its own winner. By trial and checkpoint: held-out accuracy, shift loss, accuracies
# on the two left-out domains, oracle accuracy, and test accuracy.
CHECKPOINTS = [
    [(0.99, 0.9, (0.5, 0.5), 0.1, 0.11), (0.80, 0.8, (0.9, 0.1), 0.6, 0.44)],
    [(0.70, 0.7, (0.5, 0.5), 0.9, 0.55), (0.70, 0.2, (0.1, 0.9), 0.5, 0.22)],
    [(0.60, 0.5, (0.7, 0.7), 0.2, 0.33), (0.60, 0.5, (0.5, 0.5), 0.2, 0.99)],
]


def trial(number, seed=0, left_out=None):
    seen, targets = [], []
    for step, (accuracy, loss, left, oracle, test) in enumerate(CHECKPOINTS[number], 1):
        seen.append(ValidationScores(step, accuracy if left_out is None else left[left_out], loss))
        targets.append(TargetScores(oracle, test + seed / 100, test / 2))
    return Trial({"learning_rate": 10.0**-number}, "plain", seen, targets)


def write(path, method="reweighted", extra=True, seeds=3):
    folder, request = SweepFolder(path), Request(ERM, 2, seeds, 3, extra)
    with folder.locked():
        folder.add_requests([request])
        for job in request.jobs():
            trials = [trial(job.trial, job.seed, job.left_out)]
            folder.add_record(Record(job, "far away", method, CEILING, trials))
    return folder


def rows(holdfast, options=""):
    run = holdfast(f"table s --json {options}")
    assert run.status == 0, run.err
    return json.loads(run.out)


@pytest.mark.parametrize(
    ("rule", "accuracy", "where"),
    [
        ("train-domain", 0.11, (0, 1)),
        ("reweighted", 0.22, (1, 2)),
        ("leave-one-out", 0.33, (2, 1)),
        ("oracle", 0.44, (0, 2)),
        ("oracle-early-stop", 0.55, (1, 1)),
    ],
)
def test_each_rule_picks_its_own_winner(holdfast, tmp_path, rule, accuracy, where):
    write(tmp_path / "s")
    [row] = rows(holdfast, f"--select {rule} --settings")
    assert (row["selection"], row["test_domain"]) == (rule, "far away")
    figures = [row[key] for key in ("accuracy", "accuracy_se", "worst_group", "ceiling")]
    assert figures == pytest.approx([accuracy + 0.01, 0.01 / 3**0.5, accuracy / 2, 0.9])
    assert [(s["seed"], s["trial"], s["step"]) for s in row["settings"]] == [
        (n, *where) for n in range(3)
    ]


@pytest.mark.parametrize(
    ("method", "extra", "named", "accuracy"),
    [
        ("ordinary", False, "train-domain", 0.11),
        ("ordinary", True, "train-domain", 0.11),
        ("permuted", True, "permuted", 0.22),
    ],
)
def test_the_rule_that_was_really_used_is_named(holdfast, tmp_path, method, extra, named, accuracy):
    write(tmp_path / "s", method, extra, seeds=1)
    [row] = rows(holdfast)
    assert (row["selection"], row["accuracy"], row["accuracy_se"]) == (named, accuracy, None)


def test_auto_stands_by_its_largest_search(holdfast, tmp_path):
    folder = write(tmp_path / "s", seeds=1)
    for size in (2, 3):
        own = OwnChoice(TargetScores(0, size / 10, 0), [{"recipe": "balanced"}])
        trials = [trial(number) for number in range(size)]
        folder.add_record(
            Record(Job(AUTO, 2, 0, size), "far away", "reweighted", CEILING, trials, own)
        )
    found = [rows(holdfast, f"--select {rule}")[1] for rule in ("reweighted", "oracle")]
    assert [(row["accuracy"], row["trials"]) for row in found] == [(0.3, 3), (0.44, 3)]


def test_failed_trials_are_counted_and_never_chosen(holdfast, tmp_path):
    folder, failed = (
        write(tmp_path / "s", extra=False, seeds=1),
        Trial({}, "plain", [], [], "diverged"),
    )
    for number, accuracy in [(1, 0.33), (2, 0.44), (0, None)]:
        folder.add_record(
            Record(Job(ERM, 2, 0, number), "far away", "reweighted", CEILING, [failed])
        )
        assert rows(holdfast)[0]["accuracy"] == accuracy
    assert holdfast("table s --settings").out.splitlines()[6].split()[2:] == [
        "none",
        "none",
        "0",
        "3",
        "3",
    ]


def test_every_format_has_the_figures_the_rule_and_the_test_domain(holdfast, tmp_path):
    write(tmp_path / "s")
    shown = {
        n: holdfast(f"table s --settings --format {n}").out
        for n in ("text", "markdown", "latex", "csv")
    }
    assert all("reweighted" in text and "far away" in text for text in shown.values())
    assert "23.0 ± 0.6" in shown["text"]
    assert "| 23.0 ± 0.6 |" in " ".join(shown["markdown"].split())
    assert all(
        part in shown["latex"] for part in (r"23.0 $\pm$ 0.6", r"learning\_rate 0.1", r"90.0\%")
    )
    [row] = pd.read_csv(io.StringIO(shown["csv"])).to_dict("records")
    assert row["accuracy"] == pytest.approx(0.23)
    assert json.loads(row["settings"]) == rows(holdfast, "--settings")[0]["settings"]


def test_an_unfinished_sweep_says_so_and_copies_count_once(holdfast, tmp_path):
    write(tmp_path / "s", extra=False)
    first, second, *_ = sorted((tmp_path / "s" / "trials").iterdir())
    first.unlink()
    shutil.copy(second, second.with_name("copy.json"))
    second.with_name("._copy.json").write_bytes(b"\0\5")
    run = holdfast("table s --json")
    assert "1 of the sweep's 9 runs are not finished" in run.err
    assert "unequal: 2 to 3 trials and 3 seeds" in run.err
    assert json.loads(run.out)[0]["trials"] == 2


def test_leave_one_out_counts_only_the_trials_with_extra_runs(holdfast, tmp_path):
    folder = write(tmp_path / "s", extra=False, seeds=1)
    for number, left_out in [(0, 0), (0, 1), (2, 0)]:
        job, trials = Job(ERM, 2, 0, number, left_out), [trial(number, 0, left_out)]
        folder.add_record(Record(job, "far away", "reweighted", CEILING, trials, None, "9.9"))
    [row] = rows(holdfast, "--select leave-one-out")
    assert (row["trials"], row["accuracy"]) == (1, 0.11)
    assert "different versions of holdfast" in holdfast("table s").err


def test_a_request_at_other_steps_is_forgotten(tmp_path):
    SweepFolder(tmp_path).add_requests([Request(AUTO, 5000, 3, 20, False)])
    assert [request.entrant for request in write(tmp_path).requests()] == [ERM]


def test_balancing_that_did_not_happen_is_named(holdfast, tmp_path):
    job = Job(Entrant("slab-causal", "balanced"), 2, 0, 0)
    write(tmp_path / "s").add_record(Record(job, "far away", "permuted", CEILING, [trial(0)]))
    assert [row["variant"] for row in rows(holdfast)] == ["", "nothing to balance"]


@pytest.mark.parametrize(
    ("damage", "options", "message"),
    [
        (shutil.rmtree, "", "is not a sweep"),
        (lambda path: shutil.rmtree(path / "trials"), "", "No trial in s has finished"),
        (lambda path: (path / "trials" / "x.json").write_text("[]"), "", "x.json is damaged"),
        (lambda path: (path / "sweep.json").write_text("{"), "", "sweep.json is damaged"),
        (
            lambda path: (path / "sweep.json").write_text(
                '{"format": "holdfast-sweep", "format_version": 3}'
            ),
            "",
            "Upgrade holdfast",
        ),
        (
            lambda path: (first := next((path / "trials").iterdir())).write_text(
                first.read_text().replace('"step"', '"auc": 1, "step"')
            ),
            "",
            "has the field 'auc', which this holdfast does not know. Upgrade",
        ),
        (str, "--select leave-one-out", "again with --leave-one-out"),
        (str, "--select orcale", "Did you mean 'oracle'"),
        (str, "--format html", "Unknown format"),
        (str, "--format csv --json", "disagree"),
    ],
)
def test_mistakes_are_named(holdfast, tmp_path, damage, options, message):
    damage(write(tmp_path / "s", extra=False).path)
    run = holdfast(f"table s {options}")
    assert (run.status, run.out) == (2, "")
    assert message in run.err


@pytest.mark.parametrize("saved", sorted(SAVED.iterdir()), ids=lambda folder: folder.name)
def test_a_sweep_of_every_format_version_still_gives_its_table(holdfast, tmp_path, saved):
    shutil.copytree(saved, tmp_path / "s")
    for rule, expected in json.loads((saved / "tables.json").read_text()).items():
        found = rows(holdfast, f"--select {rule} --settings")
        assert len(found) == len(expected)
        assert [
            {key: row.get(key) for key in old} for row, old in zip(found, expected, strict=True)
        ] == expected


def test_a_stored_sweep_is_extended_but_never_on_other_data(holdfast, tmp_path, in_process):
    shutil.copytree(SAVED / "version-1", tmp_path / "s")
    before, budget = rows(holdfast), "--algorithm erm --trials 1 --seeds 1 --steps 4 --out s"
    assert "another version of slab-causal" in holdfast(f"sweep slab-causal {budget}").err
    assert holdfast(f"sweep slab-selected {budget}").status == 0
    assert [row for row in rows(holdfast) if row["dataset"] != "slab-selected"] == before


def test_a_newer_sweep_is_refused_before_anything_is_added(holdfast, tmp_path):
    write(tmp_path / "s")
    (tmp_path / "s" / "sweep.json").write_text('{"format": "holdfast-sweep", "format_version": 3}')
    (tmp_path / "s" / "trials" / "new.json").write_text('{"shape": "unknown"}')
    run = holdfast("sweep slab-causal --algorithm erm --steps 2 --out s")
    assert (run.status, "version 3" in run.err, "Upgrade" in run.err) == (2, True, True)
