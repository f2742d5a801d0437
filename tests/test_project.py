"""The architecture and the docs stay true."""

import ast
import re
import subprocess
import sys
import tomllib
from importlib.util import resolve_name
from pathlib import Path

import pytest
from support import ROOT

import jaxface
from jaxface.config.files import read_sweep, shipped
from jaxface.config.kinds import BUILT_IN
from jaxface.config.unused import built_in_keys

# A stage imports only those before it.
STAGES = ["base", "interfaces", "compute", "data", "transforms", "networks", "training", "estimators", "engine"]
STAGES += ["results", "report", "config", "running", "deploy"]
# The only modules beside the stages are those that users name.
DOORS = ["tables", "plots", "cli", "__main__"]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def imported(source, package):
    """The dotted names that some code imports, in any way and at any depth."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant) and re.fullmatch(r"jaxface(\.\w+)+(:\w+)?", str(node.value)):
            yield node.value.partition(":")[0]  # for `import_module`, or a table of what it imports


def test_the_import_check_sees_every_kind():
    source = "import jaxface.a\ndef f():\n from .. import b\n from .c import d\n import_module('jaxface.e')"
    assert set(imported(source, "jaxface.data")) == {"jaxface.a", "jaxface.b", "jaxface.data.c.d", "jaxface.e"}


def test_imports_run_one_way():
    order = STAGES + DOORS
    assert {path.stem for path in (ROOT / "jaxface").glob("*.py")} == {"__init__", *DOORS}
    for path in set((ROOT / "jaxface").rglob("*.py")) - {ROOT / "jaxface/__init__.py"}:
        parts = path.relative_to(ROOT).with_suffix("").parts
        for name in imported(path.read_text(encoding="utf-8"), ".".join(parts[:-1])):
            assert name != "jaxface", f"{path} imports every stage"
            if name.startswith("jaxface.") and (stage := name.split(".")[1]) in order:
                assert order.index(stage) <= order.index(parts[1]), f"{path} imports {name}"
            elif name.startswith("jaxface.") and stage != "__version__":
                assert name not in {f"jaxface.{public}" for public in jaxface.__all__}, f"{path} imports {name}"


def test_the_engine_names_no_model_transform_or_key():
    words = {name for kinds in BUILT_IN.values() for name in kinds}
    words |= {f"{table}.{key}" for table, names in built_in_keys().items() for key in names}
    for path in (ROOT / "jaxface/engine").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                assert not re.match(r"jaxface\.(transforms|networks|estimators|config)", node.module), path
            if isinstance(node, ast.Constant):
                assert node.value not in words, path


def test_results_and_report_import_no_jax():
    paths = [path for stage in ("results", "report") for path in (ROOT / "jaxface" / stage).rglob("[!_]*.py")]
    modules = [".".join(path.relative_to(ROOT).with_suffix("").parts) for path in paths]
    subprocess.run(
        [sys.executable, "-c", f"import sys, {', '.join(modules)}; assert 'jax' not in sys.modules"], check=True
    )


def test_every_public_name_resolves():
    assert all(getattr(jaxface, name) for name in jaxface.__all__)


def test_the_sweeps_page_has_every_shipped_sweep():
    """The keys and kinds are in keys.md, which test_reference.py checks."""
    text = (ROOT / "docs/sweeps.md").read_text(encoding="utf-8")
    table = text.partition("## Shipped sweeps")[2]
    assert not [name for name in shipped() if f"`{name}`" not in table]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_docs_links_lead_somewhere_and_their_examples_run(page):
    """Blocks marked `console`, or `py`, need a network, a cluster or minutes, and are not run."""
    text = page.read_text(encoding="utf-8")
    assert text.startswith("# ")
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists(), link
    for code in blocks(page, "py"):
        if name := re.match(r"# (\S+\.py)\n", code):  # a file that a sweep on the page names
            Path(name[1]).write_text(code, encoding="utf-8")
    for toml in blocks(page, "toml"):
        assert read_sweep(tomllib.loads(toml)).rows
        if name := re.match(r"# (\S+\.toml)", toml):
            Path(name[1]).write_text(toml, encoding="utf-8")
    for line in "".join(blocks(page, "sh")).splitlines():
        subprocess.run(f'"{sys.executable}" -m {line}', shell=True, check=True)
    if code := "\n".join(blocks(page, "python")):
        subprocess.run([sys.executable, "-c", code], check=True)
