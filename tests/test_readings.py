"""Where labels come from: a folder gets its one sound reading, or a question whose every answer works."""

import itertools
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
from support import offered, write_images

import jaxface
from jaxface import InputError
from jaxface.config.files import read_sweep
from jaxface.running.study import prepare

PEOPLE, MOODS = ["ann", "bob", "cy", "di", "ed"], ["happy", "sad"]
SHOTS = [(person, mood, take) for person in PEOPLE for mood in MOODS for take in (1, 2)]
TRUTH = [[person, mood] for person, mood, _ in SHOTS]


def names(template):
    return [template.format(person=p, mood=m, take=t, n=n) for n, (p, m, t) in enumerate(SHOTS)]


def table(paths, path="path"):
    return pd.DataFrame({path: paths, "subject": [row[0] for row in TRUTH], "label": [row[1] for row in TRUTH]})


def truth_of(faces):
    return sorted(faces.table[["subject", "label"]].values.tolist())


def cohort(source, **keys):
    return prepare(read_sweep({"model.kind": "knn", "split.folds": 2}, keys), source).cohort


def question(source, **keys):
    with pytest.raises(InputError) as error:
        cohort(source, **keys)
    return error


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("train_set/{}", "test_set/{}"),
        ("TrainingData/{}", "TestingData/{}"),
        ("trainset/{}", "testset/{}"),
        ("seg_train/seg_train/{}", "seg_test/seg_test/{}"),
        ("all/Train Images/{}", "all/held-out/{}"),
        ("train2017/{}", "test2017/{}"),
        ("{}/training", "{}/evaluation"),
        ("train_{}", "test_{}"),
    ],
)
@pytest.mark.parametrize("classes", [MOODS, ["invalid", "valid"]])
def test_split_folders_are_no_classes(train, test, classes):
    if "_{}" in train and "valid" in classes:
        classes = ["good", "poor"]
    folders = {(role, name): part.format(name) for role, part in (("test", test), ("train", train)) for name in classes}
    faces = jaxface.load(write_images("faces", [f"{folder}/1.png" for folder in folders.values()]))
    assert sorted(map(tuple, faces.table[["split", "label"]].values)) == list(folders)


@pytest.mark.parametrize("classes", [["invalid", "valid"], ["bus", "train"], ["control", "test"]])
def test_classes_that_sound_like_a_split_are_classes(classes):
    faces = jaxface.load(write_images("faces", [f"{name}/1.png" for name in classes]))
    assert faces.table.drop(columns="path").to_dict("list") == {"label": classes}


@pytest.mark.parametrize(
    "template", ["{person}/{mood}/{n}.png", "set/{mood}/{person}/{n}.png", "{mood}/x/{person}/{n}.png"]
)
def test_two_levels_are_a_question_and_every_answer_works(template):
    answers = offered(question(write_images("faces", names(template))))
    found = [
        (read.classes, read.people) for read in (cohort("faces", **keys | {"split.by": "image"}) for keys in answers)
    ]
    assert sorted(found) == [(PEOPLE, []), (PEOPLE, MOODS), (MOODS, []), (MOODS, PEOPLE)]


def test_a_level_that_a_pattern_leaves_out_may_be_the_people():
    write_images("faces", names("{mood}/{person}/{n}.png"))
    for keys in ({"data.pattern": "{label}/*/*"}, {"data.layout": "folders"}):
        assert offered(question("faces", **keys)) == [{"data.pattern": "{label}/{subject}/*"}, {"split.by": "image"}]


def test_a_pattern_of_file_names_gains_the_folders_of_people():
    write_images("faces", names("{person}/{mood}_{n}.png"))
    assert offered(question("faces", **{"data.pattern": "{label}_*"}))[0] == {"data.pattern": "{subject}/{label}_*"}


