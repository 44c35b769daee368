"""The pretrained networks that the default experts use."""

import copy
from pathlib import Path
from typing import Any

import numpy as np

from avbio.core.files import StrPath, replacing
from avbio.core.progress import Progress, no_progress
from avbio.weights.pretrained import Published, checked_network, downloaded


def _unpack_weights(graph: Any) -> None:
    """They are stored in eight bits, with a scale for each block of a row. ONNX Runtime refuses a
    row that is a single block."""
    from onnx import numpy_helper

    stored = {each.name: each for each in graph.initializer}
    for node in [each for each in graph.node if each.op_type == "DequantizeLinear"]:
        values, scales, zeros = (numpy_helper.to_array(stored.pop(name)) for name in node.input)
        settings = {each.name: each.i for each in node.attribute}
        axis = settings.get("axis", 1)
        blocks = np.arange(values.shape[axis]) // settings["block_size"]
        weights = (values.astype(np.float32) - zeros.take(blocks, axis)) * scales.take(blocks, axis)
        stored[node.output[0]] = numpy_helper.from_array(weights, node.output[0])
        graph.node.remove(node)
    del graph.initializer[:]
    graph.initializer.extend(stored.values())


def _repair_yunet(graph: Any) -> None:
    """The file states 640 by 640 pixels, though nothing in it depends on that."""
    _unpack_weights(graph)
    *_, height, width = graph.input[0].type.tensor_type.shape.dim
    height.dim_param, width.dim_param = "height", "width"
    del graph.value_info[:]
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")


def _spell_out_prelus(graph: Any) -> None:
    """ONNX Runtime's PRelu takes twice as long as all the rest. It equals a x + (1 - a) relu(x),
    and those products, as convolutions of each channel by itself, run in its vector kernels."""
    from onnx import helper, numpy_helper

    stored, nodes = {each.name: each for each in graph.initializer}, []
    for node in graph.node:
        if node.op_type != "PRelu":
            nodes.append(node)
            continue
        (source, slopes), (target,) = node.input, node.output
        below = numpy_helper.to_array(stored[slopes]).reshape(-1, 1, 1, 1)
        nodes.append(helper.make_node("Relu", [source], [rectified := f"{target}/relu"]))
        for part, weights in ((rectified, 1 - below), (source, below)):
            graph.initializer.append(numpy_helper.from_array(weights, f"{part}/weights"))
            names = [part, f"{part}/weights"], [f"{part}/scaled"]
            nodes.append(helper.make_node("Conv", *names, group=len(below), kernel_shape=[1, 1]))
        nodes.append(helper.make_node("Add", [f"{rectified}/scaled", f"{source}/scaled"], [target]))
    copies = copy.deepcopy(nodes)
    del graph.node[:]
    graph.node.extend(copies)


def _repair_sface(graph: Any) -> None:
    """The file lists its weights as further inputs."""
    _unpack_weights(graph)
    del graph.input[1:]
    _spell_out_prelus(graph)


def _repair_camplus(graph: Any) -> None:
    """3D-Speaker's network ends in a batch normalisation. Some exports of its weights add a ReLU,
    which would lose half of each embedding."""
    if (last := graph.node[-1]).op_type == "Relu":
        last.op_type = "Identity"


YUNET = Published(
    "opencv/face_detection_yunet",
    "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310",
    "face_detection_yunet_2023mar_int8bq.onnx",
    "49f000ec501fef24739071fc7e68267d32209045b6822c0c72dce1da25726f10",
    (3, 32, 32),
    (0, 255),
    (0.513, -0.07, 0.69, 0.032, -0.404, -0.335, -0.418, -0.163),
    _repair_yunet,
)
SFACE = Published(
    "opencv/face_recognition_sface",
    "3d7082438a6e4551e840c9b2bb60b71e8da4b524",
    "face_recognition_sface_2021dec_int8bq.onnx",
    "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
    (3, 112, 112),
    (0, 255),
    (-0.664, 1.11, -0.658, -0.288, 0.711, -0.148, 0.591, -0.331),
    _repair_sface,
)
CAMPLUS = Published(
    "csukuangfj/speaker-embedding-models",
    "main",
    "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
    "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
    (200, 80),
    (-4, 4),
    (-0.611, 0.213, -0.343, -0.193, 0.818, -0.809, -0.131, -1.05),
    _repair_camplus,
)
CATALOGUE = YUNET, SFACE, CAMPLUS


def download_models(folder: StrPath | None = None, *, progress: Progress = no_progress) -> None:
    """Fetch the pretrained networks and check them, into Hugging Face's cache. With a `folder`,
    also copy them there, for AVBIO_MODELS to name on a machine that is offline."""
    for published in CATALOGUE:
        checked_network(data := downloaded(published, progress), published)
        if folder is not None:
            with replacing(Path(folder, published.file)) as scratch:
                scratch.parent.mkdir(parents=True, exist_ok=True)
                scratch.write_bytes(data)
