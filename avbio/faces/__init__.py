"""Find, follow and crop faces."""

from avbio.faces.tracking import Tracker, track_faces
from avbio.faces.tracks import FaceTrack

__all__ = ["FaceTrack", "Tracker", "track_faces"]