def test_folders_that_say_how_files_are_kept_are_not_taken_for_classes():
    write_images("faces", ["aligned/1.png", "original/1.png"])
    assert offered(question("faces")) == [{"data.layout": "folders"}]


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("labels.csv", lambda rows, path: rows.to_csv(path, sep="\t", encoding="utf-16", index=False)),
        ("info.csv", lambda rows, path: rows.set_axis(["photo", "who", "mood"], axis=1).to_csv(path, index=False)),
        ("truth.json", lambda rows, path: rows.to_json(path)),
        ("list.txt", lambda rows, path: rows[["label", "path"]].to_csv(path, sep=" ", header=False, index=False)),
        ("labels.parquet", lambda rows, path: path.write_bytes(b"PAR1")),
        ("sheet.xls", lambda rows, path: path.write_bytes(b"\xd0\xcf")),
    ],
)
def test_a_label_file_that_is_not_understood_is_named(name, write):
    write(table(paths := names("{person}/{n}.png")), write_images("faces", paths) / name)
    assert offered(question("faces")) == [{"data.layout": "folders"}, {"data.manifest": name}]
    assert f"{name} was not read" in " ".join(cohort("faces", **{"data.layout": "folders"}).findings)


def test_notes_beside_class_folders_are_no_label_files():
    root = write_images("faces", names("{mood}/{n}.png"))
    (root / "about.txt").write_text("Taken on 1, 2, 3, 4 and 5 May; see 0.png.")
    (root / "classes.txt").write_text("happy\nsad\n")
    (root / "SHA256SUMS.txt").write_text("".join(f"abc {name}\n" for name in names("{mood}/{n}.png")))
    (root / "ages.csv").write_text("name,age\nann,30\n")
    assert cohort("faces").classes == MOODS


@pytest.mark.parametrize("predicted", [["sad", *["happy", "happy", "sad", "sad"] * 5][:20], ["yes", "no"] * 10])
@pytest.mark.parametrize("packed", [False, True])
def test_a_table_that_disagrees_with_class_folders_is_a_question(predicted, packed):
    source = write_images("faces", paths := names("{mood}/{n}.png"))
    pd.DataFrame({"image": paths, "label": predicted}).to_csv("faces/predictions.csv", index=False)
    source = shutil.make_archive("packed", "zip", "faces") if packed else source
    by_folders, by_table = (cohort(source, **keys) for keys in offered(question(source)))
    assert [by_folders.classes[label] for label in by_folders.labels] == [
        name.split("/")[0] for name in by_folders.names
    ]
    assert [by_table.classes[label] for label in by_table.labels] == predicted


@pytest.mark.parametrize(
    "template", ["{mood}/{n}.png", "{person}/{n}.png", "batch{take}/{n}.png", "{person}{take}/{n}.png"]
)
def test_a_table_that_explains_the_folders_is_taken(template):
    write_images("faces", paths := names(template))
    table(paths).to_csv("faces/list.csv", index=False)
    assert truth_of(jaxface.load("faces")) == TRUTH


def test_a_table_without_people_beside_their_folders_offers_both():
    write_images("faces", paths := names("{person}/{n}.png"))
    table(paths).drop(columns="subject").to_csv("faces/list.csv", index=False)
    read = cohort("faces", **offered(question("faces"))[-1])
    assert (read.classes, read.people) == (MOODS, PEOPLE)


def test_a_table_of_people_alone_takes_its_labels_from_the_folders():
    write_images("faces", paths := names("{mood}/{n}.png"))
    table(paths).drop(columns="label").to_csv("faces/who.csv", index=False)
    assert truth_of(jaxface.load("faces")) == TRUTH


def test_known_names_in_folders_that_sort_them_otherwise_leave_the_label_open():
    write_images("faces", ["a/KA.HA1.1.tiff", "a/KA.SA1.2.tiff", "b/NA.HA1.3.tiff", "b/KA.SA2.4.tiff"])
    assert offered(question("faces")) == [{"data.label": "expression"}, {"data.label": "folder"}]


def write_workbook(rows, path):
    with pd.ExcelWriter(path) as workbook:
        pd.DataFrame({"About": ["my faces"]}).to_excel(workbook, sheet_name="notes", index=False)
        rows.to_excel(workbook, sheet_name="images", index=False, startrow=2)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("metadata.jsonl", lambda rows, path: rows.to_json(path, orient="records", lines=True)),
        ("faces.xlsx", write_workbook),
        ("list.txt", lambda rows, path: rows.to_csv(path, sep=" ", index=False)),
        ("list.txt", lambda rows, path: path.write_text("Image list for my study\n" + rows.to_string(index=False))),
    ],
)
def test_other_formats_of_table(name, write):
    write(table(paths := names("in/{n}.png"), "file_name"), write_images("faces", paths) / name)
    assert truth_of(jaxface.load("faces")) == truth_of(jaxface.load(f"faces/{name}")) == TRUTH


