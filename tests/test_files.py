"""jaxface never replaces or deletes what it did not write, and refuses results that are damaged."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from support import FIXTURES, cli, write_images

import jaxface
from jaxface import InputError
from jaxface.deploy import refit
from jaxface.deploy.model import load_model
from jaxface.deploy.overwrite import check_replaceable
from jaxface.interfaces.task import Task
from jaxface.report import write
from jaxface.report.document import Document, Picture, Section
from jaxface.results.folder import claim
from jaxface.results.io import encode_results
from jaxface.results.ledger import Ledger

RESULTS = FIXTURES / "results-1.nc"
MODEL = FIXTURES / "model-1.npz"
links = pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")


@pytest.fixture(scope="module")
def results():
    return jaxface.open_results(RESULTS)


@pytest.fixture(scope="module")
def few_results(results):
    """Quick to save."""
    return results[["test_accuracy"]].reset_coords(drop=True)


@pytest.fixture(autouse=True)
def a_page_that_is_quick_to_draw(monkeypatch):
    section = Section("Answer", pictures=[Picture("headline", "", b"png", b"pdf")])
    monkeypatch.setattr(write.contents, "of_run", lambda *_: Document("Title", "", [section]))


def put(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def snapshot(folder):
    """Every entry below a folder: a file's bytes, or None for a folder."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None
        for path in Path(folder).rglob("*")
    }


def kept(folder="out"):
    return {name: content for name, content in snapshot(Path(folder, "earlier")).items() if content is not None}


def write_in_out(files):
    with claim(Path("out")) as folder:
        for name, text in files.items():
            folder.write(name, text)
        folder.remove_stale()


@pytest.mark.parametrize(
    "names",
    [["report.md", "people.csv", "tables/methods.tex", ".notes.draft"], ["report.md"], ["tables/a.tex"], ["paper.tex"]],
    ids=str,
)
def test_results_copied_into_a_users_folder_leave_it_untouched(names):
    put({f"paper/{name}": "mine" for name in names})
    shutil.copy(RESULTS, "paper/results.nc")
    before = snapshot("paper")
    with pytest.raises(InputError, match=r"not jaxface's .* --out"):
        write.rebuild(Path("paper/results.nc"), Path("paper"))
    assert snapshot("paper") == before


def test_results_alone_and_a_run_that_lost_its_hidden_folder_get_their_report():
    Path("out").mkdir()
    shutil.copy(RESULTS, "out/results.nc")
    write.rebuild(Path("out/results.nc"), Path("out"))
    report = Path("out/report.md").read_bytes()

    shutil.rmtree("out/.jaxface")
    put({"out/report.md": "edited", "out/earlier/results-a.nc": "older"})
    write.rebuild(Path("out"), Path("out"))
    assert Path("out/report.md").read_bytes() == report
    assert Path("out/results.nc").read_bytes() == RESULTS.read_bytes()
    assert kept() == {"files/report.md": b"edited", "results-a.nc": b"older"}

    shutil.rmtree("out/.jaxface")
    shutil.rmtree("out/earlier")
    Path("out/runs.csv").unlink()
    write.rebuild(Path("out"), Path("out"))
    assert Path("out/runs.csv").exists()
    assert kept() == {}


def test_edited_and_foreign_files_move_aside_and_the_rest_stay(capsys):
    write_in_out({"report.md": "1", "runs.csv": "1", "tables/stale.tex": "1", "tables/edited.tex": "1"})
    put({"out/report.md": "edited", "out/tables/edited.tex": "edited too", "out/people.csv": "mine"})
    put({"out/notes.txt": "notes", "out/report.html/inside.txt": "in a folder"})
    write_in_out({"report.md": "2", "runs.csv": "2", "people.csv": "2", "report.html": "2"})

    assert kept() == {
        "files/report.md": b"edited",
        "files/tables/edited.tex": b"edited too",
        "files/people.csv": b"mine",
        "files/report.html/inside.txt": b"in a folder",
    }
    assert "report.md, people.csv, report.html, tables/edited.tex" in capsys.readouterr().err
    assert {Path("out", name).read_text() for name in ("report.md", "runs.csv", "people.csv", "report.html")} == {"2"}
    assert snapshot("out/tables") == {}
    assert Path("out/notes.txt").read_text() == "notes"


