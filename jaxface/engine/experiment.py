"""What the engine is asked to run."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from jaxface.interfaces.records import Trial
from jaxface.interfaces.source import Fold, Source


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """Every trial on every outer fold and seed, and those with rivals on the inner folds too.

    Attributes:
        data_key: a key for the content of the source's rows and targets.
        keep_params: whether the outer folds' parameters are kept.
        makes_artifacts: whether the first fold gives arrays for the report to draw.
    """

    source: Source
    trials: Sequence[Trial]
    outer: Sequence[Fold]
    inner: Sequence[Fold] = ()
    seeds: Sequence[int]
    data_key: str
    keep_params: bool = False
    makes_artifacts: bool = True

    @cached_property
    def folds(self) -> list[Fold]:
        return [*self.outer, *self.inner]