@pytest.mark.parametrize("source", ["faces", "faces/list.xlsx"])
def test_a_workbook_without_its_package_names_the_extra(source, monkeypatch):
    paths = names("{mood}/{n}.png")
    write_workbook(table(paths), write_images("faces", paths) / "list.xlsx")
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(InputError, match=r"list\.xlsx is an Excel workbook.*pip install '\.\[xlsx\]'"):
        jaxface.load(source, skip_bad=True)


def test_a_bare_list_is_paths_and_labels():
    write_images("faces", ["Image/1.png", "Image/2.png"])
    Path("faces/Labels").mkdir()
    Path("faces/Labels/list.txt").write_text("2.png 5\n1.png  7 \n")
    faces = jaxface.load("faces")
    assert (faces.column("label"), [Path(files[0]).name for files in faces.store]) == (["5", "7"], ["2.png", "1.png"])


@pytest.mark.parametrize(("manifest", "prefix"), [("{}/metadata.csv", ""), ("{}_labels.csv", "{}/")])
def test_a_table_for_each_part_of_a_split_is_one_set(manifest, prefix):
    for role, rows in (("train", slice(12)), ("test", slice(12, None))):
        write_images(f"faces/{role}", paths := names("{n}.png"))
        table([prefix.format(role) + path for path in paths])[rows].to_csv(
            f"faces/{manifest.format(role)}", index=False
        )
    faces = jaxface.load("faces")
    assert truth_of(faces) == TRUTH
    assert set(faces.table.query("split == 'test'")["subject"]) == {"di", "ed"}


def test_matlabs_rows_are_images_by_column_or_else_features():
    images = np.random.default_rng(0).integers(0, 256, (4, 16, 16), np.uint8)
    rows = np.stack([image.ravel(order="F") for image in images]).astype(float)
    scipy.io.savemat("a.mat", {"fea": rows, "gnd": [[1.0], [2], [1], [10]]})
    np.testing.assert_array_equal(jaxface.load("a.mat").images(), images)
    assert jaxface.load("a.mat").column("label") == ["1", "2", "1", "10"]
    scipy.io.savemat("a.mat", {"fea": rows - 300, "gnd": [1, 2, 1, 2]})
    np.testing.assert_array_equal(jaxface.load("a.mat").store, rows - 300)


@pytest.mark.parametrize("name", ["a.mat", "a.xlsx", "a.jsonl"])
@pytest.mark.parametrize("content", [b"", b"[1, 2]", b"\xff\x00 junk" * 40])
def test_a_damaged_table_or_matrix_is_named(name, content):
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        jaxface.load(name)


@pytest.mark.parametrize(
    ("on_disk", "listed"),
    [
        ("lists/{n}.png", "{n}"),
        ("lists/x{n}.PNG", "X{n}.png"),
        ("lists/all/{mood}/{n}.png", "{n}.png"),
        ("lists/all/{mood}/{take}{person}.png", "D:\\old\\{mood}\\{take}{person}.png"),
        ("images/{n}.png", "{n}"),
        ("shots/{n}.png", "shots/{n}.png"),
    ],
)
def test_a_manifests_images_are_found_where_there_is_one_match(on_disk, listed):
    write_images("data", names(on_disk))
    Path("data/lists").mkdir(exist_ok=True)
    table(names(listed)).to_csv("data/lists/a.csv", index=False)
    found = [Path(files[0]) for files in jaxface.load("data/lists/a.csv").store]
    assert found == [Path("data", name).resolve() for name in names(on_disk)]


def test_several_matches_or_none_ask_for_the_root():
    write_images("data", names("big/{n}.png") + names("small/{n}.png"))
    table(names("{n}.png")).to_csv("data/a.csv", index=False)
    roots = [Path(keys["data.root"]) for keys in offered(question("data/a.csv"))]
    assert [root.name for root in roots] == ["big", "small"]
    Path("sweeps").mkdir()
    Path("data/a.csv").rename("sweeps/a.csv")
    with pytest.raises(InputError, match=r"data\.root = "):
        jaxface.load("sweeps/a.csv")
    Path("sweeps/a.toml").write_text("data = { source = 'a.csv', root = '../data/small' }\nmodel.kind = 'knn'")
    model = jaxface.export(jaxface.run("sweeps/a.toml"))
    assert model.predict(roots[1] / "2.png")["label"].item() == "sad"


