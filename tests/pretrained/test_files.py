"""Downloads, from a small stand-in for the hub."""

import functools
import hashlib
import http.server
import threading
import types

import pytest
from huggingface_hub import constants, file_download

from jaxnet import pretrained
from jaxnet.errors import FileError, JaxnetWarning
from jaxnet.pretrained.files import REVISIONS
from tests.support import published

NAME = "timm/resnet18.a1_in1k"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    folder = published.write(tmp_path / "served", published.recorded("small")["resnet18"])
    hub = types.SimpleNamespace(cuts=False, revisions={REVISIONS[NAME]}, asked=[])

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            *_, revision, name = self.path.split("/")
            hub.asked.append(revision)
            is_there = revision in hub.revisions and NAME in self.path
            content = (folder / name).read_bytes() * is_there
            self.send_response(200 if is_there else 404)
            if not is_there:
                self.send_header("X-Error-Code", "RevisionNotFound")
            self.send_header("X-Repo-Commit", REVISIONS[NAME])
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            content = self.do_HEAD()
            self.wfile.write(content[: 1000 if hub.cuts else None])

        def log_message(self, *_):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(
        "huggingface_hub.hf_hub_download",
        functools.partial(file_download.hf_hub_download, endpoint=address, token=False),
    )
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)  # As for some mirrors.
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # Between the client's tries.
    yield hub
    server.shutdown()
    server.server_close()


def test_a_cut_download_says_what_to_do_and_leaves_nothing_broken(hub):
    hub.cuts = True
    with pytest.raises(FileError, match="cannot fetch model.safetensors.*try again.*hf download"):
        pretrained.load(NAME)
    hub.cuts = False
    assert pretrained.load(NAME).net.out_shape == (5,)
    assert set(hub.asked) == {REVISIONS[NAME]}
    hub.asked.clear()
    pretrained.load(NAME)
    assert hub.asked == []


def test_a_hub_without_the_tested_revision_gives_its_latest_with_a_warning(hub):
    hub.revisions = {"main"}
    with pytest.warns(JaxnetWarning, match="lacks the tested revision"):
        assert pretrained.load(NAME).net.out_shape == (5,)


def test_names_that_do_not_exist_are_errors(hub):
    with pytest.raises(FileError, match="cannot fetch config.json of timm/other"):
        pretrained.load("timm/other")
    with pytest.raises(FileError, match=f"neither a folder nor.*{NAME}"):
        pretrained.load("resnet18")
