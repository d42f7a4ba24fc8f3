"""What holds for every command: output, exit status and imports."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from helpers import cli, noise, save

EXTRAS = ["torch", "onnx", "sklearn", "safetensors", "matplotlib", "jinja2", "pooch"]


def without(modules, *words):
    """Run a command as if these modules were not installed."""
    script = f"import sys; sys.modules.update(dict.fromkeys({modules})); import ossicle.__main__"
    line = [sys.executable, "-c", script, *map(str, words)]
    return subprocess.run(line, capture_output=True, text=True, check=False)


def test_help_needs_no_numerical_library():
    assert "crossval" in without(["numpy", "onnxruntime", "torch"], "--help").stdout


def test_the_base_install_runs_models_and_names_the_extra_for_training(sounds, tiny_run, tmp_path):
    assert "alarm " in without(EXTRAS, "predict", sounds.new, "--model", sounds.model).stdout
    result = without(EXTRAS, "evaluate", sounds.test, "--model", sounds.model, "--format", "json")
    assert json.loads(result.stdout)["clips"] == 40
    refused = without(EXTRAS, "train", sounds.recordings, "-o", tmp_path)
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert 'pip install ".[train]"' in refused.stderr


def test_crossval_prints_json_alone_on_standard_output(sounds):
    result = cli(
        "crossval", sounds.test, "--set", "steps=5", "--set", "folds=2", "--format", "json"
    )
    figures = json.loads(result.stdout)
    assert figures["clips"] == sum(fold["clips"] for fold in figures["folds"]) == 16
    assert 0 <= figures["accuracy"] <= 1
    assert all(word in result.stderr for word in ("class folders", "alarm 10", "Grouping", "Hears"))
    assert "\x1b" not in result.stderr


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["crossval", "nowhere"], 1, "nowhere"),
        (["crossval", ".", "--set", "stpes=3"], 2, "recipe.steps"),
        (["crossval", ".", "--set", "steps"], 2, "KEY=VALUE"),
        (["info", "--model", "no\nwhere"], 1, "no\\nwhere"),
        (["info", "--model", "x" * 300], 1, "x" * 300),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, words, status, cause):
    result = cli(*words, cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (status, "", 1)
    assert cause in result.stderr


def test_a_class_that_the_output_cannot_encode_is_spelt_out(tmp_path):
    save(tmp_path / "蛙" / "a.wav", noise(np.random.default_rng(0), 0.5))
    result = cli("data", "check", tmp_path, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert (result.returncode, "\\u86d9" in result.stdout) == (0, True)


def test_one_folder_around_the_classes_gets_a_hint_with_its_refusal(tmp_path):
    for name in ("cat", "dog"):
        save(tmp_path / "all" / name / "a.wav", noise(np.random.default_rng(0), 0.5))
    assert "If its folders are the classes" in cli("crossval", tmp_path).stderr


def test_a_script_needs_no_main_guard(sounds, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, ossicle\n"
        "print(ossicle.train(sys.argv[1], 'run', settings={'steps': 2, 'folds': 1}).clips)\n"
    )
    line = [sys.executable, script, sounds.test]
    result = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (result.stdout, result.stderr) == ("8\n", "")


def test_the_demo_runs_the_commands_that_it_shows(tmp_path):
    result = cli("demo", cwd=tmp_path)
    assert result.returncode == 0
    commands = [line.split()[2] for line in result.stdout.splitlines() if line.startswith("$ ")]
    assert commands == ["train", "evaluate", "predict"]
    for row in result.stdout.splitlines()[-4:]:
        path, label, _ = row.split()
        assert path.endswith(f"{label}.wav")
