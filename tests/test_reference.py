"""The generated reference is current and complete, and its examples run."""

import doctest
import inspect
import re
import sys
import tomllib

import pytest
from support import ROOT

import jaxface
from jaxface.config.grid import Top
from jaxface.config.kinds import BUILT_IN
from jaxface.config.unused import built_in_keys
from jaxface.data.options import Data

sys.path.insert(0, str(ROOT / "docs"))
import api_page
import generate
import keys_page

ENTRIES = api_page.entries(jaxface.__all__)
for_each_entry = pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def key_rows():
    """The cells of each row of keys.md, by its key."""
    rows = {}
    for key, rest in re.findall(r"^\| `([\w.]+)` \| (.*\|.*\|.*) \|$", page("keys.md"), re.MULTILINE):
        rows[key] = [cell.strip() for cell in rest.split("|")]
    return rows


def run_examples(text, name, names):
    """Run doctest lines, and return the names that there are afterwards."""
    examples = doctest.DocTestParser().get_doctest(text, names, name, filename=None, lineno=0)
    complaints = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    outcome = runner.run(examples, out=complaints.append, clear_globs=False)
    assert outcome.attempted
    assert not outcome.failed, "".join(complaints)
    return examples.globs


@pytest.mark.parametrize("name", generate.PAGES)
def test_the_generated_pages_are_current(name):
    assert page(name) == generate.PAGES[name](), "run `python docs/generate.py`"


def test_every_public_name_has_one_topic():
    listed = [name for names in api_page.TOPICS.values() for name in names]
    assert sorted(listed) == sorted(jaxface.__all__)


def test_every_method_with_an_example_is_listed():
    with_examples = set()
    for name in jaxface.__all__:
        if inspect.isclass(owner := getattr(jaxface, name)):
            methods = inspect.getmembers(owner, inspect.isroutine)
            with_examples |= {f"{name}.{member}" for member, method in methods if ">>> " in (method.__doc__ or "")}
    assert "Model.predict" in with_examples
    assert with_examples <= {entry.name for entry in ENTRIES}


@for_each_entry
def test_a_public_name_documents_its_arguments_its_result_and_an_example(entry):
    sections = entry.sections
    assert sections[api_page.SUMMARY]
    assert sections.get("Example", "").startswith(">>> ")
    if inspect.isclass(entry.target) or not entry.is_called:
        assert "Attributes" in sections or "Args" in sections
    else:
        assert sections.get("Returns")
    if entry.is_called:
        items = api_page.items(sections.get("Args", ""))
        documented = [name.lstrip("*") for names in items for name in names.split(", ")]
        assert sorted(documented) == sorted(entry.signature.parameters)
        assert all(items.values())


def test_signatures_print_nothing_that_varies_between_processes():
    signatures = "".join(re.findall(r"^```py\n(.*?)^```", page("api.md"), re.MULTILINE | re.DOTALL))
    assert "hog(image, cell=6, orientations=9)\n" in signatures
    assert "<" not in signatures  # as in <function f at 0x...>


def test_every_key_has_a_row():
    keys = {f"{table}.{name}" for table, names in built_in_keys().items() for name in names}
    keys -= {f"test_data.{name}" for name in Data.model_fields}  # one sentence stands for these
    assert set(key_rows()) == keys | set(Top.model_fields)


@pytest.mark.parametrize("key", BUILT_IN)
def test_every_kind_is_a_choice_of_its_key(key):
    _, takes, _ = key_rows()[key]
    assert re.findall(r"`(.+?)`", takes) == list(BUILT_IN[key])


@pytest.mark.parametrize(
    ("key", "default", "takes"),
    [
        ("image.margin", "`0`", "a number > -0.5 and ≤ 2"),
        ("split.repeats", "`1`", "a whole number ≥ 1 and ≤ 1,000"),
        ("split.folds", "`5`", "a whole number ≥ 2 and ≤ 1,000,000, or `loso`"),
        ("augment.mirror", "`false`", "`true`, `false`"),
        ("augment.copies", "`7`; `1` if they are only mirrored", "a whole number ≥ 0 and ≤ 1,000"),
        ("model.kernel", "`linear` for `ridge`; `rbf` for `svm`", "`linear`, `rbf`"),
        ("model.channels", "`[[16, 32, 64]]`", "a whole number ≥ 1 and ≤ 1,000,000, or a list"),
    ],
)
def test_defaults_and_ranges_are_read_from_the_code(key, default, takes):
    assert key_rows()[key][:2] == [default, takes]


def test_words_never_replace_a_default_that_a_signature_has():
    declared = keys_page.declarations()
    for table, section in tomllib.loads(page("keys.toml"))["tables"].items():
        for name, words in section["keys"].items():
            has_default = any(item.default for item in declared[f"{table}.{name}"])
            if has_default and isinstance(words, dict):
                assert "{signature}" in words.get("default", "{signature}"), name


@pytest.fixture(scope="module")
def shared_names():
    return run_examples(api_page.SET_UP, "the set-up", {"__name__": "__main__"})


@pytest.mark.slow
@for_each_entry
def test_the_examples_run(entry, shared_names):
    try:
        run_examples(entry.sections["Example"], entry.name, shared_names)
    finally:
        shared_names["plt"].close("all")
