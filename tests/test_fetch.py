import hashlib
import io
import re
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from ossicle.data import fetch as fetching
from ossicle.data.fetch import Source, catalogue, fetch
from ossicle.data.layouts import read_dataset
from ossicle.errors import DataError, OutputError, SettingsError
from ossicle.progress import Note, Step


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(name):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo(name), io.BytesIO())
        link = tarfile.TarInfo("Toy/link")
        link.type, link.linkname = tarfile.SYMTYPE, ".."
        archive.addfile(link)
    return buffer.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path[1:]
        self.server.log.append(name)
        if name not in self.server.archives:
            self.send_error(404)
            return
        content = self.server.archives[name]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: 20 if name == self.server.broken else None])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """A loopback server with the only set in the catalogue, so that no real host can be asked."""
    with HTTPServer(("127.0.0.1", 0), Handler) as host:
        host.log, host.broken = [], None
        table = "path,label\naudio/a.wav,dog\naudio/b.wav,cat\n"
        host.archives = {
            "one.zip": zipped({"Toy/labels.csv": table, "Toy/audio/a.wav": "sound"}),
            "two.tar.gz": tarred("Toy/audio/b.wav"),
        }
        checksum = "md5:" + hashlib.md5(host.archives["two.tar.gz"]).hexdigest()
        source = Source(
            title="Toy",
            licence="CC0",
            size_bytes=1000,
            clips=2,
            top="Toy",
            url=f"http://127.0.0.1:{host.server_port}/",
            archives={"one.zip": "", "two.tar.gz": checksum},
        )
        monkeypatch.setattr(fetching, "catalogue", lambda: {"toy": source})
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=host.serve_forever, args=(0.01,), daemon=True).start()
        yield host
        host.shutdown()


def test_the_licence_comes_first_and_nothing_is_printed(server, tmp_path, capfd):
    root = fetch("Toy", tmp_path, progress=server.log.append)
    assert isinstance(server.log[0], Note)
    assert "CC0" in server.log[0].text
    size = len(server.archives["one.zip"])
    assert Step("Fetching one.zip (1 of 2)", size, size) in server.log
    assert (root, read_dataset(root).classes) == (tmp_path / "toy", ("cat", "dog"))
    assert not [*root.rglob("*.zip"), *root.rglob("*.gz"), *root.rglob("link")]
    assert capfd.readouterr() == ("", "")


def test_a_second_call_fetches_only_what_is_missing(server, tmp_path):
    root = fetch("toy", tmp_path)
    fetch("toy", tmp_path)
    assert server.log == ["one.zip", "two.tar.gz"]
    (root / "audio/a.wav").unlink()
    corrected = (root / "labels.csv").read_text().replace("dog", "wolf")
    (root / "labels.csv").write_text(corrected)
    fetch("toy", tmp_path)
    assert server.log[2:] == ["one.zip"]
    assert (root / "audio/a.wav").read_text() == "sound"
    assert (root / "labels.csv").read_text() == corrected


def test_a_broken_transfer_keeps_the_finished_archives(server, tmp_path):
    server.broken = "two.tar.gz"
    with pytest.raises(DataError, match="the download failed"):
        fetch("toy", tmp_path)
    server.broken = None
    fetch("toy", tmp_path)
    assert server.log == ["one.zip", "two.tar.gz", "two.tar.gz"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("two.tar.gz", tarred("Toy/bad.wav"), "wrong checksum"),
        ("one.zip", b"<html>Sign in</html>", "cannot be unpacked"),
        ("one.zip", zipped({"Toy/../../bad.wav": ""}), "outside its folder"),
        ("one.zip", zipped({"Toy\\..\\..\\bad.wav": ""}), "outside its folder"),
    ],
    ids=["checksum", "not an archive", "escape", "escape on Windows"],
)
def test_a_bad_archive_is_thrown_away(server, tmp_path, name, content, cause):
    good, server.archives[name] = server.archives[name], content
    with pytest.raises(DataError, match=cause):
        fetch("toy", tmp_path / "data")
    assert not list(tmp_path.rglob("bad.wav"))
    server.archives[name] = good
    assert len(read_dataset(fetch("toy", tmp_path / "data")).clips) == 2


def test_a_set_that_has_lost_clips(server, tmp_path):
    server.archives["one.zip"] = zipped({"Toy/labels.csv": "path,label\naudio/b.wav,cat\n"})
    with pytest.raises(DataError, match="holds 1 of the 2 clips of Toy"):
        fetch("toy", tmp_path)


def test_wrong_name_place_or_address(server, tmp_path):
    with pytest.raises(SettingsError, match="Choose from: toy"):
        fetch("tyo", tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(OutputError, match="cannot be written"):
        fetch("toy", tmp_path / "file")
    server.archives.clear()
    with pytest.raises(DataError, match="404"):
        fetch("toy", tmp_path)


def test_only_the_esc_snapshots_lack_checksums():
    unchecked = [
        name
        for name, source in catalogue().items()
        if not all(re.fullmatch("md5:[0-9a-f]{32}", each) for each in source.archives.values())
    ]
    assert unchecked == ["esc10", "esc50"]
