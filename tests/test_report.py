import base64
import io
import json
import re
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from msgspec.structs import replace
from typer.testing import CliRunner

import ossicle
from ossicle.cli.app import app
from ossicle.data.dataset import Clip
from ossicle.data.features import extract_all
from ossicle.errors import OutputError
from ossicle.presets import load_settings
from ossicle.report.advice import advise
from ossicle.report.mistakes import Scored
from ossicle.report.page import render
from ossicle.report.suspects import suspects
from ossicle.runtime.graph import Graph
from ossicle.runtime.modelfile import Calibration
from ossicle.scoring.results import judge, summarise
from ossicle.training.fit import untrained

SCRIPT = "<script>alert(1)</script>"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def graph(sounds, tiny_run):
    return ossicle.load(sounds.model).graph


def variant(graph, **changes):
    """The same network under other metadata."""
    copy = Graph(graph.name.read_bytes(), name=graph.name)
    copy.info = replace(graph.info, calibration=Calibration(thresholds=(0.5,)), **changes)
    return copy


def made_up(info, path, rows):
    """An evaluation from rows of (labels, the output that wins, by how much)."""
    clips = [Clip(path=path, labels=labels, group=str(i)) for i, (labels, _, _) in enumerate(rows)]
    logits = np.full((len(rows), len(info.classes) + info.background), -3, np.float32)
    for row, (_, winner, margin) in zip(logits, rows, strict=True):
        row[winner] += margin
    return summarise(judge(clips, logits, info), info, method="made up")


def page_of(result, graph, path):
    stretch = extract_all([path], graph.info.frontend)[path].stretch
    return render(result, graph, lambda _: Scored(graph, stretch, 0), data=path.parent).decode()


@pytest.fixture
def clip(sounds, tmp_path):
    return Path(shutil.copy(sorted(sounds.new.iterdir())[0], tmp_path / "a'&amp;b.wav"))


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


def test_in_a_browser_it_is_offline_plays_and_shows_names_as_text(browser, graph, clip, tmp_path):
    names = (SCRIPT, '"><img src=x onerror=alert(2)>', "{{ 7 * 7 }}", "x" * 300)
    graph = variant(graph, classes=names)
    rows = [((name,), winner, 8) for name in names for winner in (0, 0, 1, 2, 3)]
    report = tmp_path / "report.html"
    report.write_text(page_of(made_up(graph.info, clip, rows), graph, clip), encoding="utf-8")
    page, troubles, requests = browser.new_page(viewport={"width": 360, "height": 700}), [], []
    for event in ("console", "pageerror"):
        page.on(event, lambda trouble: troubles.append(str(trouble)))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    page.evaluate(
        """async () => {
            const audio = document.querySelector("audio");
            audio.muted = true;
            await audio.play();
            while (audio.currentTime < 0.05 && !audio.error)
                await new Promise(done => setTimeout(done, 20));
        }"""
    )
    assert page.evaluate("document.querySelector('audio').currentTime") > 0
    assert troubles == []
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
    assert page.locator("script, img[src=x]").count() == 0
    assert page.locator(".matrix tbody th").all_inner_texts() == list(names)
    assert page.locator(".cards .place").first.inner_text() == clip.name
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert "excerpts of your recordings" in page.locator("header").inner_text()


def test_training_writes_the_report_with_its_own_figures(sounds, tiny_run):
    page = (sounds.model / "report.html").read_text(encoding="utf-8")
    assert f"<b>{tiny_run.accuracy:.1%}</b>" in page
    assert "Training loss" in page
    assert str(sounds.recordings) not in page


def test_suspects_are_the_mistakes_with_the_least_likely_labels(graph, clip):
    a, b, *_ = graph.info.classes
    rows = [((a,), 1, 1), ((a,), 0, 9), ((b,), 2, 7), ((a,), 1, 4), ((), 4, 9), ((), 0, 9)]
    ranked = suspects(made_up(variant(graph).info, clip, rows))
    assert [(s.outcome.group, s.doubtful) for s in ranked] == [
        ("2", True),
        ("3", True),
        ("0", False),
        ("5", False),
    ]


def test_advice_follows_from_the_results(graph, clip):
    info = variant(graph).info
    a, b, c, _ = info.classes
    right = [((name,), index, 9) for index, name in enumerate(info.classes)] * 20
    perfect = made_up(info, clip, right)
    assert [step.title for step in advise(perfect, [], {})] == ["Try it where it will be used"]
    result = made_up(info, clip, right + [((a,), 1, 1)] * 19 + [((a,), 1, 9)])
    labels, confused, more, *_ = advise(result, suspects(result), {a: 40, b: 40, c: 3})
    assert labels.title == "Check the label of 1 clip"
    assert confused.items == [f"“{a}” was taken for “{b}” in 20 of 40 clips"]
    assert more.items == [f"“{a}”: 50% found, from 40 recordings", f"“{c}”: only 3 recordings"]


def test_false_alarms_in_marked_recordings_may_be_unmarked_calls(graph, clip):
    result = made_up(graph.info, clip, [(graph.info.classes[:1], 0, 9), ((), 0, 9)])
    marked = replace(result, outcomes=[replace(x, start_s=0, end_s=1) for x in result.outcomes])
    for words in ("counting any unmarked calls", "review.csv"):
        assert words in page_of(marked, graph, clip)
        assert words not in page_of(result, graph, clip)


