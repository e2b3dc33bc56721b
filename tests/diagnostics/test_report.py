import json
import shutil
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from samples import QUICK, tied_table, tied_texts

from holdfast import (
    HoldfastError,
    HoldfastWarning,
    InvariantClassifier,
    InvariantRegressor,
    discover,
)

TEST = tied_table(1500, agreement=0.5, seed=1)


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if program is None:
        pytest.skip("needs chromium or google-chrome on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser):
    """Opens a page, and fails if it asks for anything else or logs an error."""
    page, events = browser.new_page(), []
    page.on(
        "request", lambda request: request.is_navigation_request() or events.append(request.url)
    )
    page.on("console", lambda message: events.append(message.text))

    def opened(path):
        page.goto(Path(path).absolute().as_uri())
        return page

    yield opened
    page.close()
    assert events == []


def cells(page, table):
    rows = page.locator(f"{table} tr").all()[1:]
    return [[text.strip() for text in row.locator("td").all_inner_texts()] for row in rows]


def percent(text):
    return float(text.split("%")[0]) / 100


def test_the_page_shows_what_evaluate_found_at_any_width(holdfast, fitted, show):
    fitted.save("m")
    TEST.to_csv("t.csv", index=False)
    found = json.loads(holdfast("evaluate m t.csv --json --report out/page.html").out)
    page, plain = show("out/page.html"), found["baselines"]["plain"]
    assert [[row[n].split()[0] for n in (1, 3)] for row in cells(page, "#headline")[:3]] == [
        [f"{result[key]:.1%}" for result in (found, plain)]
        for key in ("accuracy", "worst_group_accuracy", "balanced_accuracy")
    ]
    for row, group in zip(cells(page, "#groups"), found["groups"], strict=True):
        low, high = group["interval"]
        assert row[:3] == [*group["group"].values(), str(group["rows"])]
        assert row[3].split() == f"{group['accuracy']:.1%} {low:.1%} to {high:.1%}".split()
    ours, theirs = np.array([list(map(percent, row[1:4:2])) for row in cells(page, ".sweep")]).T
    assert np.ptp(ours) < 0.15 < theirs[0] - theirs[2]
    [[constraint, ours, _, theirs, _]] = cells(page, "#constraints")
    assert (constraint, percent(ours) < percent(theirs)) == (str(fitted.constraints_[0]), True)
    assert {"y", "lamp", "site", "Xc"} < set(page.locator("#graph text").all_text_contents())
    for width in (1200, 380):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_names_stay_text_and_odd_groups_are_shown_as_they_are(show, tmp_path):
    name, value = "<b>{{7*7}}</b>", "</td><script>document.title=1</script>&amp;"

    def respelt(table):
        return table.rename(columns={"lamp": name, "y": "</title>"}).replace("lit", value)

    train = respelt(tied_table(300))
    model = InvariantClassifier({name: "causal"}, **QUICK).fit(train, train["</title>"])
    rows = TEST.groupby(["y", "lamp"]).head(30).query("y == 'b' or lamp == 'dim'")
    rows = rows.drop(rows.query("y == 'b' and lamp == 'dim'").index[1:])
    rows = respelt(rows.assign(lamp=rows.lamp.mask(rows.index == rows.query("y == 'a'").index[0])))
    model.evaluate(rows, rows["</title>"], report=tmp_path / "page.html")
    page = show(tmp_path / "page.html")
    assert page.locator("script, b").count() == 0
    assert page.title() == "Predicting </title>: holdfast report"
    assert name in page.locator("#graph text").all_text_contents()
    groups = {tuple(row[:2]): row[2:] for row in cells(page, "#groups")}
    assert sum(int(row[0]) for row in groups.values()) == len(rows)
    assert groups["a", value] == ["0", "no rows, so not scored"]
    assert groups["a", "missing"][0] == groups["b", "dim"][0] == "1"
    _, low, _, high = groups["b", "dim"][1].split()
    assert percent(high) - percent(low) > 0.7


def test_causes_have_their_own_tables(fitted, show, tmp_path):
    rows = TEST.assign(first=TEST.index % 3 > 0, second=TEST.index % 3 < 2)
    found = fitted.evaluate(rows, rows.y, causes=["first", "second"], report=tmp_path / "p.html")
    shown = cells(show(tmp_path / "p.html"), "#causes")
    assert [(row[0], row[2].split()[0]) for row in shown] == [
        (cause, f"{accuracy:.1%}") for cause, accuracy in found.causes.accuracy.items()
    ]


def test_a_regression_and_rows_without_the_attribute(show, tmp_path):
    train = tied_table(500)
    model = InvariantRegressor({"lamp": "causal"}, **QUICK).fit(train, train.signal)
    found = model.evaluate(TEST, TEST.signal, report=tmp_path / "p.html")
    page = show(tmp_path / "p.html")
    assert cells(page, "#headline")[0][1].split()[0] == f"{found.rmse:.4g}"
    assert page.locator(".sweep polyline").count() == 1 + len(found.baselines)
    with pytest.warns(HoldfastWarning, match="no column 'lamp'"):
        model.evaluate(
            TEST.drop(columns="lamp").head(1), TEST.signal[:1], report=tmp_path / "p.html"
        )
    assert "do not have the column" in show(tmp_path / "p.html").inner_text(".sweep")
    assert "no column 'lamp'" in page.inner_text("#warnings")


def test_training_warnings_are_shown_and_many_groups_are_folded(holdfast, show):
    rows = TEST.assign(code=[f"r{n}" for n in TEST.index], ward=TEST.index % 20)
    rows.to_csv("t.csv", index=False)
    holdfast("fit t.csv --label y --shift lamp=selected --trials 1 --steps 9 --out m")
    holdfast("evaluate m t.csv --by ward --report p.html")
    page = show("p.html")
    assert "In training: Column 'code'" in page.inner_text("#warnings")
    assert not page.is_visible("#more-groups")
    page.click("summary")
    rows = [row for table in ("#groups", "#more-groups") for row in cells(page, table)]
    # Those with enough rows lead, the worst first.
    shown = [(int(row[2]) < 30, percent(row[3])) for row in rows]
    assert (len(shown), shown) == (40, sorted(shown))


def test_a_report_overwrites_nothing_but_a_page(fitted, tmp_path):
    with pytest.raises(HoldfastError, match=r"must end in \.html"):
        fitted.evaluate(TEST, TEST.y, report=tmp_path / "test.csv")
    assert not list(tmp_path.iterdir())


def test_the_page_leads_with_the_chosen_metric_and_nothing_is_cut_off(holdfast, show):
    TEST.to_csv("march.csv", index=False)
    options = "--shift lamp=selected --env site --miss-cost 4 --positive b --trials 2 --steps 30"
    holdfast(f"fit march.csv --label y {options} --out lamps")
    run = holdfast("evaluate lamps march.csv --against lamps --coverage 0.9 --json --report p.html")
    page, found = show("p.html"), json.loads(run.out)
    page.set_viewport_size({"width": 1280, "height": 800})
    for words in ("model lamps", "march.csv", str(date.today().year), "costs 4 false alarms"):
        assert words in page.inner_text("#source")
    costs = [own["cost"] for own in (found, *found["baselines"].values())]
    assert cells(page, "#headline")[0] == ["Cost per row", *(f"{cost:.3f}" for cost in costs)]
    assert {*page.locator(".aim .best").all_inner_texts()} == {f"{min(costs):.3f}"}
    counts = np.array([row[1:] for row in cells(page, "#confusion")], int)
    assert counts[1, 1] / counts[1].sum() == pytest.approx(found["recall"])
    assert page.locator("#thresholds polyline").count() > 1
    cut = "all => all.filter(own => own.scrollWidth > own.clientWidth).length"
    assert page.locator(".scroll, pre").evaluate_all(cut) == 0


def test_the_pages_of_check_and_discover_show_their_evidence(fitted, show, tmp_path):
    fitted.check(TEST.assign(signal=np.nan), report=tmp_path / "c.html")
    assert cells(show(tmp_path / "c.html"), ".fault .shares")[-1] == ["blank", "0.0%", "100.0%"]
    texts = tied_texts(400)
    discover(
        texts[["text"]], texts.y, text="text", words=["awful,good"], report=tmp_path / "d.html"
    )
    group = show(tmp_path / "d.html").locator(".group").nth(1)
    assert {*map(str.lower, group.locator("mark").all_inner_texts())} == {"awful", "good"}
    assert {*group.locator(".class").all_inner_texts()} == {*map(str, texts.y)}
