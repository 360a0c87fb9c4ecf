"""The wheel works outside the checkout, and the repository keeps its own rules."""

import json
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_the_course_and_writes_nothing_into_itself(tmp_path, starter):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    before = set(site.rglob("*"))
    code = (
        "import asrlab, asrlab.course.lab, asrlab.views; clip = asrlab.load_corpus('starter').dev[0];"
        "timed = asrlab.load().align(clip.audio, clip.text);"
        "print(clip.audio, timed, asrlab.course.lab.lay_out_course(None), sep='\\n')"
    )
    environment = os.environ | {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True)
    audio, text, course = printed.splitlines()
    assert Path(audio).is_relative_to(site) and text == starter.dev[0].text
    assert (tmp_path / course / "00_tour.ipynb").exists()
    assert set(site.rglob("*")) == before


def test_conda_installs_what_pip_does():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = {re.split("[><=]", need)[0] for need in project["dependencies"]}
    listed = set(re.findall(r"- ([\w-]+)", (ROOT / "environment.yml").read_text()))
    assert {
        {"torch": "pytorch", "matplotlib": "matplotlib-base"}.get(name, name) for name in wanted
    } <= listed


def test_the_import_check_catches_a_step_down(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from scripts.check_imports import problems

    (tmp_path / "masks.py").write_text("import matplotlib.pyplot\nfrom asrlab import models, paths\n")
    assert [line.split(": ")[-1] for line in problems(tmp_path)] == [
        "only views may import matplotlib",
        "masks may not import asrlab.models",
    ]


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_the_committed_tree_is_small_and_its_notebooks_have_no_outputs():
    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=ROOT, encoding="utf-8")

    sizes = {name: int(size) for *_, size, name in map(str.split, git("ls-tree", "-rl", "HEAD").splitlines())}
    assert sum(sizes.values()) < 40e6
    for name in (name for name in sizes if name.endswith(".ipynb")):
        assert not any(cell.get("outputs") for cell in json.loads(git("show", f"HEAD:{name}"))["cells"])
