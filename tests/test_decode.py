import contextlib
import io
import itertools
import struct
import subprocess
import sys
import tracemalloc

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from ossicle.audio import arrays
from ossicle.audio.arrays import is_array, read_array
from ossicle.audio.decode import Probe, array_blocks, read_blocks
from ossicle.audio.mixing import Channels, mix
from ossicle.errors import AudioError, SettingsError

RATE = 16_000
TIME = np.arange(RATE + 123) / RATE
CLIP = np.round(0.5 * np.sin(2 * np.pi * (500 + 900 * TIME) * TIME) * 32768) / 32768


def save(samples, container="WAV", subtype="PCM_16", rate=RATE):
    out = io.BytesIO()
    soundfile.write(out, samples, rate, subtype, format=container)
    return out.getvalue()


def encode(samples, container, codec, rate=RATE):
    out = io.BytesIO()
    with av.open(out, "w", format=container) as file:
        stream = file.add_stream(codec, rate=rate, layout="mono", options={"b": "64000"})
        frame = av.AudioFrame.from_ndarray(samples.astype("f4")[None], "flt", "mono")
        frame.sample_rate, frame.pts = rate, 0
        file.mux(stream.encode(frame) + stream.encode(None))
    return out.getvalue()


def chunk(name, body):
    return name + struct.pack("<I", len(body)) + body + b"\0" * (len(body) % 2)


def wav(before=b"", after=b"", rate=RATE, channels=1):
    form = struct.pack("<HHIIHH", 1, channels, rate, 0, 2 * channels, 16)
    data = chunk(b"data", (CLIP * 32768).astype("<i2").tobytes())
    return chunk(b"RIFF", b"WAVE" + chunk(b"fmt ", form) + before + data + after)


def with_size(content, size):
    at = content.index(b"data") + 4
    return content[:at] + struct.pack("<I", size) + content[at + 4 :]


def join(blocks):
    return np.concatenate([block.samples for block in blocks])


@pytest.fixture
def read(tmp_path):
    """Bytes -> (blocks, warnings), through a file whose name says nothing of its format."""

    def read(content, **options):
        path = tmp_path / "forêt %03d.wav"
        path.write_bytes(content)
        notes = []
        blocks = list(read_blocks(path, progress=notes.append, **options))
        assert all(note.warning and str(path) in note.text for note in notes)
        assert all(block.samples.dtype == np.float32 for block in blocks)
        return blocks, [note.text for note in notes]

    return read


EXACT = {
    **{kind: save(CLIP, "WAV", kind) for kind in ("PCM_24", "PCM_32", "FLOAT", "DOUBLE")},
    **{kind: save(CLIP, kind, "PCM_24") for kind in ("WAVEX", "RF64", "W64", "AIFF", "FLAC")},
    "caf": save(CLIP, "CAF"),
    "alac": encode(CLIP, "ipod", "alac"),
    "stereo": save(np.outer(CLIP, [1, 1]), subtype="PCM_24"),
    "eight channels": save(np.outer(CLIP, [1] * 8), "FLAC"),
    "inverted": save(np.outer(CLIP, [1, -1])),
    "odd chunk": wav(before=chunk(b"JUNK", bytes(27))),
    "trailing chunks": wav(after=chunk(b"guan", b"GUANO|Version: 1.0\n") + chunk(b"iXML", b"<a/>")),
    "appended tag": wav() + b"TAG" + b"Morning".ljust(125, b"\0"),
    "size zero": with_size(wav(), 0),
    "size stale": with_size(wav(), 4001),
    "size unknown": with_size(wav(), 0xFFFFFFFF),
}


@pytest.mark.parametrize("name", EXACT)
def test_a_lossless_copy_gives_the_very_samples(read, name):
    blocks, warnings = read(EXACT[name])
    np.testing.assert_array_equal(join(blocks), CLIP)
    assert {block.rate_hz for block in blocks} == {RATE}
    assert not warnings


