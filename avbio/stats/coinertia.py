"""Co-inertia analysis: the axes along which two streams covary most."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from avbio.core.arrays import Floats, finite_array, parameter_array, positive_integer
from avbio.core.errors import InputError, NotFittedError
from avbio.weights.storage import Arrays, Storable


class CoInertia(Storable):
    """Projects two streams onto `n_components` pairs of orthonormal axes, largest covariance
    first."""

    KIND = "co-inertia"

    def __init__(self, n_components: int = 8) -> None:
        self.n_components = positive_integer(n_components, "n_components")
        self.means: list[Floats] = []  # (D,) for each stream
        self.axes: list[Floats] = []  # (D, n_components) for each stream
        self.covariances: Floats = np.empty(0)

    def fit(self, first: ArrayLike, second: ArrayLike) -> "CoInertia":
        """From two (frames, D) arrays whose rows belong together."""
        x = finite_array(first, "first", (None, None))
        y = finite_array(second, "second", (len(x), None))
        if self.n_components > min(x.shape[1], y.shape[1]):
            raise InputError(f"n_components={self.n_components} exceeds a stream's dimensions")
        means = [stream.mean(axis=0, dtype=np.float64) for stream in (x, y)]
        # einsum, unlike BLAS, sums in one order at any thread count.
        covariance = np.einsum("ti,tj->ij", x - means[0], y - means[1]) / len(x)
        left, values, right = np.linalg.svd(covariance, full_matrices=False)
        keep = np.arange(self.n_components)
        signs = np.sign(
            left[np.abs(left).argmax(axis=0)[keep], keep]
        )  # an SVD's signs are arbitrary
        self.means, self.covariances = means, values[keep]
        self.axes = [left[:, keep] * signs, right[keep].T * signs]
        return self

    def _require_fitted(self) -> None:
        if not self.axes:
            raise NotFittedError("this co-inertia analysis has no axes: use fit or load")

    def transform(self, first: ArrayLike, second: ArrayLike) -> list[Floats]:
        """Both streams as (frames, n_components)."""
        self._require_fitted()
        named = zip((first, second), ("first", "second"), self.means, self.axes, strict=True)
        return [
            np.einsum("ti,ij->tj", finite_array(stream, name, (None, len(mean))) - mean, axes)
            for stream, name, mean, axes in named
        ]

    def to_arrays(self) -> dict[str, Any]:
        self._require_fitted()
        means = {f"means/{i}": mean for i, mean in enumerate(self.means)}
        axes = {f"axes/{i}": axes for i, axes in enumerate(self.axes)}
        return {"covariances": self.covariances, **means, **axes}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "CoInertia":
        covariances = parameter_array(arrays["covariances"], "covariances", (None,))
        model = cls(len(covariances))
        model.covariances = covariances
        for i in range(2):
            model.means.append(parameter_array(arrays[f"means/{i}"], "means", (None,)))
            shape = len(model.means[i]), len(covariances)
            model.axes.append(parameter_array(arrays[f"axes/{i}"], "axes", shape))
        return model
