import hashlib
import http.server
import shutil
import threading
from pathlib import Path

import pytest
from support import write_images

import jaxface
from jaxface import InputError
from jaxface.data.storage import download


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Serves a zip that holds faces.tar.gz, as UCI does, on the loopback address. It stands for the weights too."""
    write_images("faces", ["ann/ann_up_sad_open.pgm", "bob/bob_left_sad_open.pgm"])
    shutil.make_archive("uci/faces", "gztar", ".", "faces")
    content = Path(shutil.make_archive("cmu", "zip", "uci")).read_bytes()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.send_response(200)
            self.end_headers()
            self.wfile.write(content)

    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    server.requests = 0
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("JAXFACE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "URL", f"http://127.0.0.1:{server.server_port}/cmu.zip")
    monkeypatch.setattr(download, "SHA256", hashlib.sha256(content).hexdigest())
    monkeypatch.delenv("JAXFACE_MODELS", raising=False)
    monkeypatch.setattr(download, "YUNET_URL", f"http://127.0.0.1:{server.server_port}/yunet.onnx")
    monkeypatch.setattr(download, "YUNET_SHA256", download.SHA256)
    yield server
    server.shutdown()
    server.server_close()


def test_cmu_is_downloaded_once_with_a_progress_bar(server, monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert [len(jaxface.load("cmu")) for _ in range(2)] == [2, 2]
    assert server.requests == 1
    assert "Downloading" in capsys.readouterr().err


def test_weights_that_the_folder_lacks_are_downloaded_once_with_a_progress_bar(server, monkeypatch, capsys):
    monkeypatch.setenv("JAXFACE_MODELS", "faces")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    for _ in range(2):
        assert download.fetch_yunet().read_bytes() == Path("cmu.zip").read_bytes()
    assert server.requests == 1
    assert "Downloading the YuNet" in capsys.readouterr().err


def test_weights_in_the_folder_are_checked_and_not_downloaded(server, monkeypatch):
    monkeypatch.setenv("JAXFACE_MODELS", "uci")
    weights = Path(shutil.copy("cmu.zip", f"uci/{download.YUNET_NAME}"))
    assert download.fetch_yunet() == weights
    weights.write_bytes(b"cut short")
    with pytest.raises(InputError, match="wrong checksum"):
        download.fetch_yunet()
    assert server.requests == 0


def test_a_wrong_checksum_keeps_nothing(server, monkeypatch):
    monkeypatch.setattr(download, "SHA256", "0" * 64)
    with pytest.raises(InputError, match="checksum"):
        jaxface.load("cmu")
    assert not list(Path("cache/downloads").iterdir())


def test_offline_says_what_to_do(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match=r"--data FILE.*--data demo"):
        jaxface.load("cmu")
    with pytest.raises(InputError, match=r'JAXFACE_MODELS.*image\.detector = "cascade"'):
        download.fetch_yunet()
