"""Fetching, against a mock hub on loopback that serves a tiny network."""

import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import onnx
import pytest
from huggingface_hub import constants

import avbio
from avbio.weights import catalogue, pretrained
from avbio.weights.network import Network
from avbio.weights.pretrained import Published, known_answer


def graph(operator):
    x, y = (onnx.helper.make_tensor_value_info(name, 1, [1, 16]) for name in "xy")
    body = onnx.helper.make_graph([onnx.helper.make_node(operator, ["x"], ["y"])], "g", [x], [y])
    opsets = [onnx.helper.make_opsetid("", 13)]
    return onnx.helper.make_model(body, opset_imports=opsets, ir_version=8).SerializeToString()


RIGHT, WRONG, REVISION = graph("Sin"), graph("Cos"), "a" * 40
DIGEST = hashlib.sha256(RIGHT).hexdigest()
TINY = Published("some/one", REVISION, "tiny.onnx", DIGEST, (16,), (-3, 3), (), lambda _: None)
TINY = replace(TINY, answer=tuple(known_answer(Network(RIGHT), TINY)))


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self)
        self.send_response(200 if self.path.endswith(f"/resolve/{REVISION}/tiny.onnx") else 404)
        self.send_header("X-Repo-Commit", REVISION)
        self.send_header("ETag", f'"{DIGEST}"')
        self.send_header("Content-Length", str(len(self.server.data)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.data[: self.server.cut])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.data, server.cut, server.requests = RIGHT, None, []
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr("time.sleep", lambda seconds: None)  # between the client's retries
        monkeypatch.setattr(pretrained, "_loaded_from", lambda folder: {})
        monkeypatch.setattr(catalogue, "CATALOGUE", [TINY])
        monkeypatch.delenv("AVBIO_MODELS", raising=False)
        monkeypatch.setenv("HF_TOKEN", "secret")
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def test_a_network_is_fetched_once_with_progress_and_no_token(hub, capfd):
    steps = []
    pretrained.pretrained(TINY, lambda *step: steps.append(step))
    assert steps[-1] == ("Downloading tiny.onnx", len(RIGHT), len(RIGHT))
    count = len(hub.requests)
    assert pretrained.pretrained(TINY).graph == RIGHT
    assert len(hub.requests) == count
    assert not any("secret" in str(each.headers) for each in hub.requests)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("data", "cut"), [(RIGHT, 40), (WRONG, None)], ids=["cut", "wrong"])
def test_a_bad_download_is_never_used_and_the_next_try_mends_it(hub, data, cut):
    hub.data, hub.cut = data, cut
    with pytest.raises(avbio.InstallationError, match=r"models download.*AVBIO_MODELS.*bundled"):
        pretrained.pretrained(TINY)
    hub.data, hub.cut = RIGHT, None
    assert pretrained.pretrained(TINY).graph == RIGHT


def test_the_command_fills_a_folder_that_then_needs_no_hub(hub, cli, tmp_path, monkeypatch):
    ran = cli("models", "download", tmp_path / "models")
    assert (ran.code, "Downloading" in ran.err) == (0, True)
    monkeypatch.setenv("AVBIO_MODELS", str(tmp_path / "models"))
    hub.requests.clear()
    assert pretrained.pretrained(TINY).graph == RIGHT
    for data, message in ((WRONG, "known answer"), (RIGHT[:30], "cannot be used")):
        (tmp_path / "models/tiny.onnx").write_bytes(data)
        with pytest.raises(avbio.InstallationError, match=message):
            pretrained.pretrained(TINY)
    assert not hub.requests


def test_without_its_networks_no_gallery_is_made_and_none_falls_back(hub, tmp_path, monkeypatch):
    monkeypatch.setattr("avbio.identity.expert.DEFAULT_EXPERTS", "pretrained")
    with pytest.raises(avbio.InstallationError, match="--experts bundled"):
        avbio.Gallery(tmp_path / "people.db")
    assert not (tmp_path / "people.db").exists()
    gallery = avbio.Gallery(tmp_path / "people.db", experts="bundled")
    before = (tmp_path / "people.db").read_bytes()
    with pytest.raises(avbio.InstallationError):
        gallery.upgrade()
    assert (tmp_path / "people.db").read_bytes() == before
