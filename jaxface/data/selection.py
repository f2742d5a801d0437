"""The keys of `[data]` that act on faces once they are read: the people's column, the label, renaming and rows."""

from dataclasses import replace

from jaxface.base.errors import Choice, ask, some
from jaxface.data.faces import Faces
from jaxface.data.labels.names import clean, in_order, merge_spellings, spelling_key
from jaxface.data.options import Data

_MOST_CHOICES = 12


def select(faces: Faces, spec: Data) -> Faces:
    """Apply `columns.subject`, then `rename`, then `where` and `exclude`."""
    if "subject" in spec.columns:
        faces = _with_people(faces, faces.find_column(spec.columns["subject"], "data.columns.subject"))
    if spec.rename:
        faces = _renamed(faces, spec)
    return faces.where(spec.where, spec.exclude)


def default_label(faces: Faces, asked: str | None) -> str | None:
    """The column asked for; or else `label`, CMU's `pose`, or the only one there is."""
    columns = faces.label_columns
    if asked not in (None, "label"):
        return faces.find_column(asked, "data.label")
    if "label" in columns:
        return "label"
    starts_with_pose = faces.layout in ("cmu", "demo")
    if len(columns) == 1 or (columns and starts_with_pose):
        return columns[0]
    return None


def choose_label(faces: Faces, asked: str | None) -> str:
    """As `default_label`, but a choice that is still open is put to the user."""
    if label := default_label(faces, asked):
        return label
    choices = [
        Choice(f"{name} ({some(in_order(faces.column(name)), 4)})", {"data.label": name})
        for name in faces.label_columns[:_MOST_CHOICES]
    ]
    if "subject" in faces.table and not choices:
        choices.append(
            Choice("Who is pictured, which is all that it says", {"data.label": "subject", "split.by": "image"})
        )
    if not choices:
        choices.append(Choice("It has no label; read one from its paths, as in", {"data.pattern": "{label}/*"}))
    raise ask(f"what should be predicted in {faces.source}?", choices)


def _with_people(faces: Faces, column: str) -> Faces:
    if column == "subject":
        return faces
    subjects, notices = merge_spellings(faces.column(column), "subject")
    return replace(
        faces,
        table=faces.table.drop(columns=column).assign(subject=subjects),
        origins={**faces.origins, "subject": faces.origin(column)._replace(alias=column)},
        notices=(*faces.notices, *notices),
    )


def _renamed(faces: Faces, spec: Data) -> Faces:
    """Rename the classes of the label and of its twins, such as `expression`; of every column if it is still open."""
    columns = faces.label_columns
    if label := default_label(faces, spec.first_label):
        columns = [label, *(name for name in columns if faces.column(name) == faces.column(label))]
    new_names = {spelling_key(old): clean(new) for old, new in spec.rename.items()}
    renamed = {}
    present: set[object] = set()
    for column in columns:
        values = faces.column(column)
        keys = {value: spelling_key(value) for value in set(values)}
        present.update(keys.values())
        renamed[column], _ = merge_spellings([new_names.get(keys[value], value) for value in values], column)
    absent = [old for old in spec.rename if spelling_key(old) not in present]
    notices = list(faces.notices)
    if absent:
        notices.append(f"data.rename names {some(map(repr, absent))}, which no image has.")
    return replace(faces, table=faces.table.assign(**renamed), notices=tuple(notices))
