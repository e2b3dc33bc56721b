import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from estimate import audit_is_right
from samples import tied_table
from scipy import stats

import holdfast as package
import holdfast as public
from holdfast.causal.graph import SHIFTS
from holdfast.diagnostics.audit import predictability


def audited(holdfast, table, options):
    table.to_csv("t.csv", index=False)
    run = holdfast(f"audit t.csv {options} --json")
    assert run.status == 0, run.err
    return json.loads(run.out)


@pytest.mark.parametrize("shift", SHIFTS)
@pytest.mark.slow
def test_it_tells_independent_from_tied(shift):
    seeds = range(60 if shift == "independent" else 10)
    assert np.mean([audit_is_right(shift, seed) for seed in seeds]) >= 0.95


def test_on_census_sex_and_its_proxy_lead_the_ties_that_change(holdfast):
    census = pd.read_csv(Path(package.__file__).parent / "data" / "census" / "train.csv.gz")
    first, second, *_ = audited(holdfast, census, "--label income --env site")["columns"]
    assert (first["column"], second["column"], first["changes"]) == ("sex", "relationship", True)
    assert first["agreement"] == pytest.approx({"north": 0.95, "south": 0.85})


def test_the_suggested_command_runs_once_the_question_is_answered(holdfast):
    rng, table = np.random.default_rng(5), tied_table(300)
    words = rng.choice(["one", "two", "red", "cat", "far", "big"], (300, 6))
    table = table.assign(
        id=range(300), side=rng.integers(2, size=300), note=[*map(" ".join, words)]
    )
    table.to_csv("t.csv", index=False, sep="|")
    line = "audit t.csv --label y --attribute lamp --attribute side --env site --separator |"
    found = json.loads(holdfast(f"{line} --json").out)
    lamp, side = found["attributes"]
    assert (lamp["shift"], side["shift"], side["questions"]) == (None, "independent", {})
    assert all(
        "lamp" in q and q in " ".join(holdfast(line).out.split())
        for q in lamp["questions"].values()
    )
    assert found["command"] == (
        "holdfast fit t.csv --label y --shift lamp=TYPE --shift side=independent --env site "
        "--text note --drop id --separator '|' --out model"
    )
    command = found["command"].removeprefix("holdfast ").replace("'", "") + " --trials 1 --steps 5"
    assert holdfast(command).status == 2
    run = holdfast(command.replace("TYPE", "causal"))
    assert (run.status, "Warning" in run.err) == (0, False)


def test_groups_add_up_to_the_rows_with_blanks_and_empty_cells(holdfast):
    table = tied_table(300).query("not (y == 'a' and lamp == 'lit' and site == 'north')")
    table = table.assign(lamp=table.lamp.mask(table.index < 10, "NA"))
    found = audited(holdfast, table, "--label y --attribute lamp --env site")
    rows = {tuple(group["group"].values()): group["rows"] for group in found["groups"]}
    assert sum(rows.values()) == found["rows"] == len(table)
    assert (rows["a", "lit", "north"], found["empty_cells"]) == (0, 1)
    assert sum(n for key, n in rows.items() if key[1] is None) == (table.lamp == "NA").sum()


def test_a_numeric_label_and_a_continuous_attribute(holdfast):
    table = tied_table(500)
    found = audited(holdfast, table, "--label signal --attribute glare --task regression")
    assert found["attributes"][0]["tied"]
    assert "--task regression" in found["command"]


def test_features_that_only_tell_the_label_do_not_tell_the_attribute():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=4000)
    value, noise = np.where(rng.random(4000) < 0.9, y, 1 - y), rng.normal(size=(4000, 1))
    assert predictability(noise + 5 * y[:, None], value, y) == pytest.approx((0.5, 0.5), abs=0.04)
    told = predictability(noise + 2 * value[:, None], value, y)
    assert told.accuracy == pytest.approx(stats.norm.cdf(1), abs=0.04)


@pytest.mark.parametrize(
    ("options", "message"),
    [("--attribute lampp", "Did you mean 'lamp'"), ("--attribute y", "two roles")],
)
def test_mistakes_are_named(holdfast, options, message):
    tied_table(50).to_csv("t.csv", index=False)
    run = holdfast(f"audit t.csv --label y {options}")
    assert (run.status, message in run.err) == (2, True)


@pytest.mark.parametrize("lamp", [lambda table: table.site, lambda table: None])
def test_an_attribute_that_cannot_be_tested_is_not_called_independent(holdfast, lamp):
    table = tied_table(200).assign(lamp=lamp)
    found = audited(holdfast, table, "--label y --attribute lamp --env site")
    assert (found["attributes"][0]["tied"], "lamp=TYPE" in found["command"]) == (None, True)
    assert "cannot be tested" in holdfast("audit t.csv --label y --attribute lamp --env site").out


def test_python_gives_the_commands_figures_and_a_call_that_runs(holdfast):
    table = tied_table(400)
    table.to_csv("t.csv", index=False)
    command = json.loads(holdfast("audit t.csv --label y --attribute lamp --env site --json").out)
    found = public.audit(table, table.y, "lamp", env="site")
    assert [*found.columns.tie] == pytest.approx([own["tie"] for own in command["columns"]])
    assert found.groups.rows.sum() == 400
    assert "--" not in str(found)
    assert found.suspects["column"].empty
    with pytest.raises(public.HoldfastError, match="names of columns"):
        public.audit(table, table.y, env=table.site)
    call = str(found).splitlines()[-1].replace("TYPE", "causal")
    assert eval(f"public.{call.strip()}").shifts == {"lamp": "causal"}