def test_a_pattern_adds_columns_to_a_manifest():
    write_images("faces", paths := names("{person}_Lee_{n:04}.png"))
    table(paths).drop(columns="subject").to_csv("faces/a.csv", index=False)
    for source in ("faces", "faces/a.csv"):
        assert truth_of(jaxface.load(source, pattern="{subject}_{#}.png")) == [[f"{p}_Lee", m] for p, m in TRUTH]
    assert jaxface.load("faces/a.csv", pattern="*_{take:#}.png").column("take")[3] == "0003"
    with pytest.raises(InputError, match=r"the label 'happy', but data\.pattern gives 'ann'"):
        jaxface.load("faces/a.csv", pattern="{label}_*")


@pytest.mark.parametrize("keys", [{}, {"pattern": "{label}/*.pgm"}])
def test_files_marked_bad_are_skipped(keys):
    faces = jaxface.load(write_images("faces", ["a/1.pgm", "b/1.pgm", "b/2.pgm.bad"]), **keys)
    assert (faces.column("path"), len(faces.skipped)) == (["a/1.pgm", "b/1.pgm"], 1)


def test_skip_bad_passes_bad_boxes_blank_paths_and_junk_rows():
    write_images("faces", paths := names("{n}.png"))
    rows = table(paths).assign(x="1", y=1, width=8, height=8)
    rows.loc[0, "x"], rows.loc[1, "x"], rows.loc[2, "x"], rows.loc[4, "path"] = "600", "", "n/a", ""
    rows.to_csv("faces/a.csv", index=False)
    read = cohort("faces/a.csv", **{"image.crop": "box", "data.skip_bad": True})
    assert list(read.names) == [paths[3], *paths[5:]] and "4 file(s) were skipped" in " ".join(read.findings)

    pixels = " ".join(["7"] * 2304)
    Path("fer.csv").write_text(f"emotion,pixels\n3,{pixels}\n3,1 2\n9,{pixels}\n3,{pixels},x\n4,{pixels}\n,\n3,\n")
    with pytest.raises(InputError, match="skip_bad"):
        jaxface.load("fer.csv")
    faces = jaxface.load("fer.csv", skip_bad=True)
    assert (faces.column("label"), len(faces.skipped)) == (["happy", "sad"], 4)


def test_pointing04s_names_and_boxes():
    write_images(
        "faces", ["Person01/person01109-60+30.jpg", "Person02/person02200+0-90.jpg", "Front/personne01146+0+0.jpg"]
    )
    Path("faces/Person01/person01109-60+30.txt").write_text("person01109-60+30.jpg\n\nFace\n6\n7\n4\n2\n")
    rows = jaxface.load("faces").table.drop(columns="path")
    assert rows.iloc[0].to_dict() == {
        "subject": "01", "series": "1", "tilt": "-60", "pan": "30",
        "box_x": 4, "box_y": 6, "box_width": 4, "box_height": 2,
    }  # fmt: skip
    assert rows["pan"].tolist() == ["30", "-90"]


def test_the_real_pointing04(pointing04):
    keys = {"data.label": "pan", "data.where": {"tilt": 0}, "image.crop": "box"}
    faces, read = jaxface.load(pointing04), cohort(pointing04, **keys)
    assert (len(faces), faces.table["tilt"].nunique(), faces.table["box_x"].count()) == (2790, 9, 2790)
    assert (read.classes, len(read.people)) == ([str(pan) for pan in range(-90, 91, 15)], 15)
    assert read.mirror_classes().tolist() == list(range(12, -1, -1))


def test_extended_yale_b():
    shots = ["P00A+000E+00.pgm", "P00A-035E+15.pgm", "P00_Ambient.pgm", "P00A+095E+00.pgm.bad"]
    faces = jaxface.load(write_images("faces", [f"yaleB01/yaleB01_{shot}" for shot in shots]))
    assert faces.table[["subject", "azimuth", "elevation"]].values.tolist() == [
        ["yaleB01", "0", "0"],
        ["yaleB01", "-35", "15"],
    ]
    assert len(faces.skipped) == 2


