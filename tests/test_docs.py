import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from holdfast import HoldfastError
from holdfast.features.pretrained.source import Source

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    # .ci/run covers the install commands, and the benchmarks take long.
    return [(kind, code) for kind, code in blocks if not re.search("venv|shared|benchmarks/", code)]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_every_example_runs(page, tmp_path):
    for name in re.findall(r"--encoder (\S+/\S+)", "".join(code for _, code in examples(page))):
        try:
            Source.find(name)
        except HoldfastError:
            pytest.skip(f"needs {name} from Hugging Face")
    census = Path("src/holdfast/data/census")
    shutil.copytree(ROOT / census, tmp_path / census)
    shutil.copytree(ROOT / census, tmp_path, dirs_exist_ok=True)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for kind, code in examples(page):
        command = ["bash", "-ec", code] if kind == "sh" else [sys.executable, "-c", code]
        run = subprocess.run(
            command, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True
        )
        assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.is_file()
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
