"""Predictions on photographs and videos, with a model that finds its faces by the cascade."""

import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn import metrics
from support import cli, from_arrays

import jaxface
from jaxface import InputError
from jaxface.data.images import boxes
from jaxface.data.labels import columns
from jaxface.deploy import video
from jaxface.transforms.scaling import Scaling

WALL = np.full((120, 128), 90, np.uint8)
BOX = ["box_x", "box_y", "box_width", "box_height"]


@pytest.fixture(scope="module")
def frontal(demo):
    return demo.where({"pose": "straight", "eyes": "open", "expression": ["happy", "sad"]})


@pytest.fixture(scope="module")
def model(frontal):
    """The nearest neighbour, which gives a training face its own label."""
    sweep = {"data.label": "expression", "image": {"crop": "face", "detector": "cascade"}, "model.kind": "knn"}
    return jaxface.export(jaxface.run(sweep, frontal), data=frontal)


@pytest.fixture(scope="module")
def pair(frontal, model):
    """A happy and a sad face that the detector finds."""
    images = frontal.images()
    labels = model.predict(frontal)["label"]
    return [images[(labels == name).to_numpy()][0] for name in ("happy", "sad")]


def save(name, pixels):
    Path(name).parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(name)
    return name


def test_each_face_gets_a_row_and_a_wall_gets_no_label(model, pair):
    scaling, known = Scaling(), model.arrays["features"]
    alone = model.predict(np.stack(pair))
    table = model.predict([save("group.png", np.hstack(pair)), save("wall.png", WALL)])
    group = table[table["image"] == "group.png"].sort_values("box_x")
    assert alone["label"].tolist() == ["happy", "sad"]
    for row in group.itertuples():  # each is judged by its own pixels
        boxed = from_arrays(np.hstack(pair)[None], label=["happy"])
        boxed.table[list(columns.BOX)] = boxes.square(np.float64([row.box_x, row.box_y, row.box_width, row.box_height]))
        distances = np.square(scaling.apply(model.states[-1], boxed.images(crop="box")).ravel() - known).sum(axis=1)
        assert row.label == model.classes[model.arrays["labels"][distances.argmin()]]
    np.testing.assert_allclose(group[BOX], np.add(alone[BOX].to_numpy(), [[0, 0, 0, 0], [128, 0, 0, 0]]), atol=4)
    wall = table.iloc[2]
    assert len(table) == 3 and not wall["face_found"] and wall[["label", "score_sad", *BOX]].isna().all()
    assert model.predict(np.stack([WALL] * 200))["label"].isna().all()  # however many are missed


def test_a_bad_file_is_told_and_loses_no_other(model, pair, capsys):
    save("new/a.png", pair[0])
    Path("new/b.png").write_bytes(Path("new/a.png").read_bytes()[:200])
    Path("new/c.mp4").write_text("no video")
    table = model.predict(["new", "gone.png"]).set_index("image")
    assert table["label"].fillna("").tolist() == ["happy", "", "", ""]
    assert table["error"].notna().tolist() == [False, True, True, True]
    assert "3 file(s) could not be used" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"b\.png"):
        model.predict("new/b.png")


def test_a_video_gives_each_frames_number_and_time(model, pair):
    scenes = [pair[0], pair[0], WALL, WALL, pair[1]]
    times = [0, 0.04, 0.08, 0.5, 2]
    frames = [video.Frame(np.stack([scene] * 3, axis=2), n, times[n]) for n, scene in enumerate(scenes)]
    video.write_frames(Path("clip.mp4"), frames)
    table = model.predict("clip.mp4", draw="drawn")
    assert table["frame"].tolist() == [0, 1, 2, 3, 4]
    np.testing.assert_allclose(table["time"], times)
    assert table["label"].fillna("").tolist() == ["happy", "happy", "", "", "sad"]
    assert model.predict("clip.mp4", every=2)["frame"].tolist() == [0, 2, 4]
    np.testing.assert_allclose([frame.time for frame in video.read_frames("drawn/clip.mp4")], times)


def test_a_phones_video_is_turned_upright(pair):
    sideways = np.stack([np.rot90(pair[0])] * 3, axis=2)
    video.write_frames(Path("plain.mp4"), [video.Frame(np.ascontiguousarray(sideways), 0, 0)])
    content = bytearray(Path("plain.mp4").read_bytes())
    matrix = content.index(b"tkhd") + 44  # the track's matrix, here for a quarter turn clockwise
    content[matrix : matrix + 20] = np.array([0, 1 << 16, 0, -1 << 16, 0], ">i4").tobytes()
    Path("phone.mp4").write_bytes(content)
    (frame,) = video.read_frames("phone.mp4")
    assert abs(frame.pixels[..., 0] - pair[0].astype(int)).mean() < 4


def test_without_pyav_a_video_gets_the_install_line(model, monkeypatch):
    Path("clip.mp4").touch()
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InputError, match=r"pip install.*video"):
        model.predict("clip.mp4")


def test_drawings_have_their_boxes_and_replace_nothing(model, pair):
    paths = [save("a/face.png", pair[0]), save("b/face.png", WALL)]
    left, top, width, height = 3 * model.predict(paths, draw="drawn").loc[0, BOX].to_numpy(int)  # drawn enlarged
    assert {path.name for path in Path("drawn").iterdir()} == {"face.png", "face-2.png"}
    drawn = np.asarray(Image.open("drawn/face.png"), int)
    is_marked = drawn[..., 0] - drawn[..., 2] > 200
    assert (
        is_marked[top + height // 2, left - 2 : left + 3].any() and not is_marked[top + height // 2, left + width // 2]
    )
    with pytest.raises(InputError, match="not an empty folder"):
        model.predict(paths, draw="a")


def test_a_labelled_manifest_gets_its_metrics_from_the_command(model, pair):
    rows = [(pair[0], "happy"), (pair[1], "sad"), (pair[1], "happy"), (WALL, "sad"), (pair[0], "happy"), (pair[0], "")]
    lines = [f"{save(f'{number}.png', pixels)},{label}" for number, (pixels, label) in enumerate(rows)]
    Path("list.csv").write_text("\n".join(["path,expression", *lines]))
    model.save("model.npz")
    done = cli("predict", "model.npz", "list.csv", "--csv")
    assert "On 5 labelled images, the accuracy is 60.0% and the balanced accuracy is 58.3%." in done.stderr
    assert "1 of them got no label" in done.stderr
    assert pd.read_csv(io.StringIO(done.stdout))["label"].isna().tolist() == [False] * 3 + [True, False, False]


def test_values_are_scored_too():
    rng = np.random.default_rng(0)
    x, age = np.float32(rng.normal(size=(40, 3))), rng.normal(size=40).round(2)
    faces = from_arrays(x, age=age, subject=np.arange(40) % 5)
    sweep = {"data": {"task": "regression", "label": "age"}, "model.kind": "ridge"}
    model = jaxface.export(jaxface.run(sweep, faces), data=faces)
    table = model.predict(faces)
    assert table.attrs["metrics"]["mae"] == pytest.approx(metrics.mean_absolute_error(age, table["age"]))
    assert table["true_age"].tolist() == age.tolist()
    faces.table.loc[3, "age"] = "(4)"
    assert "1 more lack a number for age" in model.tabulate(faces, None, 1, None)[1].sentence
