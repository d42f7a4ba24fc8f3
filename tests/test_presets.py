"""The papers' presets and `scene`: their sizes, and that each of them trains."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import RATE, beep, save

import ossicle
from ossicle import presets
from ossicle.data.layouts import read_dataset
from ossicle.nn.cost import count_macs
from ossicle.nn.network import SoundNetwork
from ossicle.presets import load_settings, preset_names, read_tables
from ossicle.progress import silent
from ossicle.training.fit import initial_network
from ossicle.training.loop import Loop
from ossicle.workflows.plan import Plan

PAPERS = [name for name in preset_names() if name.startswith(("ssrp-", "fps-"))]


def macs(preset, seconds):
    settings = load_settings(preset)
    with torch.device("meta"):
        return count_macs(SoundNetwork(settings, outputs=10), settings.frontend, seconds)


def test_all_the_papers_variants_are_there():
    ssrp = ["gap", "b", "ms", "t", "nfa", "r", "d-gap", "d-b", "d-ms", "d-t"]
    fps = ["baseline", "grid2", "grid4", "grid8", "l1", "l2", "l3"]
    assert set(PAPERS) == {f"ssrp-{name}" for name in ssrp} | {f"fps-{name}" for name in fps}
    assert len({load_settings(name) for name in PAPERS}) == len(PAPERS)


@pytest.mark.parametrize(
    ("preset", "thousands", "mmac"), [("ssrp-t", 263, 163), ("ssrp-d-t", 704, 643)]
)
def test_the_ssrp_networks_have_the_papers_sizes(preset, thousands, mmac):
    about = ossicle.info(preset=preset, classes=50)
    assert round(about.parameters / 1e3) == thousands
    assert round(5 * about.macs_per_second / 1e6) == mmac


def test_five_seconds_leave_the_map_of_the_ssrp_papers_figure_3():
    network = SoundNetwork(load_settings("ssrp-t"), outputs=10)
    assert network.body.trunk(torch.zeros(1, 1, 40, 431)).shape == (1, 128, 10, 107)


@pytest.mark.parametrize(("preset", "levels"), [("fps-baseline", 1), ("fps-l2", 3), ("fps-l3", 4)])
def test_a_level_of_the_pyramid_costs_the_same_whatever_its_grid(preset, levels):
    assert macs(preset, 10) == pytest.approx(levels * 1.38e9, rel=0.02)


def test_scene_is_within_dcases_limits_and_a_tenth_of_the_best_pyramid():
    about = ossicle.info(preset="scene", classes=10)
    assert max(about.parameters, about.weight_bytes) <= 128_000
    assert macs("scene", 1) <= 30_000_000
    assert macs("scene", 10) < macs("fps-l2", 10) / 10


@pytest.mark.parametrize("preset", PAPERS)
def test_a_paper_preset_repeats_nothing_and_owes_nothing_to_the_default(preset):
    assert load_settings(preset).recipe.epochs
    while True:
        assert preset.startswith(("ssrp-", "_ssrp", "fps-"))
        own = tomllib.loads(Path(presets.__file__).with_name(f"{preset}.toml").read_text("utf-8"))
        if not (preset := own.pop("extends", None)):
            break
        base = read_tables(preset)
        for section, values in own.items():
            assert all(base.get(section, {}).get(key) != value for key, value in values.items())


@pytest.fixture(scope="module", params=["audio", "arrays"])
def tiny_data(request, tmp_path_factory):
    """Clips of unequal lengths, some shorter than the span and some longer."""
    folder, rng = tmp_path_factory.mktemp(request.param), np.random.default_rng(0)
    for name, hz in [("low", 400), ("high", 2000)]:
        for index, seconds in enumerate([0.05, 0.3, 0.4, 0.7]):
            path = folder / name / f"{name}_{index}"
            if request.param == "audio":
                save(path.with_suffix(".wav"), beep(rng, hz, seconds), RATE)
            else:
                path.parent.mkdir(exist_ok=True)
                np.save(path, rng.normal(size=(27, round(50 * seconds))))
    return read_dataset(folder)


@pytest.mark.parametrize("preset", [*PAPERS, "scene"])
def test_every_weight_learns_in_the_real_loop(preset, tiny_data, tmp_path):
    settings = load_settings(preset, {"epochs": 1, "batch": 4, "span_s": 0.4, "folds": 1})
    plan = Plan(tiny_data, settings, background=None, keep_model=False, jobs=1, progress=silent)
    (job,) = plan.jobs(seed=0)
    torch.manual_seed(0)
    network = initial_network(job)
    before = {name: weight.clone() for name, weight in network.named_parameters()}
    loop = Loop(network, job)
    loop.run(tmp_path / "checkpoint", lambda done: None)
    assert loop.curve.accuracy[-1][0] == job.steps == 2
    unchanged = [name for name, x in network.cpu().named_parameters() if x.equal(before[name])]
    assert not unchanged


def test_the_examples_in_the_docs_run():
    page = (Path(__file__).parents[1] / "docs" / "methods.md").read_text("utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    assert code.count("assert ") == 2
    exec(code, {})


@pytest.mark.parametrize("preset", ["scene", "ssrp-t"])
def test_presets_that_generate_no_background_learn_the_users(preset, tmp_path):
    rng, notes = np.random.default_rng(0), []
    for name, hz in [("low", 400), ("high", 2000), ("background", 1000)]:
        for take in "abcdef":
            save(tmp_path / name / f"{take}{name}.wav", beep(rng, hz, 0.4), RATE)
    brief = {"steps": 2, "batch": 4, "span_s": 0.4, "folds": 1}
    run = ossicle.crossval(tmp_path, preset=preset, settings=brief, jobs=1, progress=notes.append)
    assert (run.classes, run.model.background) == (("high", "low"), True)
    # Both hear more than these files hold.
    (warning,) = [note for note in notes if "sample rate" in getattr(note, "text", "")]
    assert f"the lowest of 18 such files): a sample rate of {RATE} Hz" in warning.text
