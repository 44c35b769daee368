"""Find, follow and crop faces."""

from avbio.faces.tracking import track_faces
from avbio.faces.tracks import FaceTrack

__all__ = ["FaceTrack", "track_faces"]
