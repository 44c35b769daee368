"""Every error that avbio raises on purpose. Each also inherits the matching built-in."""


class AvbioError(Exception):
    """Base of all avbio errors."""


class InputError(AvbioError, ValueError):
    """An argument has the wrong shape, type or range."""


class MediaError(AvbioError, ValueError):
    """A recording cannot be read, or lacks a track that the job needs."""


class FileAccessError(AvbioError, OSError):
    """A file cannot be opened or written."""


class MissingFileError(FileAccessError, FileNotFoundError):
    """A path names no file."""


class LimitError(AvbioError, ValueError):
    """The input is past one of the stated limits."""


class DeadlineError(AvbioError, TimeoutError):
    """A call ran past its `timeout`."""


class StoredFileError(AvbioError, ValueError):
    """A model or gallery file is damaged, foreign, or from a newer release."""


class NotFittedError(AvbioError, RuntimeError):
    """A model was used before it had parameters."""


class WorkerError(AvbioError, RuntimeError):
    """A worker process died, or an executor or cluster cannot be used."""


class InstallationError(AvbioError, ImportError):
    """A part of avbio, or an optional dependency, is not installed."""


class _ReasonedError(AvbioError, ValueError):
    """Has a `reason` code beside its sentence."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


class UndecidedError(_ReasonedError):
    """A readable recording cannot be judged, so there is no score to return."""


class EnrolmentError(_ReasonedError):
    """A person cannot be enrolled from these files. The gallery is unchanged."""


class UnknownPersonError(AvbioError, LookupError):
    """Nobody of that name is enrolled."""


class ConvergenceWarning(UserWarning):
    """An iteration stopped without settling."""
