import io
import os
import struct
import tarfile
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import face, from_arrays, write_images

import jaxface
from jaxface import InputError
from jaxface.data.storage import limits

KNN = {"model": {"kind": "knn"}}


def load_one(name, *size, **keys):
    Path("one.csv").write_text(f"path,label\n{name},a\n")
    return jaxface.load("one.csv").images(*size, **keys)[0]


@pytest.mark.parametrize(
    ("mode", "name"),
    [("L", "a.png"), ("LA", "a.png"), ("RGB", "a.bmp"), ("RGBA", "a.png"), ("P", "a.gif"), ("CMYK", "a.tif"),
     ("I;16", "a.png"), ("I;16", "a.tif"), ("I;16", "a.pgm"), ("F", "a.tif")],
)  # fmt: skip
def test_every_mode_gives_the_same_grey_levels(mode, name):
    grey = face()
    deep = {"I;16": np.uint16(grey) * 257, "F": np.float32(grey / 255)}
    (Image.fromarray(deep[mode]) if mode in deep else Image.fromarray(grey).convert(mode)).save(name)
    np.testing.assert_array_equal(load_one(name), grey)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
@pytest.mark.parametrize(
    ("orientation", "stored"), [(2, np.fliplr), (3, lambda a: a[::-1, ::-1]), (5, np.transpose), (6, np.rot90)]
)
def test_exif_orientation_is_applied(name, orientation, stored):
    upright, exif = face(size=(120, 96)), Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored(upright)).save(name, exif=exif, **({"quality": 98} if name == "a.jpg" else {}))
    assert abs(load_one(name) - np.float32(upright)).mean() < 1.5
    assert abs(load_one(name, 15, 12) - np.float32(Image.fromarray(upright).resize((12, 15), 2))).mean() < 1.5


def test_mixed_sizes_say_what_to_set():
    write_images("faces", ["a/1.png"], (8, 8))
    faces = jaxface.load(write_images("faces", ["b/1.png"], (9, 8)))
    with pytest.raises(InputError, match=r"differ in size.*image\.height"):
        faces.images()
    assert faces.images(4, 4).shape == (2, 4, 4)


def test_bad_files_are_all_listed_or_else_skipped_and_counted():
    root = write_images(
        "faces", [f"{person}.{code}1.1.tiff" for person in ("AA", "BB") for code in ("HA", "SA", "NE")] + ["odd.png"]
    )
    (root / "AA.NE1.1.tiff").write_bytes(b"")
    (root / "BB.NE1.1.tiff").write_bytes((root / "BB.NE1.1.tiff").read_bytes()[:90])
    with pytest.raises(InputError, match=r"(?s)3 file.*odd.png: its name.*AA.NE1.*empty.*BB.NE1.*truncated.*skip_bad"):
        jaxface.load(root)
    jaxface.run(KNN | {"data": {"source": root, "skip_bad": True}, "split": {"folds": 2}}, out="out")
    assert "3 file(s) were skipped" in Path("out/report.md").read_text(encoding="utf-8")


def test_a_missing_or_cut_image_of_a_manifest_is_named():
    with pytest.raises(InputError, match=r"gone\.png: the file is missing"):
        load_one("gone.png")
    Image.fromarray(face()).save("cut.jpg")
    Path("cut.jpg").write_bytes(Path("cut.jpg").read_bytes()[:-60])
    with pytest.raises(InputError, match=r"cut\.jpg: .*truncated"):
        load_one("cut.jpg")


