"""docs/guide.md, from its first command to its last."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from holdfast import load
from holdfast.search.fitting import fit_model

GUIDE = (Path(__file__).parents[2] / "docs" / "guide.md").read_text("utf-8")
# The language, the code, and any lines of its output that the page shows.
BLOCKS = re.findall(r"^```(sh|python)\n(.*?)^```(?:\n\n```text\n(.*?)^```)?", GUIDE, re.M | re.S)

pytestmark = pytest.mark.filterwarnings("ignore::holdfast.errors.HoldfastWarning")


def follow(holdfast):
    """What each block printed and what the page shows, and the names that its Python left."""
    outputs, names = [], {}
    # The first block copies the data.
    for language, code, shown in BLOCKS[1:]:
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            run = holdfast(line.removeprefix("holdfast "))
            assert run.status == 0, run.err
        outputs.append((run.out, shown))
    return outputs, names


def without_figures(text):
    return {" ".join(re.sub(r"[-+]?\d+(\.\d+)?", "0", line).split()) for line in text.splitlines()}


def test_the_guide_runs_on_a_small_budget(shared_data, holdfast, monkeypatch):
    def brief(spec, *rest):
        return fit_model(replace(spec, trials=1, steps=20), *rest)

    monkeypatch.setattr("holdfast.search.fitting.fit_model", brief)
    for path in (shared_data / "natural" / "bank").glob("*.csv.gz"):
        pd.read_csv(path)[::20].to_csv(path.name, index=False)
    _, names = follow(holdfast)
    expected = load("model").predict_proba(pd.read_csv("test.csv.gz")[:1])
    assert names["probabilities"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
def test_the_guide_as_written_shows_what_it_says(shared_data, holdfast):
    for path in (shared_data / "natural" / "bank").glob("*.csv.gz"):
        shutil.copy(path, ".")
    for printed, shown in follow(holdfast)[0]:
        assert without_figures(shown) <= without_figures(printed)
    before, after = (
        json.loads(holdfast(f"evaluate {folder} rest.csv --json").out)["cost"]
        for folder in ("model", "adapted")
    )
    assert after < 0.8 * before