def test_a_second_edit_does_not_replace_the_first():
    write_in_out({"report.md": "ours"})
    for edit in ("first", "second"):
        put({"out/report.md": edit})
        write_in_out({"report.md": "ours"})
    assert kept() == {"files/report.md": b"first", "files-2/report.md": b"second"}


def test_only_jaxfaces_drafts_are_swept_up():
    write_in_out({})
    draft = f".{'0a' * 16}.draft"
    theirs = ["out/.notes.draft", "out/tables/.x.draft", f"out/another-run/{draft}"]
    ours = [f"out/{draft}", f"out/figures/{draft}", f"out/.jaxface/work/a/{draft}"]
    put(dict.fromkeys(theirs + ours, ""))
    write_in_out({})
    assert [name for name in theirs + ours if Path(name).exists()] == theirs


@links
def test_links_are_kept_and_never_followed():
    write_in_out({"report.md": "ours", "stale.csv": "ours"})
    put({"paper/report.md": "ours"})
    for name in ("report.md", "stale.csv"):
        Path("out", name).unlink()
        Path("out", name).symlink_to(Path("paper/report.md").resolve())
    Path("out/runs.csv").symlink_to("nowhere")
    write_in_out({"report.md": "new", "runs.csv": "new"})
    assert snapshot("paper") == {"report.md": b"ours"}
    assert [path.is_symlink() for path in Path("out/earlier/files").iterdir()] == [True] * 3

    Path("out/tables").symlink_to(Path("paper").resolve())
    with pytest.raises(InputError, match="tables is a link"):
        write_in_out({"tables/report.md": "new"})
    assert snapshot("paper") == {"report.md": b"ours"}


def test_a_folder_whose_ledger_has_only_names_loses_nothing():
    put({"out/same.csv": "same", "out/report.md": "perhaps edited", "out/stale.csv": "stale", "outside.txt": "mine"})
    names = ["same.csv", "report.md", "stale.csv", "gone.csv", "../outside.txt", str(Path("outside.txt").resolve()), ""]
    put({"out/.jaxface/written.json": json.dumps(names)})
    write_in_out({"same.csv": "same", "report.md": "new"})
    write_in_out({"same.csv": "newer", "report.md": "newer"})
    assert kept() == {"files/report.md": b"perhaps edited", "files/stale.csv": b"stale"}
    assert Path("outside.txt").read_text() == "mine"


@pytest.mark.parametrize("on_disk", ["old", "new"])
def test_a_kill_on_either_side_of_a_write_leaves_the_file_known(on_disk):
    write_in_out({"runs.csv": "old"})
    Ledger(Path("out"), Path("out/.jaxface/written.json")).expect("runs.csv", b"new")
    put({"out/runs.csv": on_disk})
    write_in_out({})
    assert [path.name for path in Path("out").iterdir()] == [".jaxface"]


def test_every_other_results_file_is_kept_once(few_results):
    def save(results):
        with claim(Path("out")) as folder:
            folder.save(results)
        return Path("out/results.nc").read_bytes()

    first = save(few_results.sel(setting=[0]))
    save(few_results.sel(setting=[0]))
    assert kept() == {}
    second = save(few_results.sel(setting=[1]))
    [name] = kept()
    put({f"out/earlier/{name}": "took the name"})
    for setting in (0, 1, 0):
        save(few_results.sel(setting=[setting]))
    put({"out/results.nc": "mine"})
    save(few_results)
    assert sorted(kept().values()) == sorted([first, second, b"took the name", b"mine"])