def test_without_an_accuracy_it_says_why(graph, clip):
    page = page_of(summarise([], graph.info, method="each class has one recording"), graph, clip)
    assert "The reason: each class has one recording." in page
    assert "Add separate recordings" in page
    assert "excerpt" not in page


def test_multi_label_mistakes_are_single_classes(graph, clip):
    graph = variant(graph, multi_label=True)
    a, b, *_ = graph.info.classes
    result = made_up(graph.info, clip, [((a,), 0, 9), ((a, b), 0, 9)])
    assert [(s.said, s.missed) for s in suspects(result)] == [(None, b)]
    page = page_of(result, graph, clip)
    assert (page.count("not heard"), page.count("<audio"), page.count('id="confusion"')) == (
        1,
        1,
        0,
    )


@pytest.mark.parametrize(
    ("preset", "classes", "says"), [("default", 1, "It finds"), ("fps-grid2", 2, "A pyramid")]
)
def test_one_class_and_pyramids(clip, preset, classes, says):
    content, info = untrained(load_settings(preset, {"width": 0.1}), classes)
    info = replace(info, calibration=Calibration(thresholds=(0.5,)))
    result = made_up(info, clip, [(("1",), 0, 9), (("1",), 1, 9), ((), 0, 9)])
    page = page_of(result, Graph(content, name=Path("model")), clip)
    assert says in page
    assert (page.count("<audio"), page.count("<img")) == (2, 2)


def test_arrays_get_a_picture_and_no_player(graph, tmp_path):
    graph = variant(graph, frontend=replace(graph.info.frontend, arrays=True))
    np.save(path := tmp_path / "a.npy", np.random.default_rng(0).normal(size=(64, 2000)))
    page = page_of(made_up(graph.info, path, [(graph.info.classes[:1], 1, 9)]), graph, path)
    assert (page.count("<audio"), page.count("<img")) == (0, 1)
    assert "no longer" not in page


@pytest.mark.parametrize("lost", ["recording", "features"])
def test_a_clip_that_has_gone_costs_only_its_card(graph, clip, lost):
    stretch = extract_all([clip], graph.info.frontend)[clip].stretch
    (clip if lost == "recording" else Path(stretch.file)).unlink()
    result = made_up(graph.info, clip, [(graph.info.classes[:1], 1, 9)])
    page = render(result, graph, lambda _: Scored(graph, stretch, 0), data=clip.parent).decode()
    assert "could no longer be read" in page


@pytest.mark.parametrize("marked", [True, False])
def test_the_player_holds_the_sound_from_within_a_long_recording(sounds, graph, clip, marked):
    samples, rate = soundfile.read(clip)
    soundfile.write(clip.with_name("long.wav"), np.pad(samples, 40 * rate), rate)
    wrong = next(
        x for x in graph.info.classes if x != ossicle.load(sounds.model).predict(clip).label
    )
    times = f"40,{40 + len(samples) / rate}" if marked else ","
    table = clip.with_name("labels.csv")
    table.write_text(f"path,label,start,end\nlong.wav,{wrong},{times}\n", encoding="utf-8")
    ossicle.evaluate(table, sounds.model, output=clip.parent / "out")
    page = (clip.parent / "out" / "report.html").read_text(encoding="utf-8")
    sound = base64.b64decode(re.search(r'audio/mpeg;base64,([^"]+)', page)[1])
    with av.open(io.BytesIO(sound)) as container:
        heard = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    assert len(heard) / 32_000 < 10.5
    assert np.abs(heard).max() > 0.5


def test_evaluate_writes_a_report_with_noise_and_replaces_nothing(sounds, tiny_run, tmp_path):
    soundfile.write(tmp_path / "n.wav", np.random.default_rng(0).normal(0, 0.1, 8000), 16_000)
    call = ["evaluate", str(sounds.test), "--model", str(sounds.model), "-o", str(tmp_path)]
    done = CliRunner().invoke(app, [*call, "--noise", str(tmp_path / "n.wav")])
    levels = json.loads((tmp_path / "metrics.json").read_bytes())["noise"]
    assert [level["snr_db"] for level in levels] == [20, 15, 10, 5, 0, -5]
    assert done.stdout.splitlines()[-1].split()[:3] == ["-5", "dB", f"{levels[-1]['accuracy']:.1%}"]
    assert "Accuracy in noise" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert isinstance(CliRunner().invoke(app, call).exception, OutputError)
    assert CliRunner().invoke(app, [*call, "--overwrite"]).exit_code == 0
    with pytest.raises(OutputError, match="holds a run"):
        ossicle.evaluate(sounds.test, sounds.model, output=sounds.model, overwrite=True)


@pytest.mark.parametrize("name", ["report.html", "metrics.json"])
def test_overwrite_spares_another_programs_report(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(OutputError, match="not written by Ossicle"):
        ossicle.evaluate("data", output=tmp_path, overwrite=True)


def test_it_does_not_vouch_for_a_model_without_its_run_folder(sounds, tiny_run, tmp_path):
    ossicle.evaluate(
        sounds.test, shutil.copy(sounds.model / "model.onnx", tmp_path), output=tmp_path
    )
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "may have learnt from" in page
    assert "did not learn from" not in page
