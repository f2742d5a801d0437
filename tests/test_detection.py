import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage.transform import SimilarityTransform
from support import from_arrays

import jaxface
from jaxface import InputError
from jaxface.base.digests import digest
from jaxface.config.images import resolve_image
from jaxface.data import audit
from jaxface.data.detection import search
from jaxface.data.detection.detect import find_faces
from jaxface.data.images import warp
from jaxface.data.images.render import render
from jaxface.data.options import View, make_view
from jaxface.data.storage import download
from jaxface.deploy.queries import Habits, read_queries
from jaxface.deploy.sightings import Viewer

CASCADE = make_view(20, 20, "face", detector="cascade")
RAMP = np.tile(np.arange(128, dtype=np.uint8), (120, 1))


@pytest.fixture
def yunet():
    if not Path(os.environ.get("JAXFACE_MODELS", ""), download.YUNET_NAME).is_file():
        pytest.skip(f"JAXFACE_MODELS names no folder with {download.YUNET_NAME}")


@pytest.fixture(scope="module")
def frontal(demo):
    return demo.where({"pose": "straight", "eyes": "open"}).images()[::5]


@pytest.fixture
def searched(monkeypatch, tmp_path):
    """Each image that a detector is given, from an empty cache."""
    monkeypatch.setenv("JAXFACE_CACHE", str(tmp_path / "cache"))
    images = []

    def find_and_record(image, *arguments):
        images.append(image)
        return find_faces(image, *arguments)

    monkeypatch.setattr(search, "find_faces", find_and_record)
    return images


def faces_of(images):
    return from_arrays(np.stack(images), label=["a"] * len(images))


def seen(images, view, shape):
    """What a model with this view and input shape is shown of new images."""
    view = view._replace(height=shape[0], width=shape[1])
    viewer = Viewer(read_queries(images, view, shape, Habits()), view, bits=None, every_face=True)
    return np.stack([sighting.pixels for sighting in viewer.sightings(every=1)])


def scene(size, *placed):
    """A plain photograph, with each (image, zoom, corner) pasted in."""
    canvas = Image.new("L", size, 90)
    for image, zoom, corner in placed:
        canvas.paste(Image.fromarray(image).resize((round(128 * zoom), round(120 * zoom))), corner)
    return np.asarray(canvas)


def test_boxes_agree_with_those_of_pointing04_at_every_pose(yunet, pointing04):
    faces = jaxface.load(pointing04).take(np.arange(0, 2790, 71))
    assert faces.table["pan"].nunique() == 13
    given = faces.regions(make_view(crop="box"))
    found = np.stack([find_faces(files[-1])[0].box for files in faces.store])
    offsets = (found[:, :2] + found[:, 2:] / 2) - (given[:, :2] + given[:, 2:] / 2)
    assert (np.abs(offsets) < given[:, 2:] / 2).all()


def test_real_faces_are_found_when_they_fill_their_images(yunet, cmu):
    faces = jaxface.load(cmu).where({"pose": "straight", "expression": "happy"})
    assert not faces.see(make_view(crop="face")).missed.any()
    assert not faces_of(faces.images(48, 48, "face")).see(make_view(crop="aligned")).missed.any()


@pytest.mark.parametrize(("size", "zoom", "corner"), [((2400, 1600), 1, (1900, 300)), ((700, 900), 5, (30, 200))])
def test_landmarks_follow_a_face_that_is_moved_and_resized(yunet, frontal, size, zoom, corner):
    (alone,) = find_faces(frontal[0])
    (moved,) = find_faces(scene(size, (frontal[0], zoom, corner)))
    moved_back = (moved.landmarks + 0.5 - corner) / zoom - 0.5
    np.testing.assert_allclose(moved_back, alone.landmarks, atol=0.05 * alone.box[3])
    left_eye, right_eye, nose, left_corner, right_corner = moved.landmarks
    assert left_eye[0] < nose[0] < right_eye[0]
    assert left_corner[0] < right_corner[0]
    assert left_eye[1] < nose[1] < left_corner[1]


