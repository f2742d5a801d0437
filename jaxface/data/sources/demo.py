"""The source `"demo"`: synthetic faces, drawn from a seed, with the columns of the CMU Face Images."""

import itertools
from typing import NamedTuple

import numpy as np

from jaxface.data.faces import Faces, Origin
from jaxface.data.sources.portraits import Expression, Pose, draw_portrait, random_person
from jaxface.data.storage.cache import cached

PEOPLE = 15
POSES = {"left": Pose(yaw=-0.6), "right": Pose(yaw=0.6), "straight": Pose(), "up": Pose(pitch=0.4)}
EXPRESSIONS = {
    "angry": Expression(smile=-0.2, gape=0.25, brow=-1.0),
    "happy": Expression(smile=1.0, gape=0.7, brow=0.1),
    "neutral": Expression(),
    "sad": Expression(smile=-0.9, brow=0.9),
}
EYES = ("open", "sunglasses")
_SUBJECTS = [f"p{number:02}" for number in range(1, PEOPLE + 1)]


class _Shot(NamedTuple):
    """One row of the table."""

    subject: str
    pose: str
    expression: str
    eyes: str


def draw_faces(seed: int) -> Faces:
    """15 people in every pose and expression, with and without sunglasses."""
    shots = [_Shot(*values) for values in itertools.product(_SUBJECTS, POSES, EXPRESSIONS, EYES)]
    pixels = cached(("demo", seed), lambda: {"pixels": _draw_all(shots, seed)})["pixels"]

    columns = {"path": ["_".join(shot) for shot in shots]}
    for position, name in enumerate(_Shot._fields):
        columns[name] = [shot[position] for shot in shots]
    origins = dict.fromkeys(_Shot._fields, Origin("how the demo was drawn"))
    return Faces.from_columns(columns, pixels, "demo", origins=origins)


def _draw_all(shots: list[_Shot], seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    people = {subject: random_person(rng) for subject in _SUBJECTS}
    portraits = []
    for shot in shots:
        has_sunglasses = shot.eyes == "sunglasses"
        portrait = draw_portrait(
            people[shot.subject], POSES[shot.pose], EXPRESSIONS[shot.expression], has_sunglasses, rng
        )
        portraits.append(portrait)
    return np.stack(portraits)
