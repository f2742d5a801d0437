"""Each layout, on small stand-ins."""

import itertools
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import write_images

import jaxface
from jaxface import InputError
from jaxface.data.sources.patterns import from_pattern


def rows(faces, *columns):
    return sorted(map(tuple, faces.table[list(columns)].values.tolist()))


@pytest.mark.parametrize(
    ("names", "layout", "columns", "expected"),
    [
        (["KA.AN1.39.tiff", "NA.SU2.209.tiff"], "jaffe", ["subject", "label"], [("KA", "angry"), ("NA", "surprise")]),
        (
            ["AF01/AF01ANFL.JPG", "BF01/BF01SAS.JPG", "AF31/AF31V.JPG"],
            "kdef",
            ["subject", "expression", "pose"],
            [("F01", "angry", "full left"), ("F01", "sad", "straight")],
        ),
        (
            ["subject01.happy", "subject01.gif"],
            "yale",
            ["subject", "label"],
            [("subject01", "centerlight"), ("subject01", "happy")],
        ),
        (["all/sad/a/1.PNG", "all/joy/é 2", "all/joy/3.png"], "folders", ["label"], [("joy",), ("joy",), ("sad",)]),
        (
            ["train/a/1.png", "val/b/1.png", "test/a/1.png"],
            "folders",
            ["split", "label"],
            [("test", "a"), ("train", "a"), ("validation", "b")],
        ),
        (
            ["anger/S005_001_00000011.png", "joy/S010_002_00000003.png"],
            "ck+",
            ["subject", "label"],
            [("S005", "anger"), ("S010", "joy")],
        ),
    ],
)
@pytest.mark.parametrize("packing", [None, "zip", "gztar"])
def test_layouts_are_recognised(names, layout, columns, expected, packing):
    root = write_images("faces", names)
    for clutter in (".DS_Store", "._a.png", "Thumbs.db", "README", "__MACOSX/x.png", "notes.txt"):
        Path(root, clutter).parent.mkdir(exist_ok=True)
        Path(root, clutter).write_text("not an image")
    faces = jaxface.load(shutil.make_archive("packed", packing, ".", "faces") if packing else root)
    assert (faces.layout, rows(faces, *columns)) == (layout, expected)
    assert faces.images().shape == (len(expected), 12, 10)


def test_cmu_scales_are_one_row_and_the_smallest_that_is_enough_is_read():
    Path("faces/ann").mkdir(parents=True)
    for suffix, side, tone in (("", 8, 50), ("_2", 4, 100), ("_4", 2, 150)):
        Path(f"faces/ann/ann_up_sad_open{suffix}.pgm").write_text(f"P2 {side} {side} 150 " + f"{tone} " * side**2)
    Path("faces/ann/ann_up_sad_sunglasses.bad").write_text("P2")
    faces = jaxface.load("faces")
    assert (rows(faces, "subject", "pose", "expression", "eyes"), len(faces.skipped)) == (
        [("ann", "up", "sad", "open")],
        1,
    )
    assert [faces.images(side, side).item(0) for side in (2, 3, 5, None)] == [255, 170, 85, 85]


def test_the_real_cmu_faces_equal_pillows(cmu):
    faces = jaxface.load(cmu)
    assert (len(faces), faces.table["subject"].nunique(), len(faces.skipped)) == (624, 20, 7)
    sample = faces.take(np.arange(0, 624, 89))
    for scale, size in ((0, (30, 32)), (2, (120, 128))):
        np.testing.assert_array_equal(sample.images(*size), [Image.open(files[scale]) for files in sample.store])


def write_ck_plus(people=2, codes=(3, 7), frames=6):
    """Frames of a drawn face with its landmarks; each person's clip 009 has no label."""
    drawn = iter(jaxface.load("demo").images())
    for person, clip in itertools.product(range(people), range(len(codes) + 1)):
        parts = f"S{person:03}", f"{clip + 1 if clip < len(codes) else 9:03}"
        images, emotions, landmarks = (
            Path("CK+", kind, *parts) for kind in ("cohn-kanade-images", "Emotion", "Landmarks")
        )
        for folder in (images, emotions, landmarks):
            folder.mkdir(parents=True)
        for frame in range(1, frames + 1):
            name = f"{'_'.join(parts)}_{frame:08}"
            Image.fromarray(next(drawn)).save(images / f"{name}.png")
            points = np.zeros((68, 2))
            points[36:42], points[42:48] = (52, 50), (76, 51)
            np.savetxt(landmarks / f"{name}_landmarks.txt", points)
        if clip < len(codes):
            (emotions / f"{name}_emotion.txt").write_text(f"   {codes[clip]:.7e}\n")


def test_ck_plus_keeps_the_neutral_and_peak_frames_of_labelled_clips():
    write_ck_plus()
    table = jaxface.load("CK+").table
    assert [(int(path[-12:-4]), label) for path, label in table[["path", "label"]].values[:5]] == [
        (1, "neutral"), (4, "disgust"), (5, "disgust"), (6, "disgust"), (1, "neutral"),
    ]  # fmt: skip
    assert (len(table), table.loc[0, "right_eye_x"], table.loc[0, "left_eye_y"]) == (16, 76, 50)


