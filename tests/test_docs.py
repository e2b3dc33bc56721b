import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import holdfast
from holdfast import HoldfastError
from holdfast.features.pretrained.source import Source

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


NUMBER = re.compile(r"\d+(?:\.\d+)?")


def examples(page):
    """Each block's language, its code, and any output that the page shows right under it."""
    blocks = re.findall(
        r"^```(sh|python)\n(.*?)^```(?:\n\n```text\n(.*?)^```)?",
        page.read_text("utf-8"),
        re.M | re.S,
    )
    # .ci/run covers the install commands, and the benchmarks take long.
    return [block for block in blocks if not re.search("venv|DATA|benchmarks/|study", block[1])]


EXAMPLE_PAGES = [page for page in PAGES if examples(page)]


def for_each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """What the examples expect to find."""
    census = Path("src/holdfast/data/census")
    for folder in (census, "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copytree(ROOT / census, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])


def assert_shows(printed, shown, tolerance):
    """Line for line, with each figure within a share `tolerance`.

    A line of ... stands for any others. Another processor may choose other members, so the lines
    that name them, or their share, are passed over.
    """

    def lines(text):
        lines = (" ".join(line.split()) for line in text.splitlines())
        lines = (re.sub("^Constraints, .*", "Constraints", line) for line in lines)
        return [
            line
            for line in lines
            if not re.match(r"\d+% |(ERM|LightGBM|balanced linear) \D|$", line)
        ]

    def pattern(line):
        return (
            r"(?:.*\n)*?"
            if line == "..."
            else f"({NUMBER.pattern})".join(map(re.escape, NUMBER.split(line + "\n")))
        )

    shown = lines(shown)
    found = re.search("".join(map(pattern, shown)), "\n".join(lines(printed)) + "\n")
    assert found, printed
    expected = [*map(float, NUMBER.findall(" ".join(shown)))]
    assert [*map(float, found.groups())] == pytest.approx(expected, rel=tolerance)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::holdfast.errors.HoldfastWarning")
@for_each(EXAMPLE_PAGES)
def test_every_example_runs_as_written(page, clone, capsys):
    path, names = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]), {}
    for kind, code, shown in examples(page):
        for name in re.findall(r"--encoder (\S+/\S+)", code):
            try:
                Source.find(name)
            except HoldfastError:
                pytest.skip(f"needs {name} from Hugging Face")
        if kind == "python":
            exec(code, names)
            printed = capsys.readouterr().out
        else:
            environment = os.environ | {"PATH": path}
            run = subprocess.run(
                ["bash", "-ec", code], env=environment, capture_output=True, text=True
            )
            assert run.returncode == 0, run.stderr
            printed = run.stdout
        if shown:
            assert_shows(printed, shown, tolerance=0.15)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::holdfast.errors.HoldfastWarning")
@pytest.mark.parametrize("name", holdfast.__all__)
def test_every_public_name_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(getattr(holdfast, name).__doc__, {}, name, None, 0)
    failed, tried = doctest.DocTestRunner().run(test)
    assert (failed, tried > 1) == (0, True)


def test_the_api_reference_has_every_public_name():
    page = (ROOT / "docs" / "reference" / "python.md").read_text("utf-8")
    assert {*re.findall(r"(?:^::: holdfast\.|heading: )(\w+)$", page, re.M)} == {*holdfast.__all__}


def test_a_user_reads_under_10000_words():
    pages = [page for page in PAGES if page.parent in (ROOT, ROOT / "docs")]
    assert sum(len(page.read_text("utf-8").split()) for page in pages) < 10_000


@for_each([*PAGES, ROOT / "CHANGELOG.md"])
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.is_file()
        # The site makes those of the API.
        if anchor and not anchor.startswith("holdfast."):
            titles = re.findall(r"^#+ (.*)", linked.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
