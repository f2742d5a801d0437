"""The architecture and the docs stay true."""

import ast
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support import ROOT

import jaxface
from jaxface.config.files import read_sweep, shipped
from jaxface.config.grid import Top
from jaxface.config.kinds import BUILT_IN
from jaxface.config.unused import built_in_keys

# A stage imports only those before it.
STAGES = ["errors", "system", "interfaces", "devices", "programs", "data", "arrays", "transforms", "networks"]
STAGES += ["training", "estimators", "engine", "results", "report", "tables", "plots", "runner", "config", "study"]
STAGES += ["experiment", "custom", "deploy", "cli", "__main__"]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def test_imports_run_one_way():
    for path in set((ROOT / "jaxface").rglob("*.py")) - {ROOT / "jaxface/__init__.py"}:
        stage = path.relative_to(ROOT / "jaxface").with_suffix("").parts[0]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("jaxface"):
                for name in {f"{node.module}.{alias.name}".split(".")[1] for alias in node.names} - {"__version__"}:
                    assert STAGES.index(name) <= STAGES.index(stage), f"{path} imports {name}"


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


def test_the_reference_has_every_key_kind_and_shipped_sweep():
    text = (ROOT / "docs/sweeps.md").read_text(encoding="utf-8")
    keys = {f"{table}.{key}" for table, names in built_in_keys().items() for key in names}
    # One row stands for the keys that [test_data] shares with [data].
    keys -= {f"test_{key}" for key in keys if key.startswith("data.")}
    assert "| `test_data.*` |" in text
    assert set(re.findall(r"^\| `(\w+\.\w+)` \|", text, re.MULTILINE)) == keys
    names = [*Top.model_fields, *(name for kinds in BUILT_IN.values() for name in kinds), *shipped()]
    assert not [name for name in names if f"`{name}`" not in text]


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