def test_orl_has_people_and_no_other_label():
    write_images("faces", [f"s{person}/{take}.pgm" for person, take in itertools.product((1, 2, 10), (1, 2))])
    (answer,) = offered(question("faces"))
    assert cohort("faces", **answer).classes == ["s1", "s2", "s10"]


def test_a_mapping_is_read_as_an_npz_is():
    arrays = {"images": np.random.default_rng(0).integers(0, 256, (20, 6, 5), np.uint8), **table(range(20)).iloc[:, 1:]}
    np.savez("a.npz", **{key: np.array(list(values)) for key, values in arrays.items()})
    given, saved = (jaxface.run({"model.kind": "knn"}, jaxface.load(source)) for source in (arrays, "a.npz"))
    assert given.attrs["data_fingerprint"] == saved.attrs["data_fingerprint"]
    with pytest.raises(InputError, match="pass them again"):
        jaxface.export(given)
    assert jaxface.export(given, data=arrays).predict(arrays)["label"].tolist() == [mood for _, mood in TRUTH]


BIG = np.random.default_rng(0).normal(size=(300, 20, 20))


@pytest.mark.parametrize(
    "call",
    [
        lambda: jaxface.load(BIG),
        lambda: jaxface.load([BIG, BIG]),
        lambda: jaxface.load(BIG.tolist()),
        lambda: jaxface.load(pd.DataFrame(BIG[:, 0])),
        lambda: jaxface.load("demo", label=BIG),
        lambda: jaxface.load("demo", where={"pose": BIG}),
        lambda: jaxface.load({"images": [BIG[0], BIG[0, 1:]], "label": [1, 2]}),
        lambda: jaxface.run(BIG),
        lambda: jaxface.run({}, (BIG, BIG)),
        lambda: jaxface.run({"data": BIG}),
        lambda: jaxface.run({"seeds": BIG}),
        lambda: jaxface.run({"data.source": BIG}),
        lambda: jaxface.run({"model.hidden": BIG}),
    ],
)
def test_no_message_prints_an_array(call):
    with pytest.raises(InputError) as error:
        call()
    assert len(str(error.value)) < 300


def test_a_run_says_what_it_read(capsys):
    write_images("faces", paths := names("{n}.png"))
    table(paths).rename(columns={"subject": "Actor"})[1:].to_csv("faces/a.csv", index=False)
    jaxface.run({"model.kind": "knn"}, "faces")
    assert capsys.readouterr().err.splitlines() == [
        "Read 19 images of 5 people. The people come from the column Actor of a.csv.",
        "The classes come from the column label of a.csv: happy (9), sad (10).",
        "1 image(s) are not in a.csv: 0.png.",
    ]
    jaxface.run({"model.kind": "knn", "split.by": "image"}, "faces")
    assert "The split is by image" in capsys.readouterr().err


def test_the_report_says_when_validation_rows_are_the_test():
    write_images("faces", names("train/{mood}/{n}.png") + names("val/{mood}/{n}.png")[:4])
    results = jaxface.run({"model.kind": "knn"}, "faces", out="out")
    assert "validation rows serve as the test" in " ".join(json.loads(results.attrs["findings"]))
    assert "validation rows" in Path("out/tables/headline.tex").read_text()


def test_rows_are_chosen_under_every_spelling_that_an_edited_table_has():
    faces = jaxface.load({"features": np.eye(4), "label": ["happy", "happy", "sad", "happy"]})
    faces.table.loc[1, "label"] = "Happy"
    assert faces.where({"label": "happy"}).column("path") == ["row 1", "row 2", "row 4"]
    assert faces.where({}, drop={"label": "happy"}).column("path") == ["row 3"]


def test_known_names_in_folders_of_another_column_take_that_as_the_label():
    write_images("faces", ["front/AF01ANS.JPG", "front/AF02HAS.JPG", "side/AF01HAFL.JPG", "side/AF02ANFL.JPG"])
    assert jaxface.load("faces").column("label") == ["front", "front", "side", "side"]