MP3 = save(CLIP, "MP3", "MPEG_LAYER_III")  # PyAV's encoder understates its own delay
LOSSY = {
    **{kind: save(CLIP, "WAV", kind) for kind in ("PCM_U8", "ULAW", "IMA_ADPCM")},
    "stale mu-law": with_size(save(CLIP, "WAV", "ULAW"), 4000),
    "vorbis": save(CLIP, "OGG", "VORBIS"),
    "eight planes": save(np.outer(CLIP, [1] * 8), "OGG", "VORBIS"),
    "mp3 with a Latin-1 tag": MP3 + b"TAGFor\xeat".ljust(128, b"\0"),
    "mp3 with padding": MP3 + bytes(3000),
    "m4a": encode(CLIP, "ipod", "aac"),
}


@pytest.mark.parametrize("name", LOSSY)
def test_a_lossy_copy_gives_nearly_the_samples(read, name):
    blocks, warnings = read(LOSSY[name])
    assert np.std(join(blocks)[: len(CLIP)] - CLIP) < 0.1 * np.std(CLIP)
    assert not warnings


@pytest.mark.parametrize("container", ["WAV", "RF64", "FLAC", "AIFF", "CAF", "W64"])
def test_a_cut_file_gives_its_start_and_one_warning(read, container):
    content = save(CLIP, container)
    blocks, (warning,) = read(content[: int(len(content) * 0.6) | 1])
    samples = join(blocks)
    assert len(samples) > len(CLIP) / 4
    np.testing.assert_array_equal(samples, CLIP[: len(samples)])
    assert "ends early" in warning


@pytest.mark.parametrize("container", ["ogg", "webm"])
def test_a_cut_opus_file_gives_one_warning_and_a_whole_one_none(read, container):
    content = encode(np.tile(CLIP, 3), container, "libopus")
    assert not read(content)[1]
    (warning,) = read(content[: int(len(content) * 0.8)])[1]
    assert "ends early" in warning


@pytest.mark.parametrize(
    ("container", "codec"),
    [("flac", "flac"), ("mp3", "libmp3lame"), ("adts", "aac"), ("ogg", "libopus"), ("ipod", "aac")],
)
def test_damage_does_not_shift_what_follows(read, container, codec):
    rate = 48_000
    samples = np.random.default_rng(0).normal(0, 0.02, 4 * rate)
    samples[int(3.5 * rate) :][:400] = 0.8 * np.sin(np.arange(400) * 0.3)
    content = encode(samples, container, codec, rate)
    at = len(content) // 3
    blocks, (warning,) = read(content[:at] + bytes(3000) + content[at + 3000 :])
    late = join(blocks)[3 * rate :]
    assert 3 + np.argmax(np.abs(late) > 0.4) / rate == pytest.approx(3.5, abs=0.05)
    assert "damaged" in warning


@pytest.mark.parametrize(
    "write",
    [
        lambda rate: save(CLIP, rate=rate),
        lambda rate: save(CLIP, "OGG", "VORBIS", rate),
        lambda rate: encode(CLIP, "mp3", "libmp3lame", rate),
    ],
    ids=["wav", "ogg", "mp3"],
)
def test_joined_files_may_change_rate(read, write):
    blocks, _ = read(write(44_100) + write(32_000))
    runs = {rate: len(join(run)) for rate, run in itertools.groupby(blocks, lambda b: b.rate_hz)}
    assert runs == pytest.approx({44_100: len(CLIP), 32_000: len(CLIP)}, abs=4 * 1152)


