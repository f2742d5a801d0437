import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFile, PngImagePlugin
from support import face

from jaxface import InputError
from jaxface.data.copies.groups import find_copies
from jaxface.data.images.decode import array_bits, to_images
from jaxface.data.images.pixels import Reader, find_faults
from jaxface.data.options import View

BOXED = View(20, 20, "box")
ALIGNED = View(150, 110, "eyes")


def reader_of(*names, depth=None):
    return Reader([(name,) for name in names], names, depth)


def save_all(images, suffix="png", **options):
    names = [f"{i}.{suffix}" for i in range(len(images))]
    for name, pixels in zip(names, images, strict=True):
        Image.fromarray(pixels).save(name, **options)
    return names


def see(reader, view=None, where=None):
    return reader.see(view or View(), where, str).pixels


def blank_reader(count, height, width):
    return Reader(np.zeros((count, height, width), np.uint8), [f"row {i}" for i in range(count)])


def bright_and_dark():
    bright = face().copy()
    bright[0, 0] = 255
    return np.stack([bright, face(40) // 20])


def deepen(images, bits):
    return np.uint16(np.uint32(images) * (2**bits - 1) // 255)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_the_depth_of_files_comes_from_the_whole_set(bits, suffix):
    grey = bright_and_dark()
    reader = reader_of(*save_all([*deepen(grey, bits), face(80)], suffix))
    np.testing.assert_array_equal(see(reader), [*grey, face(80)])
    assert reader.bits == bits


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("dtype", ["u2", ">u2", "i4"])
def test_the_depth_of_arrays_comes_from_the_whole_set(bits, dtype):
    grey = bright_and_dark()
    deep = deepen(grey, bits).astype(dtype)
    opaque = np.stack([deep, deep, deep, np.full_like(deep, 65535)], axis=-1)
    for array in (deep, opaque):
        assert array_bits(array) == bits
        np.testing.assert_array_equal(to_images(array), grey)


def test_a_given_depth_rules_and_must_hold_the_values():
    grey = bright_and_dark()
    deep = deepen(grey, 12)
    bright, dark = save_all(deep)
    assert reader_of(dark).bits == 8
    np.testing.assert_array_equal(see(reader_of(dark)), deep[1:])
    np.testing.assert_array_equal(see(reader_of(dark, depth=12)), grey[1:])
    np.testing.assert_array_equal(to_images(deep[1:], depth=12), grey[1:])
    with pytest.raises(InputError, match=r"0\.png: .*4095, not within .* 10 bits"):
        see(reader_of(bright, depth=10))
    with pytest.raises(ValueError, match="10 bits"):
        to_images(deep, depth=10)


def test_ordinary_images_have_no_depth_and_are_not_opened_to_learn_that(monkeypatch):
    names = [save_all([face()], suffix)[0] for suffix in ("png", "jpg", "pgm", "bmp")]
    monkeypatch.setattr(Image, "open", None)
    assert reader_of(*names).bits is None
    assert array_bits(face()[None]) is None
    assert array_bits(face()[None] / 255) is None


def test_a_pgm_whose_maximum_is_65535_takes_the_sets_depth():
    Image.fromarray(np.uint16([[4095, 803]])).save("a.pgm")
    reader = reader_of("a.pgm")
    assert (reader.bits, see(reader).tolist()) == (12, [[[255, 50]]])


def test_a_pgms_own_maximum_rules():
    Path("binary.pgm").write_bytes(b"P5 2 1 4095\n" + np.array([803, 161], ">u2").tobytes())
    Path("text.pgm").write_text("P2 2 1 1023\n201 40")
    reader = reader_of("binary.pgm", "text.pgm")
    assert see(reader).tolist() == [[[50, 10]], [[50, 10]]]
    assert reader.bits is None


@pytest.mark.parametrize("tail", [b"\0\0\0", b"\n\x1a", b" end of file", b"\n7 8 9\n", b"\xff" * 40])
@pytest.mark.parametrize("white", [255, 510])
def test_a_text_pgm_may_have_trailing_bytes(tail, white):
    values = [white // 255 * level for level in (0, 17, 200, 255)]
    Path("a.pgm").write_bytes(b"P2 2 2 %d\n%d %d # a row\n%d %d" % (white, *values) + tail)
    assert see(reader_of("a.pgm")).tolist() == [[[0, 17], [200, 255]]]


def test_a_text_pgm_that_is_damaged_within_is_refused():
    Path("a.pgm").write_text("P2 2 2 255\n1 2 x 4 5")
    assert "after 2 of 4 pixels" in find_faults(["a.pgm"])[0]


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.webp", "a.tif"])
@pytest.mark.parametrize(("orientation", "stored"), [(3, lambda a: a[::-1, ::-1]), (6, np.rot90)])
def test_orientation_in_xmp_is_applied(name, orientation, stored):
    upright = face(size=(120, 96))
    xmp = f'<x:xmpmeta><rdf:Description tiff:Orientation="{orientation}"/></x:xmpmeta>'
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", xmp)
    options = {"a.png": {"pnginfo": text}, "a.tif": {"tiffinfo": {700: xmp.encode()}}}
    Image.fromarray(stored(upright)).save(name, **options.get(name, {"xmp": xmp.encode(), "quality": 98}))
    assert reader_of(name).sizes() == [((120, 96), 1)]
    assert abs(see(reader_of(name))[0] - np.float32(upright)).mean() < 1.5


def test_heic_is_read_upright_and_a_cut_one_is_a_fault():
    pillow_heif = pytest.importorskip("pillow_heif")
    upright = face(size=(120, 96))
    exif = Image.Exif()
    exif[0x0112] = 6
    pillow_heif.register_heif_opener()
    Image.fromarray(np.rot90(upright)).convert("RGB").save("a.heic", quality=95, exif=exif.tobytes())
    assert abs(see(reader_of("a.heic"))[0] - np.float32(upright)).mean() < 1.5
    Path("cut.heic").write_bytes(Path("a.heic").read_bytes()[:-500])
    assert list(find_faults(["a.heic", "cut.heic"])) == [1]


def test_heic_without_its_package_names_the_extra_and_is_not_skipped():
    Path("a.HEIC").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    script = "import sys; sys.modules['pillow_heif'] = None; from jaxface.data.images import faults as p"
    done = subprocess.run([sys.executable, "-c", f"{script}; p.find_faults(['a.HEIC'])"], capture_output=True)
    assert b"InputError: a.HEIC is a HEIC image" in done.stderr
    assert b"pip install '.[heic]'" in done.stderr


def test_each_unusable_box_has_its_reason_and_see_refuses_it():
    good = [[5, 5, 100, 100], [-40, 0, 100, 100], [0, 0, 128, 120], [60, 60, 1, 1]]
    boxes = np.array([*good, [5, np.nan, 9, 9], [5, 5, 0, 9], [-1] * 4, [-60, 0, 100, 100], [600, 270, 340, 470]])
    reader = blank_reader(len(boxes), 120, 128)
    reasons = reader.unusable(BOXED, boxes)
    expected = {4: "lacks a coordinate", 5: "is empty", 6: "is empty", 7: "mostly outside", 8: "mostly outside"}
    assert list(reasons) == list(expected)
    assert all(expected[row] in reason for row, reason in reasons.items())
    with pytest.raises(InputError, match=r"(?s)5 image.*row 4: .*row 8: .*skip_bad"):
        see(reader, BOXED, boxes)


def test_each_unusable_pair_of_eyes_has_its_reason():
    eyes = np.array([[40, 50, 80, 50], [0, 0, 127, 119], [40, 50, 41, 50], [40, 50, 80, 121], [np.inf, 1, 2, 3]])
    reasons = blank_reader(len(eyes), 120, 128).unusable(ALIGNED, eyes)
    expected = {2: "coincide", 3: "outside", 4: "lack a coordinate"}
    assert list(reasons) == list(expected)
    assert all(expected[row] in reason for row, reason in reasons.items())


@pytest.mark.parametrize(
    ("view", "region", "message"),
    [
        (BOXED, [46.9, 41.7, 20, 25], "percentages.*divide by 100"),
        (BOXED, [0.469, 0.417, 0.2, 0.25], "fractions.*multiply"),
        (BOXED, [400, 300, 528, 420], r"corners \(x1, y1, x2, y2\).*another size"),
        (ALIGNED, [45, 40, 55, 40], "percentages"),
        (ALIGNED, [0.45, 0.4, 0.55, 0.4], "fractions"),
        (ALIGNED, [900, 400, 1100, 400], "another size"),
    ],
)
def test_regions_that_are_wrong_as_a_whole_stop_with_the_cause(view, region, message):
    regions = np.array([region] * 9 + [[np.nan] * 4, [0] * 4])
    reader = blank_reader(len(regions), 480, 640)
    with pytest.raises(InputError, match=message):
        reader.unusable(view, regions)
    with pytest.raises(InputError, match=message):
        see(reader, view, regions)


@pytest.mark.parametrize(
    ("size", "boxes"),
    [
        ((48, 48), [[8, 6, 30, 36]] * 9),
        ((120, 128), [[30.5, 20.5, 60, 70]] * 9),
        ((480, 640), [[10, 10, 50, 50]]),
        ((480, 640), [[10, 10, 50, 50]] * 6 + [[300, 200, 50, 50]] * 3),
    ],
)
def test_small_boxes_in_pixels_pass(size, boxes):
    assert blank_reader(len(boxes), *size).unusable(BOXED, np.array(boxes, float)) == {}


@pytest.mark.parametrize("columns", [[0, 1, 2, 3], [2, 3, 0, 1]], ids=["viewer's side", "person's side"])
def test_named_eyes_turn_any_face_upright(columns):
    upright = np.asarray(Image.fromarray(face()).resize((200, 200)))
    turns = [0, 0, 0, 1, 2, 3]
    eyes = {0: [72, 80, 127, 80], 1: [80, 127, 80, 72], 2: [127, 119, 72, 119], 3: [119, 72, 119, 127]}
    reader = Reader(np.stack([np.rot90(upright, turn) for turn in turns]), turns)
    aligned = see(reader, ALIGNED, np.array([eyes[turn] for turn in turns], float)[:, columns])
    np.testing.assert_allclose(aligned, [upright[30:180, 45:155]] * len(turns), atol=1)


def test_thumbnails_are_pillows_for_files_and_arrays_whatever_the_view(demo):
    images = demo.images()[::4]
    expected = [Image.fromarray(pixels).resize((32, 32), Image.Resampling.BILINEAR) for pixels in images]
    names = save_all(images[:3])
    for view in (View(), View(8, 8), View(64, 48), View(20, 20, "face", detector="cascade")):
        np.testing.assert_array_equal(Reader(images, []).thumbnails(view, None), expected)
        np.testing.assert_array_equal(reader_of(*names).thumbnails(view, None), expected[:3])
    assert Reader(np.ones((3, 5), np.float32), []).thumbnails(View(), None) is None


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_jpeg_decoded_at_a_reduced_size_gives_nearly_the_same_thumbnail(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    names = save_all([np.asarray(Image.fromarray(face()).resize((585, 521)))], "jpg", exif=exif)
    reduced = reader_of(*names).thumbnails(View(8, 8), None)
    np.testing.assert_allclose(reduced, reader_of(*names).thumbnails(View(), None), atol=3)


def test_two_faces_of_one_photograph_are_not_copies():
    (name,) = save_all([np.hstack([face(0, (120, 128)), face(100, (120, 128))])])
    boxes = np.array([[0, 0, 128, 120], [128, 0, 128, 120], [0, 0, 128, 120]], float)
    thumbnails = reader_of(name, name, name).thumbnails(View(20, 20, "box", 0.2), boxes)
    np.testing.assert_array_equal(thumbnails, [face(0, (32, 32)), face(100, (32, 32)), face(0, (32, 32))])
    assert find_copies([], thumbnails).tolist() == [0, 1, 0]


@pytest.mark.parametrize(("view", "where"), [(View(), None), (BOXED, np.array([[2.0, 2, 20, 20]] * 2))])
def test_a_file_is_decoded_once_for_its_view_and_thumbnail_and_then_not_at_all(view, where, monkeypatch):
    names = save_all([face(0), face(1)])
    decoded = []
    prepare = ImageFile.ImageFile.load_prepare
    monkeypatch.setattr(ImageFile.ImageFile, "load_prepare", lambda image: decoded.append(image) or prepare(image))
    for _ in range(2):
        reader = reader_of(*names)
        assert reader.unusable(view, where) == {}
        assert reader.thumbnails(view, where).shape == (2, 32, 32)
        assert len(see(reader, view, where)) == 2
        assert len(decoded) == 2
        monkeypatch.setattr(Image, "open", None)
