"""Studies, on a few generated clips and with tiny networks."""

import contextlib
import csv
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import add, beep, cli, command, noise, on_a_full_disk, save
from matplotlib.image import imread
from msgspec.structs import replace

import ossicle
from ossicle import parallel
from ossicle.cli.study import _NAMES
from ossicle.errors import OutputError, SettingsError
from ossicle.progress import Note, Step
from ossicle.report.study_plot import as_png
from ossicle.report.study_tables import as_cells, as_csv, as_markdown
from ossicle.studies import load_design, study_names
from ossicle.studies.results import Call, Study
from ossicle.training import fit
from ossicle.workflows.study import _trials

TINY = {"epochs": 6, "width": 0.125, "span_s": 0.3, "folds": 2, "curve_points": 3, "rate": 0.03}


@pytest.fixture(scope="module")
def beeps(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("beeps"), np.random.default_rng(0)
    for name, hz in [("low", 400), ("high", 3000)]:
        for index in range(10):
            save(folder / name / f"{name}_{index}.wav", add(noise(rng, 0.3), beep(rng, hz, 0.2), 0))
    return folder


@pytest.fixture
def trained(monkeypatch):
    """The jobs that were trained. They run in this process, which has torch loaded already."""
    jobs, real = [], fit.fit

    def counted(job, threads, scratch):
        jobs.append(job)
        return real(job, threads, scratch)

    monkeypatch.setattr(fit, "fit", counted)
    monkeypatch.setattr(parallel, "processes", lambda workers: ThreadPoolExecutor(1))
    return jobs


def read_csv(folder):
    with (folder / "results.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_a_stopped_study_goes_on_and_reports_what_crossval_measures(beeps, tmp_path, trained):
    def stop_at_the_second(update):
        if isinstance(update, Note) and update.text.startswith("2 of 3"):
            raise KeyboardInterrupt

    with contextlib.suppress(KeyboardInterrupt):
        ossicle.study("ssrp-sparsity", beeps, tmp_path, settings=TINY, progress=stop_at_the_second)
    assert len(read_csv(tmp_path)) == 1
    assert "Unfinished" in (tmp_path / "results.md").read_text("utf-8")

    result = ossicle.study("ssrp-sparsity", beeps, tmp_path, settings=TINY)
    poolings = [(job.settings.pooling.kind, job.settings.pooling.window) for job in trained]
    assert poolings == [("b", 8)] * 2 + [("b", 20)] * 2 + [("gap", 1)] * 2
    alone = ossicle.crossval(beeps, preset="ssrp-b", settings=TINY | {"window": 20})
    row, record = result.rows[1], read_csv(tmp_path)[1]
    assert (row.accuracy, row.interval) == (alone.accuracy, alone.interval)
    assert row.loss_curve[-1] == (6, np.mean([curve.loss[-1][1] for curve in alone.curves]))
    assert [epoch for epoch, _ in row.accuracy_curve] == [2, 4, 6]
    assert (float(record["accuracy"]), record["paper_esc_50"]) == (alone.accuracy, "0.8175")
    page = (tmp_path / "results.md").read_text("utf-8")
    assert f"| SSRP-B, W = 20 | {100 * alone.accuracy:.1f} |" in page
    assert "`epochs=6`" in page
    assert "Unfinished" not in page
    assert imread(tmp_path / "plot.png").std() > 0

    changed = TINY | {"epochs": 1, "folds": 1}
    with pytest.raises(OutputError, match="holds a study with another"):
        ossicle.study("ssrp-sparsity", beeps, tmp_path, settings=changed)
    assert (tmp_path / "results.md").read_text("utf-8") == page
    ossicle.study("ssrp-sparsity", beeps, tmp_path, settings=changed, overwrite=True)
    assert [job.steps for job in trained[-3:]] == [1, 1, 1]


def test_runs_that_diverge_do_not_end_the_study(beeps, tmp_path, trained):
    result = ossicle.study("ssrp-temporal-pool", beeps, tmp_path, settings=TINY | {"rate": 1e6})
    assert [(row.value, row.accuracy) for row in result.rows] == [(n, None) for n in (1, 2, 3, 4)]
    assert all("diverged" in record["error"] for record in read_csv(tmp_path))


def test_the_noise_study_scores_each_fold_clean_and_in_noise(beeps, tmp_path, trained):
    rng = np.random.default_rng(1)
    hum = save(tmp_path / "hum.wav", beep(rng, 400, 1) + beep(rng, 3000, 1))
    arguments = {"settings": TINY | {"epochs": 80, "width": 1, "rate": 0.002}, "noise": hum}
    result = ossicle.study("noise", beeps, tmp_path / "out", **arguments)
    assert [row.value for row in result.rows] == [None, 20, 15, 10, 5, 0, -5] * 2
    assert {row.clips for row in result.rows} == {sum(len(job.held_out) for job in trained[:2])}
    clean, *_, noisiest = result.rows[7:]
    assert clean.accuracy == 1 > noisiest.accuracy
    assert ossicle.study("noise", beeps, tmp_path / "out", **arguments) == result
    assert len(trained) == 4


def test_complexity_counts_as_info_does_and_trains_nothing(beeps, tmp_path, trained, monkeypatch):
    design = load_design("complexity")
    short = replace(design, series=(design.series[3], design.series[-2]))
    monkeypatch.setattr("ossicle.workflows.study.load_design", lambda name: short)
    ossicle.study("complexity", beeps, tmp_path)
    for record in read_csv(tmp_path):
        about = ossicle.info(preset=record["preset"], classes=2)
        assert int(record["parameters"]) == about.parameters
        assert int(record["macs_per_second"]) == about.macs_per_second
        assert float(record["latency_ms"]) > 0
    assert len(read_csv(tmp_path)) == 2
    assert not trained


def filled(name, folder, data="data"):
    design = load_design(name)
    figures = {"accuracy": 0.5, "interval": (0.4, 0.6), "parameters": 1, "latency_ms": 1}
    rows = tuple(replace(trial.row, **figures) for trial in _trials(design, {}, folder))
    call = Call(name=name, data=data, settings={}, seed=0, noise=None)
    return Study(call=call, design=design, rows=rows, finished=True)


@pytest.mark.parametrize("name", study_names())
def test_every_study_has_distinct_runs_and_shows_every_figure_it_quotes(name, tmp_path):
    result = filled(name, tmp_path)
    assert len({trial.folder for trial in _trials(result.design, {}, tmp_path)}) == len(result.rows)
    quoted = [
        str(figure)
        for series in result.design.series
        for entry in series.paper.values()
        for figure in (entry.values() if isinstance(entry, dict) else [entry])
    ]
    header, *rows = as_cells(result)
    papers = [index for index, title in enumerate(header) if title.startswith("Paper")]
    assert [row[index] for row in rows for index in papers if row[index]] == quoted
    assert len(as_csv(result).splitlines()) == 1 + len(rows)
    assert name in _NAMES


def test_a_sweep_quotes_the_paper_at_the_right_value_and_plots_its_reference(tmp_path):
    result = filled("ssrp-window", tmp_path)
    quoted = {(row.name, row.value): row.paper["ESC-50"] for row in result.rows if row.paper}
    assert quoted == {("SSRP-B", 6): 83.5, ("SSRP-B", 431): 79.3}
    assert (result.rows[-1].name, result.rows[-1].value) == ("GAP", None)
    assert as_png(result) != as_png(replace(result, rows=result.rows[:-1]))


def test_a_folders_name_stays_text(tmp_path):
    page = as_markdown(filled("noise", tmp_path, data="a`\n<b>"))
    assert "- Data: `` a`\\n<b> ``\n" in page


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("ssrp-poolin", {}, "Did you mean 'ssrp-pooling'"),
        ("ssrp-pooling", {"settings": {"epoch": 1}}, "Did you mean 'recipe.epochs'"),
        ("ssrp-window", {"settings": {"pooling.window": 3}}, "sets 'window' itself"),
        ("noise", {}, "--noise"),
        ("fps-levels", {"noise": "rain.wav"}, "--noise"),
        ("complexity", {"seed": -1}, "seed"),
    ],
)
def test_a_wrong_call_is_refused_before_any_work(beeps, tmp_path, name, options, message):
    with pytest.raises(SettingsError, match=message):
        ossicle.study(name, beeps, tmp_path, **options)
    assert not any(tmp_path.iterdir())


