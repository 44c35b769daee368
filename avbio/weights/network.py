"""An ONNX network with one input, run on the caller's thread."""

import os
from functools import cache
from typing import Any

import numpy as np

from avbio.core.arrays import Floats, Integers
from avbio.core.deadlines import check_deadline
from avbio.core.errors import StoredFileError
from avbio.core.forks import no_fork

# A tensor that lies in another file gives that file's name under this key. Protobuf stores text as
# it is, so a graph without these bytes has no such tensor, however deep it is nested.
_EXTERNAL_DATA_KEY = b"location"


@cache
def _runtime() -> Any:
    """ONNX Runtime, with its telemetry off. Only the variable stops the uploader from starting.
    The call stops events about avbio's networks if the host has started it already."""
    os.putenv("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


class Network:
    def __init__(self, graph: bytes, is_trusted: bool = False) -> None:
        """`is_trusted` is for a file that is known by its digest."""
        if not is_trusted and _EXTERNAL_DATA_KEY in graph:
            raise StoredFileError("a network in the model keeps its data in another file")
        with no_fork():
            self.graph, options = graph, _runtime().SessionOptions()
            # With no pool of its own, a session is safe across fork.
            options.intra_op_num_threads = options.inter_op_num_threads = 1
            options.log_severity_level = 4
            options.add_session_config_entry("session.load_model_format", "ONNX")
            try:
                self._session = _runtime().InferenceSession(
                    graph,
                    options,
                    ["CPUExecutionProvider"],
                    read_config_from_model=False,
                    enable_fallback=False,  # which would print
                )
                (self._input,) = (each.name for each in self._session.get_inputs())
            except Exception as error:  # onnxruntime's errors have no other common base
                raise StoredFileError("a network in the model is damaged") from error

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.graph,)

    def __call__(self, inputs: Floats) -> Floats:
        """The first output for one float32 example, without the batch axis."""
        return self.outputs(inputs)[0]

    def outputs(self, inputs: Floats) -> list[Floats]:
        check_deadline()
        with no_fork():
            try:
                return [each[0] for each in self._session.run(None, {self._input: inputs[None]})]
            except Exception as error:
                raise StoredFileError(f"a network in the model cannot be run: {error}") from error

    def to_array(self) -> Integers:
        return np.frombuffer(self.graph, np.uint8)
