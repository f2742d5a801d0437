"""`data.pattern`: a user's own account of how paths are built."""

import re

from jaxface.base.errors import InputError
from jaxface.data.labels.columns import column_name
from jaxface.data.sources.layouts import ANY_EXTENSION, Layout

_TOKEN = re.compile(r"\{#\}|\{(?P<field>[^{}]*)\}|\*\*/|\*|\?|.", re.DOTALL)
_DIGITS = "[0-9]+"
_SHORTEST_TEXT = "[^/]+?"
# Nothing would show where the first of two fields of text ends.
_ADJACENT_FIELDS = re.compile(r"[^#]\}\{[^#{}]*\}")
_WILDCARDS = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]", "{#}": _DIGITS}


def from_pattern(pattern: str) -> Layout:
    """The layout that a pattern describes.

    `{name}` takes the shortest text that fits, and `{name:#}` takes digits. `*` is any text within a name,
    `{#}` any digits, `?` one character and `**/` any folders.
    """
    fields = set()

    def translate(token: re.Match[str]) -> str:
        if token["field"] is None:
            return _WILDCARDS.get(token[0]) or re.escape(token[0])
        name = column_name(token["field"].removesuffix(":#"))
        if not name.isidentifier() or name == "path":
            raise InputError(
                f"data.pattern = {pattern!r} has {token[0]}; a field is a word such as {{label}}, "
                "or {subject:#} for digits, and {#} skips digits."
            )
        if name in fields:  # A field that comes again must hold the same text.
            return f"(?P={name})"
        fields.add(name)
        content = _DIGITS if token["field"].endswith(":#") else _SHORTEST_TEXT
        return f"(?P<{name}>{content})"

    expression = _TOKEN.sub(translate, pattern.replace("\\", "/").removeprefix("./"))
    if not fields or _ADJACENT_FIELDS.search(pattern):
        raise InputError(
            f"data.pattern = {pattern!r} needs fields with text between, as in '{{subject}}_{{label}}_*.png'."
        )
    return Layout(expression + ANY_EXTENSION)
