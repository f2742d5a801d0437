"""The public names' signatures and docstrings → api.md.

Signatures have no annotations, whose text would depend on the versions of Python and of the libraries.
"""

import ast
import inspect
import itertools
import re
import sys
import textwrap
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import jaxface

INTRODUCTION = """\
# Python reference

<!-- Written by `python docs/generate.py`. Edit the docstrings, and run that again. -->

This page has every public name. [Python](python.md) is the guide, and [Keys](keys.md) has what a sweep may say.
"""
SET_UP = """\
>>> import jax
>>> import jax.numpy as jnp
>>> import matplotlib.pyplot as plt
>>> import numpy as np
>>> import optax
>>> import jaxface
>>> faces = jaxface.load("demo")
>>> mlp = {"name": "mlp", "train.learning_rate": [0.3, 1.0], "train.momentum": [0.0, 0.6], "train.epochs": 30}
>>> pca = {"name": "pca", "model.kind": "knn", "projection.kind": "pca", "projection.dims": 10}
>>> sweep = {"seeds": 2, "image": {"height": 15, "width": 16}, "split": {"folds": 3}, "variant": [mlp, pca]}
>>> results = jaxface.run(sweep, faces, keep_params=True)
"""
# The sections of the page. A module stands for all its public names.
TOPICS = {
    "Data": ["load", "Faces"],
    "Sweeps": ["run", "sweep_model", "InputError"],
    "Results": ["open_results", "write_report", "get_params"],
    "Tables": ["tables"],
    "Plots": ["plots"],
    "Exported models": ["export", "load_model", "predict", "Model"],
    "Your own models": ["Network", "Estimator", "PureEstimator"],
    "Pure pieces": ["mlp", "gdm", "gdx", "rprop", "hog", "lbp", "fit_projection"],
}
# The members that are meant for users. The others serve the package's own stages.
MEMBERS = {
    "Faces": ["images", "column", "take", "where"],
    "Model": ["predict", "save", "describe"],
    "Network": ["from_equinox", "from_flax"],
    "mlp": ["init", "apply"],
}
# An instance has no docstring of its own. Its entry is the string that follows its assignment in this module.
INSTANCES = {"mlp": "jaxface.networks.mlp"}
SUMMARY = "Summary"
_HEADING = re.compile(r"^(Args|Attributes|Returns|Raises|Example):\n", re.MULTILINE)
_LIST_TITLES = {"Args": "Arguments", "Attributes": "Attributes", "Raises": "Raises"}
_LINE_LENGTH = 100


@dataclass(frozen=True)
class Entry:
    """One public name.

    Attributes:
        name: its dotted path below `jaxface`.
        target: the object itself.
        docstring: its docstring, without the indentation.
    """

    name: str
    target: Any
    docstring: str

    @property
    def sections(self) -> dict[str, str]:
        """The text under each heading of the docstring. What comes before any heading is under `SUMMARY`."""
        summary, *rest = _HEADING.split(self.docstring)
        sections = {SUMMARY: summary.strip()}
        for heading, text in zip(rest[::2], rest[1::2], strict=True):
            sections[heading] = textwrap.dedent(text).strip()
        return sections

    @property
    def is_called(self) -> bool:
        """Whether users call it. A class without `Args` is one that they are given, subclass or catch."""
        if inspect.isclass(self.target):
            return "Args" in self.sections
        return callable(self.target)

    @property
    def signature(self) -> inspect.Signature:
        """Its arguments, without annotations or `self`."""
        parameters = inspect.signature(self.target).parameters.values()
        bare = [item.replace(annotation=item.empty) for item in parameters if item.name != "self"]
        return inspect.Signature(bare)


def entries(names: list[str]) -> list[Entry]:
    """The entries for some of `jaxface.__all__`, each followed by those of its members."""
    found = []
    for name in names:
        target = getattr(jaxface, name)
        if isinstance(target, ModuleType):
            members = target.__all__
        else:
            members = MEMBERS.get(name, [])
            found.append(Entry(name, target, _docstring(name, target)))
        for member in members:
            path = f"{name}.{member}"
            function = getattr(target, member)
            found.append(Entry(path, function, _docstring(path, function)))
    return found


def items(section: str) -> dict[str, str]:
    """The `names: text` items of a section such as `Args`. An indented line continues the item before it."""
    unwrapped = re.sub(r"\n +", " ", section)
    found = {}
    for line in unwrapped.splitlines():
        names, _, text = line.partition(": ")
        found[names] = text
    return found


def render() -> str:
    blocks = [INTRODUCTION.strip(), _contents(), "## Set-up"]
    blocks.append("The examples share these names. The demo's faces are synthetic, so nothing is downloaded.")
    blocks.append(_fenced("pycon", SET_UP.strip()))
    for topic, names in TOPICS.items():
        blocks.append(f"## {topic}")
        for name in names:
            if isinstance(module := getattr(jaxface, name), ModuleType):
                blocks.append(inspect.cleandoc(module.__doc__))
        for entry in entries(names):
            blocks += _entry_blocks(entry)
    return "\n\n".join(blocks) + "\n"


def _docstring(name: str, target: Any) -> str:
    if name not in INSTANCES:
        return inspect.cleandoc(target.__doc__ or "")
    statements = ast.parse(inspect.getsource(sys.modules[INSTANCES[name]])).body
    for statement, following in itertools.pairwise(statements):
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == name:
            return inspect.cleandoc(ast.literal_eval(following.value))
    raise LookupError(f"{INSTANCES[name]} does not assign {name} and follow that with a docstring.")


def _contents() -> str:
    rows = ["| topic | names |", "|---|---|"]
    for topic, names in TOPICS.items():
        links = [f"[`{entry.name}`](#{_anchor(entry)})" for entry in entries(names)]
        rows.append(f"| {topic} | {', '.join(links)} |")
    return "\n".join(rows)


def _anchor(entry: Entry) -> str:
    """What GitHub makes of the entry's heading."""
    return f"jaxface.{entry.name}".replace(".", "").lower()


def _entry_blocks(entry: Entry) -> list[str]:
    blocks = [f"### `jaxface.{entry.name}`"]
    if entry.is_called:
        blocks.append(_fenced("py", _call(entry)))
    for heading, text in entry.sections.items():
        if heading == SUMMARY:
            blocks.append(text)
        elif heading == "Returns":
            blocks.append(f"**Returns:** {text}")
        elif heading == "Example":
            blocks.append(_fenced("pycon", text))
        else:
            blocks += [f"**{_LIST_TITLES[heading]}:**", _bullets(text)]
    return blocks


def _call(entry: Entry) -> str:
    arguments = str(entry.signature)
    if len(entry.name + arguments) <= _LINE_LENGTH:
        return entry.name + arguments
    lines = textwrap.wrap(arguments[1:-1], _LINE_LENGTH, initial_indent="    ", subsequent_indent="    ")
    return "\n".join([f"{entry.name}(", *lines, ")"])


def _bullets(section: str) -> str:
    lines = []
    for names, text in items(section).items():
        quoted = ", ".join(f"`{name}`" for name in names.split(", "))
        lines.append(f"- {quoted}: {text}")
    return "\n".join(lines)


def _fenced(language: str, code: str) -> str:
    return f"```{language}\n{code}\n```"