def test_every_flipped_bit_is_refused(few_results):
    whole = encode_results(few_results)
    ends = [*range(48), *range(len(whole) - 90, len(whole))]
    rng = np.random.default_rng(0)
    for position in [*ends, *rng.integers(len(whole), size=200)]:
        content = bytearray(whole)
        content[position] ^= 1 << rng.integers(8)
        Path("results.nc").write_bytes(content)
        with pytest.raises(InputError, match="its checksum is wrong"):
            jaxface.open_results("results.nc")


def test_a_file_whose_end_is_lost_is_refused(few_results):
    whole = encode_results(few_results)
    for content in (whole[:-512] + bytes(512), whole[:-512], b""):
        Path("results.nc").write_bytes(content)
        with pytest.raises(InputError, match="is damaged"):
            jaxface.open_results("results.nc")


def test_plain_xarray_reads_a_saved_selection_and_can_save_its_own(few_results):
    selection = few_results.sel(setting=[2, 0])
    Path("results.nc").write_bytes(encode_results(selection))
    xr.testing.assert_identical(jaxface.open_results("results.nc"), selection)
    xr.load_dataset("results.nc").isel(fold=[1]).to_netcdf("theirs.nc")
    xr.testing.assert_identical(jaxface.open_results("theirs.nc"), selection.isel(fold=[1]))


def test_export_refuses_all_but_a_model_before_it_reads_the_data(results, monkeypatch):
    monkeypatch.delattr(refit, "open_faces")
    shutil.copy(RESULTS, "results.nc")
    np.save("array.npy", np.arange(3))
    np.savez("images.npz", images=np.arange(3))
    np.savez("header.npz", header="[1]", _names=["header"])
    with np.load(MODEL) as arrays:
        np.savez("added.npz", **arrays, mine=np.arange(3))
    put({"empty.npz": "", "folder/a.txt": "mine"})
    before = snapshot(".")
    for name in before:
        with pytest.raises(InputError, match="is not a jaxface model"):
            jaxface.export(results, name)
    assert snapshot(".") == before


@links
def test_a_model_may_be_replaced_but_not_a_link_to_one():
    shutil.copy(MODEL, "model.npz")
    check_replaceable("model.npz")
    check_replaceable("new.npz")
    Path("latest.npz").symlink_to("model.npz")
    with pytest.raises(InputError, match="is a link"):
        check_replaceable("latest.npz")


def test_predict_keeps_names_that_the_stream_cannot_encode():
    replace(load_model(MODEL), task=Task(("怒", "é", "c", "d"))).save("model.npz")
    write_images(".", ["顔.png"], size=(15, 16))
    narrow_stream = {"PYTHONIOENCODING": "ascii"}
    header, row = cli("predict", "model.npz", "顔.png", "--csv", env=narrow_stream).stdout.splitlines()
    assert header == "image,label,score_怒,score_é,score_c,score_d"
    assert row.startswith("顔.png,")
    assert r"\u9854.png" in cli("predict", "model.npz", "顔.png", env=narrow_stream).stdout


def test_a_cut_entry_of_the_compile_cache_is_rebuilt():
    script = """
from pathlib import Path
from jaxface.engine.compile_cache import keep_compiled_programs

keep_compiled_programs()
import jax

hits = []
jax.monitoring.register_event_listener(lambda event, **details: hits.append(event.endswith("/cache_hits")))
for attempt in range(4):
    hits.clear()
    jax.clear_caches()
    jax.jit(jax.numpy.sin)(1.0)
    print(sum(hits))
    if attempt == 1:
        [entry] = Path("compiled").iterdir()
        entry.write_bytes(entry.read_bytes()[:100])
"""
    environment = os.environ | {"JAXFACE_CACHE": str(Path.cwd())}
    del environment["JAX_COMPILATION_CACHE_DIR"]
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.stdout.split() == ["0", "1", "0", "1"], done.stderr
    assert "compilation cache" not in done.stderr
