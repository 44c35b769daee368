"""How often an enrolment mixes two people or refuses one, and `compare` on simulated ID cards.

python bench/identity_mixing.py ../shared/data [--experts bundled]
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import skimage.data

import avbio
from avbio.core.parallel.threads import ordered_map
from avbio.media import SAMPLE_RATE, Reader
from avbio.simulation import acoustics

FACELESS = "brick cat clock coffee coins grass gravel horse moon page rocket text hubble_deep_field"


def files_of(folder):
    return [sorted(person.iterdir()) for person in sorted(folder.iterdir())]


def png(image):
    return cv2.imencode(".png", image, [cv2.IMWRITE_PNG_COMPRESSION, 0])[1].tobytes()


def portrait(path):
    return cv2.imread(str(path))[35:215, 35:215]


def frame(path, number):
    with Reader(path, threads=1) as reader:
        picture = next(each for at, each in enumerate(reader.pictures()) if at == number)
        return png(picture.colour()[..., ::-1])


def samples(path):
    with Reader(path, threads=1) as reader:
        return acoustics.unit(reader.sound().samples)


def call(first, second, turns, telephone):
    """Two people who speak in turn."""
    sides = (np.array_split(np.concatenate([*map(samples, s)]), turns) for s in (first, second))
    sound = np.concatenate([turn for pair in zip(*sides, strict=True) for turn in pair])
    sound = acoustics.by_telephone(sound, np.random.default_rng(0)) if telephone else sound
    return [avbio.Recording(samples=sound / np.abs(sound).max(), sample_rate=SAMPLE_RATE)]


def enrolments(data):
    selfies = sorted(data.glob("talking/webcam/*"))[3:23]
    press, ring = files_of(data / "occasions/faces/test"), np.roll(np.arange(20), 1)
    talks, readers = files_of(data / "occasions/voices/test"), files_of(data / "voices/test")
    looks = files_of(data / "occasions/voices/test-faces")
    return {
        "A selfie and a stranger's photo": [
            lambda n=n: [
                selfies[n],
                frame(selfies[ring[n]], 0) if n % 2 else png(portrait(press[n][0])),
            ]
            for n in range(20)
        ],
        "A call of two people, in one to three turns each": [
            lambda n=n: call(talks[n][:1], talks[n + 1][:1], 1 + n % 3, n % 2) for n in range(50)
        ],
        "The same, of two people from one corpus": [
            lambda n=n: call(readers[n][:2], readers[n + 1][:2], 1 + n % 3, n % 2)
            for n in range(30)
        ],
        "A photo with no face": [
            *(lambda p=p: [p] for p in data.parent.glob("cases/faceless/*")),
            *(
                lambda n=n: [png(np.flip(skimage.img_as_ubyte(getattr(skimage.data, n)()), -1))]
                for n in FACELESS.split()
            ),
        ],
        "Honest: a selfie and a photo from it": [
            lambda path=path: [path, frame(path, 200)] for path in selfies
        ],
        "Honest: two press photos": [
            lambda own=own: [png(portrait(path)) for path in own] for own in press
        ],
        "Honest: two to four interviews, with a face from each": [
            lambda a=a, b=b: [*a, *b] for a, b in zip(talks, looks, strict=True)
        ],
        "Honest: four utterances in one file": [
            lambda n=n: call(readers[n][:2], readers[n][2:4], 1, n % 2) for n in range(32)
        ],
    }


def card(face, second=None):
    """At 200 dots an inch, with lines of text, and perhaps a pale second portrait."""
    image = np.full((425, 674, 3), (225, 232, 238), np.uint8)
    image[100:380, 30:250] = cv2.resize(face[:, 20:160], (220, 280))
    for line in range(5):
        cv2.putText(image, "SURNAME 0123456", (270, 70 + 36 * line), 0, 0.8, (40, 40, 40), 2)
    if second is not None:
        pale = cv2.cvtColor(cv2.resize(second[:, 20:160], (143, 182)), cv2.COLOR_BGR2GRAY)
        image[230:412, 500:643] = 140 + 0.4 * pale[..., None]
    return image


def on_a4(image):
    page = np.full((2339, 1654, 3), 250, np.uint8)
    page[150:, 200:][: image.shape[0], : image.shape[1]] = image
    return page


CARDS = {
    "A card": lambda own, other: card(own),
    "On an A4 scan": lambda own, other: on_a4(card(own)),
    "Sideways": lambda own, other: np.rot90(card(own), 1 + 2 * (own.sum() % 2)),
    "With a pale second portrait": lambda own, other: card(own, own),
    "All three": lambda own, other: on_a4(np.rot90(card(own, own))),
    "With a stranger's pale portrait": card,
}


def enrols(make, experts):
    try:
        avbio.Gallery(experts=experts, threads=1).enroll("someone", make())
    except avbio.EnrolmentError:
        return False
    return True


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--experts", default="pretrained")
    options = parser.parse_args()
    print("| Files | Enrolled |\n|---|---|")
    for name, trials in enrolments(options.data).items():
        done = list(ordered_map(lambda make: enrols(make, options.experts), trials, None))
        print(f"| {name} | {sum(done)} of {len(done)} |", flush=True)
    people = [[*map(portrait, own)] for own in files_of(options.data / "occasions/faces/test")[:51]]
    print(
        "\n| Of 50 | The owner matches | A stranger matches | `several_faces` |\n|---|---|---|---|"
    )
    for name, make in CARDS.items():

        def results(n, make=make):
            document = png(make(people[n][0], people[n + 1][0]))
            selfies = people[n][1], people[(n + 2) % 51][1]
            return [avbio.compare(png(s), document, experts=options.experts) for s in selfies]

        own, other = zip(*ordered_map(results, range(50), None), strict=True)
        several = sum(result.reason == "several_faces" for result in own)
        print(
            f"| {name} | {sum(map(bool, own))} | {sum(map(bool, other))} | {several} |", flush=True
        )
