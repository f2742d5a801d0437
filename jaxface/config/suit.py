"""Suiting a sweep to its data: sizes that follow it are settled, and optional settings that it rules out are left."""

from dataclasses import replace
from functools import cache

import numpy as np

from jaxface.base.errors import InputError, some
from jaxface.config.grid import Row, Sweep
from jaxface.data.cohort import Cohort
from jaxface.data.options import View
from jaxface.interfaces.keys import Keys

# An RBF kernel of so many rows takes 1.2 GB, and a minute to factorise on every fold.
_MOST_KERNEL_ROWS = 12_000


def suit(sweep: Sweep, cohort: Cohort) -> tuple[Sweep, list[str]]:
    """The sweep as it will run, and what to tell the user of that."""
    findings = []
    for step in (_check_centring, _check_mirroring, _leave_out_large_kernels, _settle_pooling):
        sweep, found = step(sweep, cohort)
        findings += found
    return sweep, findings


def _check_centring(sweep: Sweep, cohort: Cohort) -> tuple[Sweep, list[str]]:
    """Refuse per-person centring that the data cannot support, or leave it out where it is optional."""
    centred = [row for row in sweep.rows if row.setting.features["center"] == "person"]
    if not centred:
        return sweep, []
    if not cohort.people or "" in cohort.people or sweep.split.by == "image":
        cause = (
            "the people are unknown"
            if sweep.split.by != "image"
            else "the split is by image, so a mean would mix in test images"
        )
    elif (counts := np.bincount(cohort.subjects)).min() < 2:
        cause = f"{cohort.people[counts.argmin()]} has only one image"
    elif len(np.unique(np.c_[cohort.subjects, cohort.targets], axis=0)) == len(cohort.people):
        cause = "each person shows one class only, which their mean would take away"
    else:
        return sweep, []
    dropped = dict.fromkeys(row.variant for row in centred)
    rest = tuple(row for row in sweep.rows if row.variant not in dropped)
    if not rest or not all(row.optional for row in centred):
        raise InputError(
            f"features.center = 'person' needs several images of each unseen person, but {cause}; use 'none'."
        )
    return replace(sweep, rows=rest), [
        f"The optional variant {name} was left out: it centres each person, but {cause}." for name in dropped
    ]


def _check_mirroring(sweep: Sweep, cohort: Cohort) -> tuple[Sweep, list[str]]:
    """Say what mirroring does to the labels. Where that is unknown, ask, or leave it out where it is optional."""
    mirrored = [row for row in sweep.rows if row.setting.augment["mirror"]]
    if not mirrored:
        return sweep, []
    try:
        return sweep, _describe_mirroring(cohort)
    except InputError:
        rest = tuple(row for row in sweep.rows if not row.setting.augment["mirror"])
        if cohort.recipe.mirrored is not None or not rest or not all(row.optional for row in mirrored):
            raise
    remedy = f"set data.mirrored to say what mirroring does to {cohort.label}"
    return replace(sweep, rows=rest), [f"The optional settings that mirror were left out; {remedy}."]


def _describe_mirroring(cohort: Cohort) -> list[str]:
    if cohort.task.is_regression:
        negated = [name for name, sign in zip(cohort.task.names, cohort.mirror_signs(), strict=True) if sign < 0]
        return [f"Mirrored copies negate {some(negated)}." if negated else "Mirrored copies keep their values."]
    changes = [
        f"{name} → {cohort.classes[other] if other >= 0 else 'not used'}"
        for (i, name), other in zip(enumerate(cohort.classes), cohort.mirror_classes(), strict=True)
        if other != i
    ]
    return [
        f"Mirrored copies change their label: {', '.join(changes)}." if changes else "Mirrored copies keep their label."
    ]


def _rows_with_copies(row: Row, cohort: Cohort) -> int:
    return len(cohort.labels) * (1 + row.setting.augment.get("copies", 0))


def _leave_out_large_kernels(sweep: Sweep, cohort: Cohort) -> tuple[Sweep, list[str]]:
    def is_too_large(row: Row) -> bool:
        model = row.setting.model
        has_kernel = model["kind"].name in ("ridge", "svm") and model["kernel"] == "rbf"
        return row.optional and has_kernel and _rows_with_copies(row, cohort) > _MOST_KERNEL_ROWS

    rest = tuple(row for row in sweep.rows if not is_too_large(row))
    if len(rest) in (0, len(sweep.rows)):
        return sweep, []
    finding = f"The optional settings with an RBF kernel of more than {_MOST_KERNEL_ROWS:,} rows were left out."
    return replace(sweep, rows=rest), [finding]


def _settle_pooling(sweep: Sweep, cohort: Cohort) -> tuple[Sweep, list[str]]:
    """Replace DINOv2's `auto` by what it stands for, so that an exported model keeps it.

    In an optional variant a number is lowered likewise. Nothing but the count of images has a say.
    """

    def is_open(row: Row) -> bool:
        if row.setting.features["kind"].name != "dinov2":
            return False
        pooling = row.setting.features["pooling"]
        return pooling == "auto" or (row.optional and isinstance(pooling, int))

    rows = max((_rows_with_copies(row, cohort) for row in filter(is_open, sweep.rows)), default=0)
    coarser = set()

    @cache
    def settled(features: Keys, view: View) -> Keys:
        step = features["kind"].target(features["weights"], features["layer"], features["pooling"])
        pooling = step.pooling_for(cohort.pixels[view].shape[1:], rows)
        if pooling not in ("patches", features["pooling"]):
            coarser.add(pooling)
        return features | {"pooling": pooling}

    def settle(row: Row) -> Row:
        setting = row.setting
        if not is_open(row) or cohort.pixels[setting.view].ndim == 2:  # features are refused later
            return row
        return row._replace(setting=setting._replace(features=settled(setting.features, setting.view)))

    if not rows:
        return sweep, []
    sweep = replace(sweep, rows=tuple(dict.fromkeys(map(settle, sweep.rows))))
    if not coarser:
        return sweep, []
    cells = " or ".join(map(str, sorted(coarser)))
    return sweep, [f"For {rows:,} rows, DINOv2's tokens are averaged to {cells} cells across; see features.pooling."]
