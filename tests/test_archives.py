"""An archive unpacks to exactly what was packed, or is refused with a reason."""

import io
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

from jaxface import InputError
from jaxface.data.storage import tree

FILES = {f"{label}/{i}.png": np.random.default_rng(i).bytes(700) for i, label in enumerate("aab")}
ZIP_METHODS = {"deflate.zip": zipfile.ZIP_DEFLATED, "bz2.zip": zipfile.ZIP_BZIP2, "lzma.zip": zipfile.ZIP_LZMA}


def pack(name, files):
    if name.endswith(".zip"):
        with zipfile.ZipFile(name, "w", ZIP_METHODS.get(name, zipfile.ZIP_STORED)) as archive:
            for member, content in files.items():
                archive.writestr(member, content)
    else:
        compression = name.partition(".tar")[2].lstrip(".")
        with tarfile.open(name, f"w:{compression}", format=tarfile.GNU_FORMAT) as archive:
            for member, content in files.items():
                header = tarfile.TarInfo(member)
                header.size = len(content)
                archive.addfile(header, io.BytesIO(content))
    return Path(name)


def unpacked(archive):
    root = tree.unpack(archive)
    return {name: (root / name).read_bytes() for name in tree.list_files(root)}


@pytest.mark.parametrize("name", ["a.tar.gz", "a.tar.bz2", "a.tar.xz", *ZIP_METHODS])
@pytest.mark.parametrize("damage", ["flipped", "cut"])
def test_a_damaged_archive_is_refused(name, damage):
    whole = pack(name, FILES).read_bytes()
    assert unpacked(Path(name)) == FILES
    for share in (0.1, 0.4, 0.7):
        position = int(share * len(whole))
        content = bytearray(whole)
        if damage == "flipped":
            content[position] ^= 4
        else:
            del content[position:]
        archive = Path(f"{position}-{name}")
        archive.write_bytes(content)
        with pytest.raises(InputError, match=f"{name} is damaged"):
            tree.unpack(archive)


def test_a_damaged_header_does_not_pass_for_the_end_of_a_tar():
    archive = pack("a.tar", FILES)
    archive.write_bytes(archive.read_bytes().replace(b"b/2.png", b"c/2.png"))
    with pytest.raises(InputError, match="bad checksum"):
        tree.unpack(archive)


@pytest.mark.parametrize("name", ["a.zip", "a.tar"])
@pytest.mark.parametrize("member", ["C:/x.png", "a/C:/x.png", "a/b/d:x.png", "a\\C:\\x.png"])
def test_a_drive_letter_is_refused_in_any_part_of_a_path(name, member):
    with pytest.raises(InputError, match="outside the archive"):
        tree.unpack(pack(name, {member: b"x"}))


@pytest.mark.parametrize("files", [{".": b"x"}, {"a": b"x", "a/b.png": b"y"}], ids=["no name", "file and folder"])
def test_names_that_cannot_be_unpacked_are_refused(files):
    with pytest.raises(InputError, match="is damaged"):
        tree.unpack(pack("a.tar", files))


def zip_without_the_utf8_flag(name):
    """`zipfile` sets the flag for any name that is not ASCII, so the name goes in afterwards."""
    placeholder = "x" * len(name)
    archive = pack("a.zip", {placeholder: b"pixels"})
    archive.write_bytes(archive.read_bytes().replace(placeholder.encode(), name))
    return archive


def test_a_zip_from_macos_keeps_its_accents():
    assert unpacked(zip_without_the_utf8_flag("colère/1.png".encode())) == {"colère/1.png": b"pixels"}


def test_a_zip_with_names_in_a_code_page_gets_a_remedy():
    with pytest.raises(InputError, match="not in UTF-8; unpack it yourself"):
        tree.unpack(zip_without_the_utf8_flag("colère/1.png".encode("cp437")))


@pytest.mark.parametrize("name", ["labels.jsonl", "labels.XLSX", "labels.xls", "labels.ods"])
def test_tables_are_known_by_name_not_to_be_images(name):
    assert tree.NOT_IMAGE.search(name)
