import functools
import hashlib
import os
import socket
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pytest

import exprclass as ec
from exprclass.datasets import _download
from exprclass.datasets._sources import SOURCES, Source

NAME = "ramaswamy-2001_database.txt"
TABLE = b"GENES\tBR\tBR\tCNS\ng1\t10\t20\t30\n"


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A loopback server in place of every address, and an empty cache."""
    served, cache, requests, faults = tmp_path / "served", tmp_path / "my cache", [], []
    served.mkdir()
    (served / NAME).write_bytes(TABLE)

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

        def do_GET(self):
            fault = faults.pop(0) if faults else None
            if fault == "silence":
                self.rfile.read(1)
            elif fault:
                self.send_error(fault)
            else:
                super().do_GET()

    def point_at(port):
        source = Source(f"http://127.0.0.1:{port}/", hashlib.sha256(TABLE).hexdigest())
        monkeypatch.setattr(_download, "SOURCES", dict.fromkeys(SOURCES, source))
        return source.folder

    monkeypatch.setenv("EXPRCLASS_DATA", str(cache))
    monkeypatch.setattr(_download, "_PAUSES", (0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=served)) as server:
        point_at(server.server_port)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield SimpleNamespace(served=served, cache=cache, requests=requests, faults=faults, point_at=point_at)
        server.shutdown()


def test_a_study_is_downloaded_once_with_a_progress_bar(site, capsys):
    assert ec.datasets.ramaswamy().obs["tumor_type"].tolist() == ["breast", "breast", "CNS"]
    assert "100%" in capsys.readouterr().err
    ec.datasets.ramaswamy()
    assert site.requests == [f"/{NAME}"]


def test_a_damaged_file_is_downloaded_again(site):
    site.cache.mkdir()
    (site.cache / NAME).write_bytes(TABLE[:-3])
    assert ec.datasets.ramaswamy().X.ravel().tolist() == [10, 20, 30]


def test_a_download_with_the_wrong_checksum_is_not_kept(site):
    (site.served / NAME).write_bytes(b"<html>Please sign in</html>")
    with pytest.raises(OSError, match="SHA256"):
        ec.datasets.ramaswamy()
    assert not list(site.cache.iterdir())


def test_a_download_gets_the_permissions_of_any_new_file(site):
    ec.datasets.ramaswamy()
    assert (site.cache / NAME).stat().st_mode == (site.served / NAME).stat().st_mode


def test_a_silent_or_busy_server_is_tried_again(site, monkeypatch):
    monkeypatch.setattr(_download, "_TIMEOUT", 0.5)
    site.faults += ["silence", 503]
    assert ec.datasets.ramaswamy().shape == (3, 1)
    assert (site.faults, len(site.requests)) == ([], 2)


@pytest.mark.parametrize(("status", "n_tries"), [(503, 3), (404, 1)])
def test_trying_ends(site, status, n_tries):
    site.faults += [status] * 5
    with pytest.raises(OSError, match=f"Cause: {status}"):
        ec.datasets.ramaswamy()
    assert len(site.requests) == n_tries


def test_a_filled_cache_is_only_read(site):
    site.cache.mkdir()
    (site.cache / NAME).write_bytes(TABLE)
    site.cache.chmod(0o555)
    touched = site.cache.stat().st_mtime_ns
    assert ec.datasets.ramaswamy().shape == (3, 1)
    assert (site.requests, site.cache.stat().st_mtime_ns) == ([], touched)


def test_offline_the_error_says_which_files_to_put_where(site):
    site.cache.mkdir()
    (site.cache / "nki.RData").write_bytes(b"cut short")
    (site.cache / "nkis.rda").write_bytes(TABLE)
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        folder = site.point_at(not_listening.getsockname()[1])
        with pytest.raises(OSError, match="EXPRCLASS_DATA") as caught:
            ec.datasets.vandevijver(expression=True)
    message = str(caught.value)
    assert f"{folder}nejm_table1.zip\n    as {site.cache / 'nejm_table1.zip'}\n" in message
    assert "nki.RData (the file now there has the wrong checksum)" in message
    assert "nkis.rda" not in message
    assert (site.cache / "nki.RData").read_bytes() == b"cut short"


def test_several_folders_are_searched_in_turn_and_downloads_go_into_the_first(site, monkeypatch):
    monkeypatch.setenv("EXPRCLASS_DATA", os.pathsep.join([str(site.cache), "", str(site.served)]))
    assert (_download.fetch(NAME), site.requests) == ([site.served / NAME], [])
    assert not site.cache.exists()
    monkeypatch.setenv("EXPRCLASS_DATA", os.pathsep.join([str(site.cache), str(site.cache / "other")]))
    assert (_download.fetch(NAME), site.requests) == ([site.cache / NAME], [f"/{NAME}"])
