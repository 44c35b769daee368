"""OpenCV, or an error that says how to repair it: all its wheels install over one another."""

from avbio.core.errors import InstallationError

REMEDY = (
    "Run: pip uninstall opencv-python opencv-python-headless opencv-contrib-python "
    "opencv-contrib-python-headless && pip install opencv-contrib-python-headless"
)

try:
    import cv2
    from cv2 import resize  # noqa: F401  (removing one of two wheels leaves an empty package)
except ImportError as error:
    raise InstallationError(f"OpenCV cannot be loaded ({error}). {REMEDY}") from error

__all__ = ["REMEDY", "cv2"]
