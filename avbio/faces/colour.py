"""A few views of each face in colour, at the picture's own resolution."""

from dataclasses import dataclass

import numpy as np

from avbio.core.arrays import Image
from avbio.core.opencv import cv2
from avbio.faces.pose import Pose
from avbio.media import Picture

_REACH = 1.0  # face widths each way from its centre
# These two bound a recording's memory, at about 100 MB.
_MOST_FACE_PIXELS, MOST_CROPS = 512, 32


@dataclass(frozen=True, eq=False)
class ColourCrop:
    seconds: float
    rgb: Image
    pose: Pose  # of the face, in the crop's own pixels

    @classmethod
    def of(cls, picture: Picture, pose: Pose) -> "ColourCrop":
        reach, (height, width) = _REACH * pose.width, picture.grey.shape
        left, top = (
            int(np.clip(middle - reach, 0, size - 1))
            for middle, size in ((pose.centre.real, width), (pose.centre.imag, height))
        )
        right, bottom = int(pose.centre.real + reach), int(pose.centre.imag + reach)
        rgb = picture.colour()[top : max(bottom, top + 1), left : max(right, left + 1)].copy()
        scale = min(_MOST_FACE_PIXELS / pose.width, 1)
        if scale < 1:
            size = [max(round(side * scale), 1) for side in rgb.shape[1::-1]]
            rgb = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
        centre = (pose.centre - complex(left, top)) * scale
        return cls(picture.seconds, rgb, Pose(centre, pose.axis * scale))
