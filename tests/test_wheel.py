"""The built wheel, installed with no extra in a new environment outside the checkout."""

import json
import os
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import beep, save

import ossicle

pytestmark = pytest.mark.install

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built by way of the source archive, so that is checked too."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """Runs a program of that environment, in a folder with `sounds/CLASS/NUMBER.SUFFIX`."""
    folder, rng = tmp_path_factory.mktemp("elsewhere"), np.random.default_rng(0)
    venv.create(folder / "venv", with_pip=True)
    programs = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
    pins = ["--constraint", ROOT / "constraints.txt"]
    subprocess.run([programs / "pip", "install", "-q", "--no-compile", *pins, wheel], check=True)
    for name, hz in zip(ossicle.load().classes, (400, 2000), strict=False):
        for number, suffix in enumerate(("wav", "flac", "ogg")):
            save(folder / "sounds" / name / f"{number}.{suffix}", beep(rng, hz, 2))
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(program, *words):
        command = [programs / program, *words]
        return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)

    run.folder = folder
    return run


def test_it_holds_the_package_and_nothing_else(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    shipped = {Path(name) for name in names if ".dist-info/" not in name}
    source = ROOT / "src"
    files = (path for path in (source / "ossicle").rglob("*") if path.is_file())
    assert shipped == {path.relative_to(source) for path in files if path.suffix != ".pyc"}
    assert not [path for path in shipped if any(part.startswith(".") for part in path.parts)]
    for pattern in ("presets/*.toml", "studies/*.toml", "*.html*", "*.safetensors", "model.onnx"):
        assert any(path.match(pattern) for path in shipped), pattern
    assert any(name.endswith("/LICENSE") for name in names)
    assert wheel.stat().st_size < 2_000_000


def test_predict_gives_what_the_checkout_gives(installed):
    done = installed("ossicle", "predict", "sounds", "--format", "jsonl")
    rows = list(map(json.loads, done.stdout.splitlines()))
    assert (done.returncode, len(rows), done.stderr) == (0, 6, "")
    for row in rows:
        expected = ossicle.load().predict(installed.folder / row["path"])
        assert row["scores"] == pytest.approx(expected.scores, abs=1e-3)


def test_load_needs_no_torch(installed):
    script = "import ossicle; print(ossicle.load().classes); print(ossicle.__file__); import torch"
    done = installed("python", "-c", script)
    classes, home = done.stdout.splitlines()
    assert classes == str(ossicle.load().classes)
    assert Path(home).resolve().is_relative_to(installed.folder.resolve())
    assert "No module named 'torch'" in done.stderr


@pytest.mark.parametrize(
    "line", ["detect sounds", "evaluate sounds", "data check sounds", "info", "export -o a.onnx"]
)
def test_the_other_commands_of_the_base_install_run(installed, line):
    done = installed("ossicle", *line.split())
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("train sounds -o new", 'pip install ".[train]"'),
        ("export --waveform -o new", "pip install onnx"),
    ],
)
def test_what_needs_more_says_how_to_get_it(installed, line, remedy):
    done = installed("ossicle", *line.split())
    (message,) = done.stderr.splitlines()
    assert (done.returncode, remedy in message) == (1, True), message
    assert not (installed.folder / "new").exists()
