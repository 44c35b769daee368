"""What scikit-learn asks of a model, without needing scikit-learn."""

import inspect
from typing import Any, TypeVar

from avbio.core.errors import InputError

Model = TypeVar("Model", bound="Estimator")


class Estimator:
    """Each argument of its constructor is an attribute, or else an entry of `_as_given`."""

    _as_given: dict[str, Any]  # those that shape the parameters

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments."""
        names = inspect.signature(type(self)).parameters
        return {name: getattr(self, name) for name in names} | self._as_given

    def set_params(self: Model, **changes: Any) -> Model:
        """A fitted model stays fitted, unless its size is changed."""
        if unknown := set(changes) - set(settings := self.get_params()):
            raise InputError(f"{min(unknown)!r} is not one of {', '.join(settings)}")
        fresh = type(self)(**settings | changes)
        is_alike = all(getattr(fresh, name) == getattr(self, name) for name in self._as_given)
        names = [*settings, "_as_given"] if is_alike else vars(fresh)
        vars(self).update({name: getattr(fresh, name) for name in names})
        return self

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({settings})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags  # only scikit-learn calls this

        return Tags("density_estimator", TargetTags(required=False))
