"""Drawing one synthetic face: marks on an ellipsoid that turns with the head.

A place on the face is (x, y), each from −1 to 1, with y downwards. A tone is a grey level.
The order of the random draws decides every pixel, so changing it changes the demo's results.
"""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

HEIGHT = 120
WIDTH = 128
# Faces are drawn this many times too large and then shrunk, which smooths their edges.
_ZOOM = 2
# An oval's outline as complex numbers, and the points along a line.
_CIRCLE = np.exp(2j * np.pi * np.arange(16) / 16)
_SPAN = np.linspace(-1, 1, 9)

_PUPIL_TONE = 25
_SUNGLASSES_TONE = 22
_TEETH_TONE = 235
_BLUR_RADIUS = 0.7
_MOST_NOISE = 5


class Pose(NamedTuple):
    """How the head is turned, in radians."""

    yaw: float = 0.0
    pitch: float = 0.0


class Expression(NamedTuple):
    """How far the mouth's corners rise, the mouth opens, and the inner ends of the brows rise."""

    smile: float = 0.0
    gape: float = 0.0
    brow: float = 0.0


class Person(NamedTuple):
    """What stays the same in all the portraits of one person.

    Attributes:
        x, y, width, height: the head's centre and radii, in pixels.
        skin, hair, shirt, wall: tones.
        hairline: the y at which the hair begins.
        light: how much brighter the right of the image is than its middle.
        eye_gap, mouth: the x of an eye, and of a corner of the mouth.
        smile: what is added to the smile of every expression.
    """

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


_TRAIT_RANGES = {
    "x": (57, 71),
    "y": (50, 60),
    "width": (25, 31),
    "height": (33, 39),
    "skin": (125, 225),
    "hair": (15, 95),
    "hairline": (-0.78, -0.55),
    "shirt": (30, 200),
    "wall": (45, 110),
    "light": (-0.3, 0.3),
    "eye_gap": (0.36, 0.45),
    "mouth": (0.28, 0.4),
    "smile": (-0.25, 0.25),
}


def random_person(rng: np.random.Generator) -> Person:
    """Someone with each trait drawn uniformly from its range."""
    lowest, highest = np.transpose([_TRAIT_RANGES[trait] for trait in Person._fields])
    return Person(*rng.uniform(lowest, highest, size=len(Person._fields)))


def draw_portrait(
    person: Person, pose: Pose, expression: Expression, has_sunglasses: bool, rng: np.random.Generator
) -> np.ndarray:
    """Uint8 (HEIGHT, WIDTH). The head's place, the pose, the expression and the light all vary a little."""
    head = _Head(person, pose, rng)
    strength = rng.uniform(0.4, 1.1)
    shown = Expression(*np.multiply(expression, strength))

    _draw_bust(head, person)
    for side in (-1, 1):
        _draw_side(head, person, side, shown.brow, has_sunglasses)
    if has_sunglasses:
        head.stroke(0.9 * _SPAN, np.full_like(_SPAN, -0.2), _SUNGLASSES_TONE, width=3, lift=0.05)
    _draw_nose(head, person)
    _draw_mouth(head, person, shown)
    return _photograph(head.image, person, rng)


class _Head:
    """A canvas with a head on it. `lift` raises a mark above the face, so that it moves further as the head turns."""

    def __init__(self, person: Person, pose: Pose, rng: np.random.Generator) -> None:
        self.image = Image.new("L", (WIDTH * _ZOOM, HEIGHT * _ZOOM), int(person.wall))
        self.pen = ImageDraw.Draw(self.image)
        shift = rng.normal(0, 1.5, size=2)
        self.centre = (np.array([person.x, person.y]) + shift) * _ZOOM
        self.radii = np.array([person.width, person.height]) * _ZOOM
        strength = rng.uniform(0.6, 1.2)
        self.yaw = pose.yaw * strength + rng.normal(0, 0.09)
        self.pitch = pose.pitch * strength + rng.normal(0, 0.04)

    def project(self, x: np.ndarray, y: np.ndarray, lift: np.ndarray | float = 0.0) -> list[float]:
        """Where places on the face fall on the canvas, as Pillow's list of x, y, x, y and so on."""
        z = np.sqrt(np.maximum(1 - x * x - y * y, 0)) + lift
        turned_x = x * np.cos(self.yaw) + z * np.sin(self.yaw)
        turned_z = z * np.cos(self.yaw) - x * np.sin(self.yaw)
        turned_y = y * np.cos(self.pitch) - turned_z * np.sin(self.pitch)
        return self.to_canvas(np.stack([turned_x, turned_y], axis=1))

    def to_canvas(self, points: np.ndarray | list[tuple[float, float]]) -> list[float]:
        """As `project`, for (point, 2) that do not turn with the head."""
        return list((self.centre + self.radii * points).ravel())

    def oval(self, x: float, y: float, across: float, down: float, tone: float, lift: float = 0.0) -> None:
        """An oval on the face, with radii `across` and `down`."""
        self.pen.polygon(self.project(x + across * _CIRCLE.real, y + down * _CIRCLE.imag, lift), int(tone))

    def flat_oval(self, x: float, y: float, across: float, down: float, tone: float) -> None:
        """An oval that does not turn with the head."""
        self.pen.ellipse(self.to_canvas([(x - across, y - down), (x + across, y + down)]), int(tone))

    def stroke(self, x: np.ndarray, y: np.ndarray, tone: float, width: int, lift: np.ndarray | float = 0.0) -> None:
        """A line on the face, `width` pixels of the canvas wide."""
        self.pen.line(self.project(x, y, lift), int(tone), width, "curve")


