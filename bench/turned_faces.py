"""How often each tracker finds a real face, by how far it is turned.

    python bench/turned_faces.py ../shared/data/occasions

The turn is model-labelled, from where YuNet puts the nose between the eyes. Each photo is held for
under a second.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from avbio.faces import Tracker
from avbio.faces.search import subjects
from avbio.media import Picture

NOSE_LENGTH = 0.55  # how far its tip stands out, in distances between the eyes
EDGES = (20, 30, 40, 50, 90)


def is_found(grey, face, thorough):
    tracker = Tracker(thorough=thorough)
    for index in range(5):
        tracker.add(Picture(index / 7, grey))
    poses = (track.portraits[0].pose for track in tracker.tracks())
    return any(abs(pose.centre - face.centre) < 0.35 * face.width for pose in poses)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("occasions", type=Path)
    folder, found = parser.parse_args().occasions, defaultdict(list)
    for path in [*folder.glob("faces/test/*/*"), *folder.glob("voices/test-faces/*/*")]:
        rgb = cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB)
        for face in subjects(rgb)[:1]:
            left, right, nose = face.landmarks[:3]
            degrees = np.degrees(
                np.arctan(abs(((nose - left) / (right - left)).real - 0.5) / NOSE_LENGTH)
            )
            grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
            found[np.searchsorted(EDGES, degrees)].append([is_found(grey, face, e) for e in (0, 1)])
    print("| Turned by up to | Faces | The cascade alone | With the locator |\n|---|---|---|---|")
    for place, rows in sorted(found.items()):
        print(
            f"| {EDGES[place]} degrees | {len(rows)} |", " | ".join(map(str, np.sum(rows, 0))), "|"
        )