def test_the_users_files_are_left_alone(beeps, tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(OutputError, match="not written by Ossicle"):
        ossicle.study("complexity", beeps, tmp_path, overwrite=True)
    assert (tmp_path / "results.csv").read_text() == "mine"
    with pytest.raises(OutputError, match="inside the data"):
        ossicle.study("complexity", beeps, beeps / "study")


def test_a_killed_command_goes_on_to_the_unbroken_table(beeps, tmp_path, tmp_path_factory, trained):
    settings = TINY | {"folds": 1}
    words = ["study", "ssrp-temporal-pool", beeps, "-o", tmp_path, "--jobs", 1]
    words += [f"--set={key}={value}" for key, value in settings.items()]
    with subprocess.Popen(command(*words), stderr=subprocess.DEVNULL) as process:
        while not list(tmp_path.glob("runs/*-2/.*/*.steps")):
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    (tmp_path / ".ossicle-tmp-0.md").touch()  # as a kill in the middle of a write leaves
    done = cli(*words)
    assert done.returncode == 0, done.stderr
    assert not list(tmp_path.glob(".*"))
    whole = tmp_path_factory.mktemp("unbroken")
    ossicle.study("ssrp-temporal-pool", beeps, whole, settings=settings, jobs=1)
    assert "Free some space" in on_a_full_disk(400, *words)
    for name in ("results.csv", "results.md", "plot.png"):
        assert (tmp_path / name).read_bytes() == (whole / name).read_bytes()
    shown = [line.split()[1:3] for line in done.stdout.splitlines()[1:]]
    assert shown == [
        [record["temporal_pool"], f"{100 * float(record['accuracy']):.1f}"]
        for record in read_csv(tmp_path)
    ]
    assert done.stderr.count("Layout:") == 1


def test_a_cluster_that_loses_a_worker_trains_what_one_core_would(beeps, cluster, tmp_path):
    def kill_midway(update):
        if isinstance(update, Step) and update.task == "Training" and update.done:
            cluster.doomed.kill()

    settings, far = {"steps": 40, "folds": 3}, {"scheduler": cluster.address}
    there = ossicle.crossval(beeps, settings=settings, progress=kill_midway, **far)
    assert cluster.doomed.wait(10)
    assert there.outcomes == ossicle.crossval(beeps, settings=settings, jobs=1).outcomes
    for name, options in (("far", far), ("near", {"jobs": 1})):
        ossicle.study("ssrp-sparsity", beeps, tmp_path / name, settings=TINY, **options)
    [table] = (tmp_path / "far").glob("*.md")
    assert table.read_bytes() == (tmp_path / "near" / table.name).read_bytes()