def test_several_faces_are_told_and_the_largest_is_used(yunet, frontal):
    large = (frontal[0], 2, (200, 0))
    pair = scene((480, 260), (frontal[1], 1.2, (10, 60)), large)
    first, second = find_faces(pair)
    assert second.box[0] < 200 < first.box[0]
    view = make_view(crop="face")
    examined = audit.examine(faces_of([scene((480, 260), large), pair]), "label", [view], skip_bad=False)
    assert "1 image(s) show several faces, and the largest was used: row 1." in audit.findings(examined, "label")
    assert np.corrcoef(examined.seen[view].pixels.reshape(2, -1))[0, 1] > 0.9


@pytest.mark.parametrize(("size", "margin"), [(112, 0.0), (84, 0.25)])
def test_alignment_is_the_least_squares_similarity(size, margin):
    landmarks = np.array([[130, 170], [221, 139], [205, 215], [178, 272], [243, 246.0]])
    estimate = getattr(SimilarityTransform, "from_estimate", None)
    if estimate is None:
        pytest.skip("the oracle needs scikit-image 0.26")
    in_template = estimate(landmarks, warp.TEMPLATE)(landmarks)
    expected = (in_template + 0.5 + 112 * margin) * size / (112 * (1 + 2 * margin)) - 0.5
    y, x = np.indices((400, 380))
    for (spot_x, spot_y), place in zip(landmarks, expected, strict=True):
        image = np.uint8(255 * np.exp(-((x - spot_x) ** 2 + (y - spot_y) ** 2) / 60))
        shown = render(image, make_view(size, size, "aligned", margin), landmarks, None, is_detected=True).pixels
        centre = [np.average(axis, weights=shown) for axis in np.indices(shown.shape)[::-1]]
        np.testing.assert_allclose(centre, place, atol=0.1)


def test_alignment_averages_fine_detail_and_repeats_the_edge():
    stripes = np.tile(np.uint8([0, 200]), (600, 300))
    shown = render(stripes, make_view(crop="aligned"), warp.TEMPLATE * 5.3 + (5, 90), None, is_detected=True).pixels
    np.testing.assert_allclose(shown, 100, atol=12)


def test_eyes_are_found_only_where_none_are_given(yunet, frontal, searched):
    eyes = np.stack([find_faces(image)[0].landmarks[:2].ravel() for image in frontal[:3]])
    columns = dict(zip(["left_eye_x", "left_eye_y", "right_eye_x", "right_eye_y"], eyes.T, strict=True))
    given = from_arrays(frontal[:3], label=["a"] * 3, **columns).images(crop="eyes")
    assert not searched
    np.testing.assert_array_equal(faces_of(frontal[:3]).images(crop="eyes"), given)

    Path("new").mkdir()
    Image.fromarray(frontal[0]).save("new/a.png")
    np.testing.assert_array_equal(seen("new", make_view(crop="eyes"), (150, 110)), given[:1])


def test_one_search_serves_every_view_and_is_cached(yunet, frontal, searched):
    faces = faces_of(frontal[:3])
    assert faces.images(crop="face").shape == (3, 48, 48)
    assert faces.images(crop="aligned", color=True).shape == (3, 112, 112, 3)
    assert faces.images(crop="eyes").shape == (3, 150, 110)
    assert len(searched) == 3


@pytest.mark.parametrize("crop", ["face", "aligned", "eyes"])
def test_yunet_flags_a_miss_in_every_crop(yunet, frontal, crop):
    seen = faces_of([RAMP, *frontal[:3]]).see(make_view(crop=crop))
    assert seen.missed.tolist() == [True, False, False, False]
    assert seen.pixels[0].mean() == pytest.approx(63.5, abs=1)


def test_a_miss_takes_the_centre_of_its_own_image_and_many_are_an_error(frontal):
    for others in (frontal[:4], np.roll(frontal[4:8], 15, axis=2)):
        examined = audit.examine(faces_of([RAMP, *others]), "label", [CASCADE], skip_bad=False)
        assert examined.missed.tolist() == [True] + [False] * 4
        expected = Image.fromarray(RAMP[24:96, 28:100]).resize((20, 20), Image.Resampling.BILINEAR)
        np.testing.assert_array_equal(examined.seen[CASCADE].pixels[0], expected)
    assert any(
        "centre was cropped where no face was found in 1 of 5" in line for line in audit.findings(examined, None)
    )
    with pytest.raises(InputError, match=r"1 of 2 images \(odd: 1 of 1, plain: 0 of 1\).*'yunet'"):
        from_arrays(np.stack([RAMP, frontal[0]]), label=["odd", "plain"]).see(CASCADE)


