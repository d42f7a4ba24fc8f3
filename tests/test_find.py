import os

import numpy as np
import pytest
import soundfile

from ossicle.audio.find import find_audio, find_files
from ossicle.errors import AudioError

needs_links = pytest.mark.skipif(os.name == "nt", reason="links need privileges on Windows")


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("Notes on this morning's walk.")


def names(paths, folder):
    return [path.relative_to(folder).as_posix() for path in paths]


def test_finds_recordings_among_litter(tmp_path):
    folder = tmp_path / ".hidden above"
    wanted = ["a/deep/x.Flac", "a/y.WAV", "a b/z.npy", "b.m4a"]
    touch(folder, *wanted, "notes.txt", "README")
    touch(folder, ".DS_Store", "a/._y.WAV", "__MACOSX/a/y.wav", ".trash/old.wav", "a/Thumbs.db")
    assert names(find_audio(folder), folder) == wanted
    assert names(find_files(folder), folder) == ["README", *wanted, "notes.txt"]


@pytest.mark.parametrize("container", ["WAV", "FLAC", "OGG", "MP3", "AIFF", "W64", "CAF"])
@pytest.mark.parametrize("name", ["take", "06.30.00", "St. Kilda"])
def test_a_file_without_an_extension_counts_if_it_is_audio(tmp_path, container, name):
    soundfile.write(tmp_path / name, np.zeros(4000), 16_000, format=container)
    (tmp_path / "notes").write_text("UTF-16 starts much as an MP3 does", encoding="utf-16")
    assert find_audio(tmp_path) == [tmp_path / name]


@needs_links
def test_links_are_followed_and_each_folder_is_listed_once(tmp_path):
    touch(tmp_path, "data/z/deep/x.wav", "disk/y.wav", "unrelated.wav")
    data = tmp_path / "data"
    (data / "a alias").symlink_to(data / "z" / "deep")
    (data / "more").symlink_to(tmp_path / "disk")
    (data / "z" / "loop").symlink_to(data)
    (data / "up").symlink_to(tmp_path)
    (data / "itself").symlink_to(data / "itself")
    assert names(find_audio(data), data) == ["more/y.wav", "z/deep/x.wav"]


@needs_links
def test_a_broken_link_is_listed_so_that_it_is_reported(tmp_path):
    (tmp_path / "gone.wav").symlink_to(tmp_path / "unplugged" / "gone.wav")
    os.mkfifo(tmp_path / "pipe")
    assert find_audio(tmp_path) == [tmp_path / "gone.wav"]


def test_a_missing_folder_is_an_error(tmp_path):
    with pytest.raises(AudioError, match="gone: cannot be listed"):
        find_audio(tmp_path / "gone")
