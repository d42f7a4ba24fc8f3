"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert found
    return found


@pytest.fixture
def after_the_demo(sounds, tiny_run, tmp_path, monkeypatch):
    shutil.copytree(sounds.model.parent, tmp_path / "ossicle-demo")
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("after_the_demo")
@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/methods.md"])
def test_python_examples(page):
    exec("\n".join(blocks(page, "python")), {})


@pytest.mark.usefixtures("after_the_demo")
def test_command_examples():
    for line in "".join(blocks("docs/commands.md", "console")).splitlines():
        result = cli(*shlex.split(line)[2:])
        assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
