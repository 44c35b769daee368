"""A stored file reads no other file, and costs no more than its size."""

import io
import tracemalloc
import zipfile

import numpy as np
import pytest
from clips import DATA

import avbio
from avbio.weights.network import Network


@pytest.mark.parametrize("place", ["initializer", "constant"])
def test_a_graph_with_external_data_is_refused(tmp_path, monkeypatch, place):
    onnx = pytest.importorskip("onnx", reason='needs the "train" extra')
    monkeypatch.chdir(tmp_path)
    np.ones(4, "f4").tofile("secret")
    secret = onnx.numpy_helper.from_array(np.zeros(4, "f4"), "w")
    onnx.external_data_helper.set_external_data(secret, "secret")
    secret.ClearField("raw_data")
    nodes = [onnx.helper.make_node("Constant", [], ["w"], value=secret)] * (place == "constant")
    nodes.append(onnx.helper.make_node("Add", ["x", "w"], ["y"]))
    x, y = (onnx.helper.make_tensor_value_info(name, 1, [1, 4]) for name in "xy")
    graph = onnx.helper.make_graph(nodes, "g", [x], [y], [secret] * (place == "initializer"))
    opsets = [onnx.helper.make_opsetid("", 13)]
    data = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
    with np.load(DATA / "voice-bundled.npz") as arrays:
        np.savez("expert.npz", **{**arrays, "embedder/network": np.frombuffer(data, "u1")})
    for load in (lambda: Network(data), lambda: avbio.Expert.load("expert.npz")):
        with pytest.raises(avbio.StoredFileError, match="another file"):
            load()


def test_a_small_file_that_unpacks_to_a_huge_one_is_refused_unread(tmp_path):
    array = io.BytesIO()
    np.save(array, np.zeros(50_000_000, "u1"))
    with zipfile.ZipFile(tmp_path / "model", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("weights.npy", array.getvalue())
    avbio.load_model()
    tracemalloc.start()
    try:
        with pytest.raises(avbio.StoredFileError, match="unpacks to 50 MB"):
            avbio.load_model(tmp_path / "model")
        assert tracemalloc.get_traced_memory()[1] < 2e6
    finally:
        tracemalloc.stop()


def test_a_model_that_a_user_compressed_still_opens(tmp_path):
    with np.load(DATA / "liveness-default.npz") as arrays:
        np.savez_compressed(tmp_path / "model.npz", **arrays)
    assert avbio.load_model(tmp_path / "model.npz").name == avbio.load_model().name