CLEAN = "path,subject,label\nin/é.png,NA,happy\nin/b.png,007,sad\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("path,subject,label", "File Name,Person,LABEL"),
        CLEAN.replace("\n", ",,\n\n,,,,\n"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("é", "e\u0301"),
        "sep=;\nMy faces;;\n" + CLEAN.replace(",", ";"),
    ],
)
def test_a_manifest_as_spreadsheets_save_it(text):
    write_images("data", ["in/é.png", "in/b.png"])
    Path("data/list.csv").write_bytes(text.encode())
    for source in ("data/list.csv", "data"):
        faces = jaxface.load(source)
        assert faces.table[["subject", "label"]].values.tolist() == [["NA", "happy"], ["007", "sad"]]
        assert faces.images().shape == (2, 12, 10)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (b"photo,mood\na.png,x\n", "no column called path"),
        (b"path,label\na.png,very,happy\n", "line 2: the row has more cells"),
        (b"path,label,Label\na.png,x,y\n", "more than one column"),
        (b'path,label\na.png,"x\nb.png,y\n', "quote"),
        (b"path,label\n,x\n", "line 2: the path is blank"),
    ],
)
def test_an_ambiguous_manifest_names_the_cause(content, message):
    Path("list.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        jaxface.load("list.csv")


def test_users_can_name_their_columns():
    write_images(".", ["a.png"])
    Path("list.csv").write_text("Photo;Who;Mood\na.png;x;y\n")
    table = jaxface.load("list.csv", columns={"path": "Photo", "subject": "who"}).table
    assert table.to_dict("records") == [{"path": "a.png", "subject": "x", "mood": "y"}]


def test_spellings_of_a_class_are_merged_with_a_notice():
    faces = from_arrays(np.zeros((4, 2)), label=["HAPPY", "happy ", "happy", "sad"])
    assert faces.column("label") == ["happy", "happy", "happy", "sad"]
    assert "'HAPPY'" in faces.notices[0]


def test_a_table_reordered_in_place_is_refused():
    faces = jaxface.load("demo")
    faces.table.index = faces.table.index[::-1]  # what sorting in place leaves
    with pytest.raises(InputError, match="in place"):
        faces.images()


def test_eyes_land_where_the_study_puts_them_and_boxes_cut_exactly():
    y, x = np.indices((400, 380))
    spots = sum(np.exp(-((x - ex) ** 2 + (y - ey) ** 2) / 30) for ex, ey in ((120, 170), (250, 140)))
    Image.fromarray(image := np.uint8(255 * spots)).save("a.png")
    Path("a.csv").write_text(
        "path;label;left_eye_x;left_eye_y;right_eye_x;right_eye_y;x;y;w;h\na.png;a;250,0;140;120;170;110;160;20;30\n"
    )
    faces = jaxface.load("a.csv")
    aligned, (y, x) = np.float64(faces.images(crop="eyes")[0]), np.indices((150, 110))
    for half, expected in ((x < 55, (27, 50)), (x >= 55, (82, 50))):
        np.testing.assert_allclose(
            [np.average(axis[half], weights=aligned[half]) for axis in (x, y)], expected, atol=0.1
        )
    np.testing.assert_array_equal(faces.images(30, 20, "box")[0], image[160:190, 110:130])


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("../a.png", tarfile.REGTYPE),
        ("/a.png", tarfile.REGTYPE),
        ("a.png", tarfile.SYMTYPE),
        ("a.png", tarfile.LNKTYPE),
    ],
)
def test_an_archive_with_links_or_outside_paths_is_refused(name, kind):
    with tarfile.open("a.tar", "w") as archive:
        member = tarfile.TarInfo(name)
        member.type, member.linkname = kind, "b.png"
        archive.addfile(member, io.BytesIO())
    with pytest.raises(InputError, match="a link or a path outside"):
        jaxface.load("a.tar")


@pytest.mark.parametrize("name", ["a.zip", "a.npz"])
def test_an_archive_that_unpacks_too_far_is_refused(name, monkeypatch):
    monkeypatch.setattr(limits, "SMALL_BYTES", 2**16)
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("images.npy", bytes(2**22))
    with pytest.raises(InputError, match="unpacks to more than"):
        jaxface.load(name)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [9_000, 12_000, 60_000])
def test_a_huge_image_is_refused_from_its_header(side):
    png = bytearray(Path(write_images(".", ["a.png"]), "a.png").read_bytes())
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    Path("a.png").write_bytes(png)
    with pytest.raises(InputError, match="past the limit"):
        load_one("a.png", 8, 8)


def test_the_cache_is_used_never_stale_and_rebuilt(monkeypatch, tmp_path):
    monkeypatch.setenv("JAXFACE_CACHE", str(tmp_path / "cache"))
    Image.new("L", (4, 4), 10).save("a.bmp")
    before = Path("a.bmp").stat()
    assert load_one("a.bmp").item(0) == 10
    with monkeypatch.context() as patch:
        patch.setattr(Image, "open", None)
        assert load_one("a.bmp").item(0) == 10
    Image.new("L", (4, 4), 99).save("a.bmp")
    os.utime("a.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert load_one("a.bmp").item(0) == 99
    for path in Path("cache").rglob("*.npz"):
        path.write_bytes(path.read_bytes().replace(bytes([99] * 16), bytes(16)))
    assert load_one("a.bmp").item(0) == 99


def test_a_damaged_unpacked_archive_is_unpacked_again():
    with zipfile.ZipFile("a.zip", "w") as archive:
        for name in ("a/1.png", "b/1.png"):
            archive.write(write_images("faces", ["a/1.png", "b/1.png"]) / name, name)
    expected = (faces := jaxface.load("a.zip")).images()
    Path(faces.store[0][0]).write_text("spoilt")
    np.testing.assert_array_equal(jaxface.load("a.zip").images(), expected)