def _draw_bust(head: _Head, person: Person) -> None:
    head.flat_oval(0, 2.1, across=2.0, down=1.0, tone=person.shirt)  # shoulders
    head.flat_oval(0, 0.95, across=0.48, down=0.45, tone=0.7 * person.skin)  # neck
    head.flat_oval(-0.25 * head.yaw, -0.2 + 0.2 * head.pitch, across=1.1, down=0.95, tone=person.hair)
    head.flat_oval(0.12 * head.yaw, 0, across=0.97, down=1, tone=person.skin)

    fringe_height = np.clip(-person.hairline + 0.6 * head.pitch, 0, 0.97)
    fringe_angle = np.degrees(np.arcsin(fringe_height))
    skull = head.to_canvas([(-1.03, -1.06), (1.03, 1)])
    head.pen.chord(skull, 180 + fringe_angle, 360 - fringe_angle, int(person.hair))


def _draw_side(head: _Head, person: Person, side: int, brow: float, has_sunglasses: bool) -> None:
    """What the face has two of. `side` is −1 for the image's left, and 1 for its right."""
    x = side * person.eye_gap
    head.oval(x, -0.17, across=0.26, down=0.13, tone=0.72 * person.skin)  # socket
    head.oval(x, -0.14, across=0.16, down=0.055, tone=min(person.skin + 15, 255))  # white
    head.oval(x, -0.14, across=0.085, down=0.07, tone=_PUPIL_TONE)
    brow_y = -0.35 + 0.03 * _SPAN**2 + 0.06 * brow * _SPAN
    head.stroke(x + 0.2 * side * _SPAN, brow_y, tone=0.6 * person.hair, width=4)
    head.oval(0.1 * side, 0.25, across=0.07, down=0.035, tone=0.45 * person.skin, lift=0.08)  # nostril
    if has_sunglasses:
        head.oval(x, -0.13, across=0.27, down=0.14, tone=_SUNGLASSES_TONE, lift=0.05)


def _draw_nose(head: _Head, person: Person) -> None:
    rise_to_tip = 0.1 * (_SPAN + 1)
    head.stroke(np.full_like(_SPAN, 0.09), 0.06 + 0.15 * _SPAN, tone=0.8 * person.skin, width=3, lift=rise_to_tip)


def _draw_mouth(head: _Head, person: Person, expression: Expression) -> None:
    half_width = person.mouth * (1 + 0.2 * max(expression.smile, 0))
    across = half_width * _SPAN
    upper_lip = 0.53 - 0.13 * (expression.smile + person.smile) * (_SPAN**2 - 0.4)
    lower_lip = upper_lip + 0.15 * expression.gape * (1 - _SPAN**2)
    outline_x = np.concatenate([across, across[::-1]])
    outline_y = np.concatenate([upper_lip, lower_lip[::-1]])
    head.pen.polygon(head.project(outline_x, outline_y), _TEETH_TONE)
    head.stroke(outline_x, outline_y, tone=0.4 * person.skin, width=4)


def _photograph(canvas: Image.Image, person: Person, rng: np.random.Generator) -> np.ndarray:
    """Shrink and blur the drawing, light it from one side, and add noise."""
    blurred = canvas.reduce(_ZOOM).filter(ImageFilter.GaussianBlur(_BLUR_RADIUS))
    exposure = rng.uniform(0.8, 1.0)
    side_light = person.light + rng.normal(0, 0.05)
    across = np.tanh((np.arange(WIDTH, dtype=np.float32) - person.x) / person.width)
    lit = np.asarray(blurred, np.float32) * (exposure + side_light * across)
    noise = rng.integers(-_MOST_NOISE, _MOST_NOISE + 1, lit.shape, np.int8)
    return (lit + noise).clip(0, 255).astype(np.uint8)