@pytest.mark.parametrize(("stand_in", "classes"), [("CK+", 7), ("MMI", 6), ("JAFFE", 6)])
def test_the_subspace_protocol_runs_on_stand_ins(demo, stand_in, classes):
    overrides = {
        "split.folds": 2,
        "split.select": "none",
        "projection.dims": 3,
        "features.stride": 24,
        "features.rounds": 2,
    }
    if stand_in == "JAFFE":
        Path("data").mkdir()
        codes = itertools.product(("KA", "NA", "YM", "TM"), ("AN", "DI", "FE", "HA", "NE", "SA", "SU"), (1, 2))
        for serial, ((person, code, take), image) in enumerate(
            zip(codes, demo.where({"pose": "straight"}).images(), strict=False)
        ):
            Image.fromarray(image).save(f"data/{person}.{code}{take}.{serial}.tiff")
        source, overrides = "data", overrides | {"image.crop": "face", "image.detector": "cascade"}
    else:
        write_ck_plus(4, range(1, 8), 4)
        source = "CK+"
        if stand_in == "MMI":
            jaxface.load("CK+").table.to_csv(source := "CK+/frames.csv", index=False)
    results = jaxface.run(f"expressions-{classes}", source, overrides=overrides)
    assert (results.sizes["class"], len(jaxface.tables.headline(results))) == (classes, 24)
    assert (results["status"][:, :, 0] == "fitted").all()


@pytest.mark.parametrize("header", ["emotion,pixels,Usage", "emotion, Usage, pixels"])
def test_fer2013_keeps_its_own_split(header):
    pixels = np.random.default_rng(0).integers(0, 256, (6, 2304))
    table = pd.DataFrame({"emotion": [3, 6] * 3, "Usage": np.repeat(["Training", "PublicTest", "PrivateTest"], 2)})
    table["pixels"] = [" ".join(map(str, row)) for row in pixels]
    Path("fer.csv").write_text(
        header + "\n" + table[header.replace(" ", "").split(",")].to_csv(header=False, index=False)
    )
    np.testing.assert_array_equal(jaxface.load("fer.csv").images(), pixels.reshape(6, 48, 48))
    results = jaxface.run({"model": {"kind": "knn"}}, "fer.csv", out="out")
    assert results["class"].values.tolist() == ["happy", "neutral"]
    assert results["role"].values[0, ::2].tolist() == ["train", "validation", "test"]
    assert all(
        "Split by image" in path.read_text() for path in Path("out/tables").glob("*.tex") if path.stem != "methods"
    )
    Path("fer.csv").write_text(Path("fer.csv").read_text().replace(table["pixels"][2], "1 2 3"))
    with pytest.raises(InputError, match=r"line 4: pixels .* 3 values"):
        jaxface.load("fer.csv")


def test_npz_images_and_features():
    grey = np.random.default_rng(0).integers(0, 256, (3, 5, 4), np.uint8)
    for images in (grey, grey / 255, np.float32(grey), np.uint16(grey) * 257, grey[..., None].repeat(3, 3)):
        np.savez("a.npz", images=images, label=[1.0, 2.0, 1.0], subject=[b"007", b"7", b"NA"])
        np.testing.assert_array_equal((faces := jaxface.load("a.npz")).images(), grey)
    assert rows(faces, "subject", "label") == [("7", "1"), ("7", "2"), ("NA", "1")]
    for arrays, message in [
        ({"images": grey, "label": np.array([1, "a", None], object)}, "not as objects"),
        ({"features": [[np.nan]], "label": [1]}, "NaN"),
        ({"images": grey - 300.0}, "grey levels"),
        ({"images": grey, "label": [1]}, "one value for each"),
        ({"x": grey}, "images or features"),
    ]:
        np.savez("a.npz", **arrays)
        with pytest.raises(InputError, match=message):
            jaxface.load("a.npz")


def test_an_unknown_folder_shows_names_and_how_to_write_a_pattern():
    root = write_images("faces", ["ann_happy_1.png", "bob_sad_2_b.PNG"])
    with pytest.raises(InputError, match=r"(?s)ann_happy_1.png.*pattern = "):
        jaxface.load(root)
    assert rows(jaxface.load(root, pattern="{subject}_{label}_*.png"), "subject", "label") == [
        ("ann", "happy"),
        ("bob", "sad"),
    ]


WORD = st.text("abcÉ7 +(.$", min_size=1, max_size=6)


@given(WORD, WORD, WORD, st.sampled_from(["_", "-", "/", "__[", "^"]))
def test_a_pattern_reads_back_the_fields_that_built_a_name(subject, label, rest, separator):
    layout = from_pattern(f"{{subject}}{separator}{{label}}{separator}*.png")
    assert layout.read([f"top/{separator.join([subject, label, rest])}.png", "x.png"]) == [
        {"subject": subject, "label": label},
        None,
    ]


def test_the_demo_follows_its_seed(demo):
    assert (len(demo), *demo.table[["subject", "pose", "expression"]].nunique()) == (480, 15, 4, 4)
    assert (jaxface.load("demo", seed=1).images() != demo.images()).mean() > 0.9