def test_a_hopeless_search_stops_after_a_sample_from_the_whole_set(yunet, searched):
    images = np.arange(250, dtype=np.uint8)[:, None, None] * np.ones((8, 8), np.uint8)
    with pytest.raises(InputError, match="64 of a sample of 64 of the 250 images"):
        faces_of(images).images(crop="face")
    assert len(searched) == 64
    assert {image[0, 0] // 50 for image in searched} == {0, 1, 2, 3, 4}


@pytest.mark.parametrize("crop", ["aligned", "eyes"])
def test_the_cascade_gives_no_landmarks(frontal, crop):
    with pytest.raises(InputError, match=r"needs landmarks.*image\.detector = 'yunet'"):
        faces_of(frontal).images(crop=crop, detector="cascade")


def test_a_setting_names_its_detector_only_if_it_has_one():
    assert resolve_image({"crop": "face"})["detector"] == "yunet"
    assert resolve_image({"crop": "aligned", "margin": 0.1})["margin"] == 0.1
    assert list(resolve_image({"crop": "box", "detector": "cascade"})) == [
        "height",
        "width",
        "crop",
        "margin",
        "lighting",
    ]
    assert list(resolve_image({"crop": "eyes"})) == ["height", "width", "crop", "lighting"]


COLORS = np.random.default_rng(0).integers(0, 256, (3, 40, 36, 3), np.uint8)
GREYS = np.stack([np.asarray(Image.fromarray(image).convert("L")) for image in COLORS])


def test_arrays_keep_their_color_and_the_fingerprint_of_their_grey_levels():
    faces = jaxface.load({"images": COLORS, "label": ["a"] * 3})
    np.testing.assert_array_equal(faces.images(color=True), COLORS)
    np.testing.assert_array_equal(faces.images(), GREYS)
    np.testing.assert_array_equal(faces.images(9, 8), faces_of(GREYS).images(9, 8))
    np.testing.assert_array_equal(faces.images(9, 8, color=True)[..., 1], faces_of(COLORS[..., 1]).images(9, 8))
    np.testing.assert_array_equal(faces_of(GREYS).images(color=True), np.stack([GREYS] * 3, axis=-1))
    assert faces.reader().fingerprint() == digest(GREYS)
    thumbnails = faces.reader().thumbnails(View(color=True), None)
    np.testing.assert_array_equal(thumbnails, faces_of(GREYS).reader().thumbnails(View(), None))


def test_files_keep_their_color_and_grey_ones_get_equal_channels():
    Path("faces/a").mkdir(parents=True)
    Path("faces/b").mkdir()
    Image.fromarray(COLORS[0]).save("faces/a/1.png")
    Image.fromarray(GREYS[1]).save("faces/a/2.png")
    Image.new("RGB", (800, 600), (200, 90, 20)).save("faces/b/3.jpg")
    faces = jaxface.load("faces")
    images = faces.images(40, 36, color=True)
    np.testing.assert_array_equal(images[0], COLORS[0])
    np.testing.assert_array_equal(images[1], np.stack([GREYS[1]] * 3, axis=-1))
    np.testing.assert_allclose(images[2, 5, 5], (200, 90, 20), atol=2)
    assert faces.reader().thumbnails(View(40, 36, color=True), None).shape == (3, 32, 32)
    np.testing.assert_array_equal(seen("faces", View(color=True), (40, 36, 3)), images)


@pytest.mark.parametrize(("given", "count"), [(COLORS, 3), (COLORS[0], 1), (GREYS, 3), (GREYS[0], 1)])
def test_new_arrays_take_the_channels_of_the_model(given, count):
    assert seen(given, View(color=True), (9, 8, 3)).shape == (count, 9, 8, 3)
    np.testing.assert_array_equal(seen(given, View(), (40, 36)), GREYS[:count])


@pytest.mark.parametrize("color", [False, True])
def test_the_joined_crop_is_the_aligned_face_above_its_box(yunet, frontal, color):
    faces = faces_of(frontal[:3])
    above = faces.images(20, 24, "aligned", color=color)
    below = faces.images(20, 24, "face", margin=0.25, color=color)
    joined = faces.images(40, 24, "aligned+face", margin=0.25, color=color)
    np.testing.assert_array_equal(joined, np.concatenate([above, below], axis=1))
    with pytest.raises(InputError, match="should be even"):
        faces.images(41, 24, "aligned+face")
