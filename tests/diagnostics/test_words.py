import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import tied_texts
from scipy import sparse, stats

from holdfast.diagnostics.words import association, change_p_values, word_ties
from holdfast.features.text import without_word, words_of


@given(st.integers(0, 10**6))
def test_association_is_pearsons_statistic_in_one_pool(seed):
    has, y = np.random.default_rng(seed).integers(2, size=(2, 80))
    [[score]] = association(sparse.csr_array(has[:, None] * 1.0), y[:, None] * 1.0)
    pearson = stats.chi2_contingency(pd.crosstab(has, y), correction=False).statistic
    assert score**2 == pytest.approx(pearson * 79 / 80)


def test_a_change_between_two_environments_is_a_difference_of_log_odds_ratios():
    counts = np.array([[[40, 20], [15, 45]], [[30, 28], [33, 31]]])
    env, has, y = np.repeat(np.indices((2, 2, 2)).reshape(3, -1), counts.ravel(), axis=1)
    [found] = change_p_values(sparse.csr_array(has[:, None] * 1.0), y, env)
    first, second = (np.log(stats.fisher_exact(table).statistic) for table in counts)
    z = (first - second) / np.sqrt((1 / counts).sum())
    assert stats.norm.isf(found / 2) == pytest.approx(z, rel=0.02)


def test_words_that_go_only_with_an_environment_are_not_marked():
    rng = np.random.default_rng(0)
    env = rng.integers(2, size=2000)
    y = (rng.random(2000) < 0.2 + 0.6 * env).astype(int)
    texts = [
        f"site{e} w{a} w{b}"
        for e, (a, b) in zip(env, rng.integers(60, size=(2000, 2)), strict=True)
    ]
    ties = word_ties(pd.Series(texts), (y, ["no", "yes"]), (env, ["north", "south"]))
    assert len(ties) == 20
    assert not any(tie.tied or tie.changes for tie in ties)


def test_a_word_is_set_against_rows_of_its_own_environments():
    env, y = np.repeat([0, 1], 100), np.repeat([1, 0, 1], [20, 100, 80])
    texts = pd.Series(["fine"] * 10 + ["so"] * 190)
    ties = word_ties(texts, (y, ["no", "yes"]), (env, ["north", "south"]))
    [fine] = [tie for tie in ties if tie.word == "fine"]
    assert (fine.label, fine.share, fine.share_without) == ("yes", 1, pytest.approx(10 / 90))


@given(st.text("abAB ,.!é", max_size=20))
def test_taking_out_a_word_leaves_the_others(text):
    for word in set(words_of(text)) - {"!"}:
        assert words_of(without_word(text, word)) == [w for w in words_of(text) if w != word]


def test_audit_lists_the_tied_words_and_those_whose_tie_changes(holdfast):
    parts = [
        tied_texts(400, 0.95).assign(site="north"),
        tied_texts(400, 0.5, 1).assign(site="south"),
    ]
    table = pd.concat(parts).drop(columns="topic")
    table.to_csv("t.csv", index=False)
    line = "audit t.csv --label y --text text --env site"
    words = {entry["word"]: entry for entry in json.loads(holdfast(f"{line} --json").out)["words"]}
    has = table.text.str.lower().str.contains("good")
    assert (words["good"]["class"], words["good"]["rows"]) == ("yes", has.sum())
    assert words["good"]["share"] == pytest.approx((table.y[has] == "yes").mean())
    assert [words[word]["changes"] for word in ("good", "soup", "phone")] == [False, True, True]
    assert words["good"]["tied"]
    [shown] = [row for row in holdfast(line).out.splitlines() if row.startswith("  soup*")]
    assert shown.index("in north") < shown.index("in south")
