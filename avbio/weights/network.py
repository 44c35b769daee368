"""A small ONNX network with one input and one output, run on the caller's thread."""

from typing import Any

import numpy as np

from avbio.core.arrays import Floats, Integers
from avbio.core.deadlines import check_deadline
from avbio.core.errors import StoredFileError


class Network:
    def __init__(self, graph: bytes) -> None:
        import onnxruntime

        self.graph, options = graph, onnxruntime.SessionOptions()
        # With no pool of its own, a session is safe across fork.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors have no other common base
            raise StoredFileError("a network in the model is damaged") from error

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.graph,)

    def __call__(self, inputs: Floats) -> Floats:
        """One float32 example, without the batch axis."""
        check_deadline()
        outputs: Floats = self._session.run(None, {"input": inputs[None]})[0][0]
        return outputs

    def to_array(self) -> Integers:
        return np.frombuffer(self.graph, np.uint8)
