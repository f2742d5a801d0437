"""Synthetic faces, drawn from a seed: marks on an ellipsoid that turns with the head."""

import itertools
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from jaxface.data.faces import Faces, Origin
from jaxface.data.storage.cache import Arrays, cached

PEOPLE = 15
HEIGHT, WIDTH = 120, 128
# Yaw and pitch in radians.
POSES = {"left": (-0.6, 0.0), "right": (0.6, 0.0), "straight": (0.0, 0.0), "up": (0.0, 0.4)}
# How far the mouth's corners rise, the mouth opens, and the inner ends of the brows rise.
EXPRESSIONS = {"angry": (-0.2, 0.25, -1.0), "happy": (1.0, 0.7, 0.1), "neutral": (0, 0, 0), "sad": (-0.9, 0, 0.9)}
EYES = ("open", "sunglasses")
_ZOOM = 2


class Person(NamedTuple):
    """Each trait is drawn uniformly between the ends that `_TRAITS` gives."""

    x: float
    y: float
    width: float
    height: float
    skin: float
    hair: float
    hairline: float
    shirt: float
    wall: float
    light: float
    eye_gap: float
    mouth: float
    smile: float


_TRAITS = Person(*np.array([
    (57, 71), (50, 60), (25, 31), (33, 39), (125, 225), (15, 95), (-0.78, -0.55),
    (30, 200), (45, 110), (-0.3, 0.3), (0.36, 0.45), (0.28, 0.4), (-0.25, 0.25),
]))  # fmt: skip


def draw_faces(seed: int) -> Faces:
    """15 people in every pose and expression, with and without sunglasses."""
    shots = list(itertools.product(range(PEOPLE), POSES, EXPRESSIONS, EYES))

    def draw() -> Arrays:
        rng = np.random.default_rng(seed)
        people = [Person(*rng.uniform(*np.transpose(_TRAITS))) for _ in range(PEOPLE)]
        portraits = [_portrait(people[who], pose, expression, eyes, rng) for who, pose, expression, eyes in shots]
        return {"pixels": np.stack(portraits)}

    rows = [(f"p{person + 1:02}", *rest) for person, *rest in shots]
    columns = dict(zip(("subject", "pose", "expression", "eyes"), zip(*rows, strict=True), strict=True))
    paths = ["_".join(row) for row in rows]
    origins = dict.fromkeys(columns, Origin("how the demo was drawn"))
    return Faces.from_columns(
        {"path": paths, **columns}, cached(("demo", seed), draw)["pixels"], "demo", origins=origins
    )


class _Head:
    """Draws marks given as (across, down) on the face, each from −1 to 1."""

    def __init__(self, person: Person, pose: str, rng: np.random.Generator) -> None:
        self.image = Image.new("L", (WIDTH * _ZOOM, HEIGHT * _ZOOM), int(person.wall))
        self.pen = ImageDraw.Draw(self.image)
        self.centre = (np.array([person.x, person.y]) + rng.normal(0, 1.5, 2)) * _ZOOM
        self.radii = np.array([person.width, person.height]) * _ZOOM
        self.yaw, self.pitch = np.array(POSES[pose]) * rng.uniform(0.6, 1.2) + rng.normal(0, (0.09, 0.04))

    def project(self, x: np.ndarray, y: np.ndarray, lift: np.ndarray | float = 0.0) -> list[float]:
        z = np.sqrt(np.maximum(1 - x * x - y * y, 0)) + lift
        x, z = x * np.cos(self.yaw) + z * np.sin(self.yaw), z * np.cos(self.yaw) - x * np.sin(self.yaw)
        y = y * np.cos(self.pitch) - z * np.sin(self.pitch)
        return list((self.centre + self.radii * np.stack([x, y], axis=1)).ravel())

    def oval(self, x: float, y: float, across: float, down: float, tone: float, lift: float = 0.0) -> None:
        self.pen.polygon(self.project(x + across * _CIRCLE.real, y + down * _CIRCLE.imag, lift), int(tone))

    def flat_oval(self, x: float, y: float, across: float, down: float, tone: float) -> None:
        corners = self.centre + self.radii * [(x - across, y - down), (x + across, y + down)]
        self.pen.ellipse(list(corners.ravel()), int(tone))

    def stroke(self, x: np.ndarray, y: np.ndarray, tone: float, width: int, lift: np.ndarray | float = 0.0) -> None:
        self.pen.line(self.project(x, y, lift), int(tone), width, "curve")


_CIRCLE = np.exp(2j * np.pi * np.arange(16) / 16)
_SPAN = np.linspace(-1, 1, 9)


def _portrait(person: Person, pose: str, expression: str, eyes: str, rng: np.random.Generator) -> np.ndarray:
    head, skin = _Head(person, pose, rng), person.skin
    smile, gape, brow = np.array(EXPRESSIONS[expression]) * rng.uniform(0.4, 1.1)
    head.flat_oval(0, 2.1, 2.0, 1.0, person.shirt)
    head.flat_oval(0, 0.95, 0.48, 0.45, 0.7 * skin)
    head.flat_oval(-0.25 * head.yaw, -0.2 + 0.2 * head.pitch, 1.1, 0.95, person.hair)
    head.flat_oval(0.12 * head.yaw, 0, 0.97, 1, skin)
    corners = head.centre + head.radii * [(-1.03, -1.06), (1.03, 1)]
    fringe = np.degrees(np.arcsin(np.clip(-person.hairline + 0.6 * head.pitch, 0, 0.97)))
    head.pen.chord(list(corners.ravel()), 180 + fringe, 360 - fringe, int(person.hair))
    for side in (-1, 1):
        x = side * person.eye_gap
        head.oval(x, -0.17, 0.26, 0.13, 0.72 * skin)
        head.oval(x, -0.14, 0.16, 0.055, min(skin + 15, 255))
        head.oval(x, -0.14, 0.085, 0.07, 25)
        head.stroke(x + 0.2 * side * _SPAN, -0.35 + 0.03 * _SPAN**2 + 0.06 * brow * _SPAN, 0.6 * person.hair, 4)
        head.oval(0.1 * side, 0.25, 0.07, 0.035, 0.45 * skin, lift=0.08)
        if eyes == "sunglasses":
            head.oval(x, -0.13, 0.27, 0.14, 22, lift=0.05)
    if eyes == "sunglasses":
        head.stroke(0.9 * _SPAN, np.full(9, -0.2), 22, 3, lift=0.05)
    head.stroke(np.full(9, 0.09), 0.06 + 0.15 * _SPAN, 0.8 * skin, 3, lift=0.1 * (_SPAN + 1))
    span = person.mouth * (1 + 0.2 * max(smile, 0)) * _SPAN
    lip = 0.53 - 0.13 * (smile + person.smile) * (_SPAN**2 - 0.4)
    outline = np.r_[span, span[::-1]], np.r_[lip, (lip + 0.15 * gape * (1 - _SPAN**2))[::-1]]
    head.pen.polygon(head.project(*outline), 235)
    head.stroke(*outline, 0.4 * skin, 4)

    pixels = np.asarray(head.image.reduce(_ZOOM).filter(ImageFilter.GaussianBlur(0.7)), np.float32)
    across = np.tanh((np.arange(WIDTH, dtype=np.float32) - person.x) / person.width)
    lit = pixels * (rng.uniform(0.8, 1.0) + (person.light + rng.normal(0, 0.05)) * across)
    return (lit + rng.integers(-5, 6, lit.shape, np.int8)).clip(0, 255).astype(np.uint8)