REFUSED = {
    "is empty": b"",
    "holds no sound": save(CLIP[:0]),
    "is not audio": b"Notes on this morning's walk.\n" * 20,
    "no sound track": b"YUV4MPEG2 W2 H2 F5:1 Cmono\nFRAME\nabcd",
    "not finite": save(np.append(CLIP, np.nan), subtype="FLOAT"),
    "sample rate": wav(rate=2_000_000_000),
    "1,000 channels": wav(channels=1000),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_the_file_and_the_cause(read, cause):
    with pytest.raises(AudioError, match=f"forêt %03d.wav: .*{cause}"):
        read(REFUSED[cause])


def test_missing_files_and_folders_are_refused(tmp_path):
    with pytest.raises(AudioError, match="no such file"):
        list(read_blocks(tmp_path / "gone.wav"))
    with pytest.raises(AudioError, match="is a folder"):
        list(read_blocks(tmp_path))


def test_a_size_far_past_the_end_prints_no_traceback(read, capfd):
    content = save(CLIP, "W64")
    at = content.index(b"data") + 16
    with contextlib.suppress(AudioError):
        read(content[:at] + struct.pack("<Q", 2**62) + content[at + 8 :])
    assert capfd.readouterr().err == ""


def test_a_playlist_is_not_followed(read, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.wav").write_bytes(wav())
    with pytest.raises(AudioError, match="is not audio"):
        read(b"ffconcat version 1.0\nfile other.wav\n")


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@given(
    name=st.sampled_from([*EXACT, *LOSSY]),
    changes=st.lists(st.tuples(st.integers(0, 120), st.integers(0, 255)), min_size=1, max_size=6),
)
def test_a_spoiled_header_raises_only_our_error(scratch, name, changes):
    content = bytearray((EXACT | LOSSY)[name])
    for at, value in changes:
        content[at] = value
    (scratch / "clip").write_bytes(content)
    try:
        samples = join(read_blocks(scratch / "clip"))
    except AudioError:
        return
    assert np.isfinite(samples).all()


def test_channels_count_from_one(read):
    content = save(np.outer(CLIP, [0, 1]))
    np.testing.assert_array_equal(join(read(content, channel=2)[0]), CLIP)
    np.testing.assert_array_equal(join(read(content)[0]), CLIP / 2)
    with pytest.raises(AudioError, match="no channel 3"):
        read(content, channel=3)
    with pytest.raises(SettingsError, match="from 1"):
        read(content, channel=0)


def test_the_probe_sees_clipping_that_mixing_hides(read):
    samples = np.outer(CLIP, [1, 0])
    samples[100:107, 1] = -1
    probe = Probe()
    read(save(samples), probe=probe)
    assert probe == Probe(channels=2, samples=2 * len(CLIP), clipped=7)


@pytest.mark.parametrize("length", [800, 4000, 4001, len(CLIP)])
def test_an_offset_is_removed_right_up_to_both_ends(length):
    sound = CLIP[:length] * np.hanning(length) ** 2
    np.testing.assert_allclose(join(array_blocks(sound + 0.05, RATE)), sound, atol=1e-3)


def test_a_drifting_offset_is_followed_without_steps():
    drift = np.linspace(0.02, 0.1, 10 * RATE)
    left = join(array_blocks(drift, RATE))
    assert np.abs(left).max() < 0.005
    assert np.abs(np.diff(left)).max() < 1e-5


def test_digital_silence_after_a_thump_stays_silent():
    thump = np.zeros(RATE)
    thump[500:1500] = np.hanning(1000)
    np.testing.assert_allclose(join(array_blocks(thump, RATE)), thump, atol=1e-7)


@given(cuts=st.lists(st.integers(0, 3000), max_size=8), channels=st.integers(1, 3))
def test_mixing_does_not_depend_on_where_blocks_end(cuts, channels):
    samples = np.random.default_rng(0).normal(0.1, 0.1, (channels, 3000)).astype(np.float32)
    samples[1:2, 700:2000] = -samples[:1, 700:2000]
    parts = np.split(samples, sorted(cuts), axis=1)
    whole = join(mix([Channels(samples, 1000)], "clip"))
    np.testing.assert_array_equal(join(mix((Channels(p, 1000) for p in parts), "clip")), whole)


@pytest.mark.parametrize("container", ["WAV", "AIFF"])
def test_memory_does_not_grow_with_the_file(tmp_path, container):
    path = tmp_path / "long"
    soundfile.write(path, np.zeros(500 * RATE, np.int16), RATE, format=container)
    tracemalloc.start()
    count = sum(len(block.samples) for block in read_blocks(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 500 * RATE
    assert peak < 8e6


def test_plain_wav_needs_neither_ffmpeg_nor_scipy(tmp_path):
    (tmp_path / "clip.wav").write_bytes(wav())
    script = (
        "import pathlib, sys; from ossicle.audio import decode, frontend;"
        "list(decode.read_blocks(pathlib.Path('clip.wav')));"
        "assert not {'av', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    "samples",
    [
        CLIP,
        CLIP.astype(np.float32),
        CLIP.tolist(),
        (CLIP * 2**15).astype(np.int16),
        (CLIP * 2**15).astype(">i2"),
        (CLIP * 2**15).astype(np.int16).tolist(),
        (CLIP * 2**31).astype(np.int32),
        (CLIP * 2**31).astype(np.int64),
        CLIP[:, None],
        np.outer(CLIP, [1, 1]),
        np.outer([1, -1], CLIP),
    ],
)
def test_arrays_as_people_pass_them(samples):
    before = np.array(samples)
    np.testing.assert_array_equal(join(array_blocks(samples, RATE)), CLIP)
    np.testing.assert_array_equal(samples, before)


def test_unsigned_bytes_are_centred_on_128():
    samples = np.round(CLIP * 128 + 128).astype(np.uint8)
    np.testing.assert_allclose(join(array_blocks(samples, RATE)), CLIP, atol=1 / 256)


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        ([], RATE, "no samples"),
        ([[0.0], [0.0, 1.0]], RATE, "needs numbers"),
        (CLIP, None, "needs numbers"),
        (CLIP, 44.1, "sample rate"),
        (CLIP * 32768, RATE, "full scale is 1"),
        (CLIP + 0j, RATE, "real numbers"),
        (np.zeros((2, 2, 100)), RATE, "shape"),
        (np.zeros((128, 500)), RATE, "128 channels"),
        ([0.0, np.inf], RATE, "not finite"),
    ],
)
def test_a_wrong_array_is_refused(samples, rate, cause):
    with pytest.raises(AudioError, match=cause):
        list(array_blocks(samples, rate))


@pytest.mark.parametrize("shape", [(4, 6), (1, 4, 6), (4, 6, 1)])
def test_a_saved_log_mel_is_read_as_frames(tmp_path, shape):
    stored = np.arange(24.0).reshape(4, 6)
    np.save(tmp_path / "mel.npy", stored.reshape(shape))
    frames = read_array(tmp_path / "mel.npy")
    np.testing.assert_array_equal(frames, stored.T.astype(np.float32), strict=True)
    assert is_array(tmp_path / "MEL.NPY")
    assert not is_array(tmp_path / "mel.wav")


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        (np.array([[{}]]), "not a whole NumPy array"),
        (np.zeros(9), "shape"),
        (np.zeros((4, 0)), "shape"),
        (np.full((4, 9), -np.inf), "not finite"),
        (np.zeros((2000, 1)), "2,000 bands"),
        (np.zeros((4, 1000)), "Split it"),
    ],
)
def test_a_wrong_log_mel_is_refused(tmp_path, monkeypatch, stored, cause):
    monkeypatch.setattr(arrays, "MAX_VALUES", 3000)
    np.save(tmp_path / "mel.npy", stored)
    with pytest.raises(AudioError, match=f"mel.npy: .*{cause}"):
        read_array(tmp_path / "mel.npy")


@pytest.mark.parametrize("length", [0, 7, 60, 200])
def test_a_cut_log_mel_is_refused(tmp_path, length):
    path = tmp_path / "mel.npy"
    np.save(path, np.zeros((8, 8)))
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(AudioError, match="not a whole"):
        read_array(path)
