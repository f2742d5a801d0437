"""Settings, folds and seeds → jobs, ordered so that those which share work are neighbours."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxface import __version__
from jaxface.data import limits
from jaxface.data.cohort import Cohort
from jaxface.data.splits import Splits
from jaxface.engine.jobs import Baselines, Block, Display, Job, Outcome
from jaxface.engine.networks import Recipe, make_recipe
from jaxface.engine.tiling import Hardware, Tiling, choose_tiling
from jaxface.features.front import Front
from jaxface.features.pipeline import input_shape
from jaxface.features.subspace import DEFAULT_DIMS
from jaxface.spec.schema import Projection, Setting
from jaxface.system import digest

MOST_SHOWN = 48
_LIBRARY_BYTES = 500e6
# Padding a narrow network is worth it until the waste outweighs compiling another program.
_COMPILE_SECONDS = 1.0
_MOST_PADDING, _FREE_WIDTH = 4, 16


class Group(NamedTuple):
    """Settings that run together on each of `folds`."""

    front: Front
    members: list[int]
    folds: range
    run_seconds: float
    recipe: Recipe | None = None
    tiling: Tiling | None = None


class Plan:
    """All the work of a sweep, and which of it is done. `chosen_among` marks settings that need inner folds."""

    def __init__(
        self,
        cohort: Cohort,
        splits: Splits,
        settings: Sequence[Setting],
        chosen_among: np.ndarray,
        seeds: Sequence[int],
        hardware: Hardware,
        faces: bool = False,
    ) -> None:
        self.cohort, self.settings, self.hardware = cohort, settings, hardware
        self.folds, self.outer = splits.outer + splits.inner, len(splits.outer)
        self.seeds = np.array(seeds, np.int64)
        self.random = np.array([setting.is_random for setting in settings])

        # Stored work is found by what it was made from, so it survives any edit that leaves that alone.
        self.data_key = digest(__version__, cohort.fingerprint, cohort.label, cohort.mirror_rule)
        self.keys = [int(digest(setting.to_json())[:15], 16) for setting in settings]
        self.fold_keys = [
            digest(i if i < self.outer else None, *fold[:3], *(part for served in fold.serves for part in served))
            for i, fold in enumerate(self.folds)
        ]
        self.done = np.zeros((len(settings), len(self.folds), len(seeds)), bool)
        self.done[~self.random, :, 1:] = self.done[~chosen_among, self.outer :] = True
        self.runs, self.inner_runs = int((~self.done).sum()), int((~self.done[:, self.outer :]).sum())

        self.fronts = self._widest_fronts()
        self.groups = self._group(range(len(settings)), range(self.outer))
        self.groups += self._group(np.flatnonzero(chosen_among).tolist(), range(self.outer, len(self.folds)))
        self.shown = np.arange(len(settings)) % -(-len(settings) // MOST_SHOWN) == 0
        extras: list[Job] = [*(Baselines(i, self.fronts[0]) for i in range(self.outer)), *self._displays(faces)]
        self.extras = {self._name(extra): extra for extra in extras}
        self._numbers = {key: i for i, key in enumerate(self.keys)}

    def jobs(self) -> list[Job]:
        """What is still to do."""
        jobs: list[Job] = [
            block for group in self.groups for fold in group.folds for block in self._blocks(group, fold)
        ]
        ranks: dict[object, int] = {}

        def place(job: Job) -> tuple[int, ...]:
            image, augment, features, _ = job.front
            stages = (image, augment, features.model_copy(update={"scaling": None})), job.front[:3], job.front
            first, *rest = (ranks.setdefault((i, stage), len(ranks)) for i, stage in enumerate(stages))
            return first, job.fold, *rest

        return sorted([*jobs, *self.extras.values()], key=place)

    def peak_bytes(self) -> float:
        """An estimate: the libraries, the pixels, and the largest group's features, Gram matrices and block."""

        def group_bytes(group: Group) -> float:
            setting = self.settings[group.members[0]]
            rows = len(self.cohort.labels) * (1 + setting.augment.copies)
            length = math.prod(input_shape(setting._replace(projection=Projection()), self.cohort))
            size = 4.0 * rows * length * (4 + 3 * (setting.projection.kind != "none"))
            if group.recipe and group.tiling:
                size += group.tiling.size * group.recipe.cost().bytes
                size += 4 * rows**2 * (1 + self.hardware.devices) * group.recipe.learner.gram
            return size

        return (
            _LIBRARY_BYTES
            + sum(pixels.nbytes for pixels in self.cohort.pixels.values())
            + max(map(group_bytes, self.groups))
        )

    def stamp(self, job: Job, outcome: Outcome) -> Outcome:
        """The outcome with what identifies it in any later plan."""
        named = {} if isinstance(job, Block) else {"extra": np.array(self._name(job))}
        return outcome | named | {"fold": np.array(self.fold_keys[job.fold])}

    def accept(self, outcome: Outcome) -> Outcome | None:
        """The part of an outcome that this plan still needs, numbered as the plan does; it then counts as done."""
        values = dict(outcome)
        fold_key, extra = str(values.pop("fold")), values.pop("extra", None)
        if fold_key not in self.fold_keys or (extra is not None and self.extras.pop(str(extra), None) is None):
            return None
        fold = self.fold_keys.index(fold_key)
        exhibits = {name: values.pop(name) for name in list(values) if "@" in name}
        if extra is None:
            setting = np.array([self._numbers.get(key, -1) for key in values["setting"].tolist()])
            slots = {seed: i for i, seed in enumerate(self.seeds.tolist())} | {-1: 0}
            seed = np.array([slots.get(seed, -1) for seed in values["seed"].tolist()])
            wanted = (setting >= 0) & (seed >= 0) & ~self.done[setting, fold, seed]
            if not wanted.any():
                return None
            self.done[setting[wanted], fold, seed[wanted]] = True
            values = {name: array[wanted] for name, array in (values | {"setting": setting, "seed": seed}).items()}
        for name, array in exhibits.items():
            kind, key = name.split("@")
            if int(key) in self._numbers:
                values[f"{kind}@{self._numbers[int(key)]}"] = array
        return values | {"fold": np.array(fold)}

    def _name(self, extra: Job) -> str:
        return digest(extra.front.image.view if isinstance(extra, Baselines) else extra, self.fold_keys[extra.fold])

    def _widest_fronts(self) -> list[Front]:
        """Each setting's front with the largest `dims` of its kin, since one fit serves them all."""
        fronts = [Front.of(setting) for setting in self.settings]
        widest: dict[Front, Front] = {}
        kin = {
            front: front._replace(projection=front.projection.model_copy(update={"dims": None}))
            for front in set(fronts)
        }
        for front in sorted(kin, key=lambda front: front.projection.dims or DEFAULT_DIMS):
            widest[kin[front]] = front
        return [widest[kin[front]] for front in fronts]

    def _displays(self, faces: bool) -> list[Display]:
        first = {front: i for i, front in reversed(list(enumerate(self.fronts))) if Front.of(self.settings[i]) == front}
        worth = [
            f for f in sorted(first, key=first.__getitem__) if faces or f.projection.kind != "none" or f.features.rounds
        ]
        return [Display(front, self.keys[first[front]], faces) for front in worth[:MOST_SHOWN]]

    def _group(self, numbers: Sequence[int], folds: range) -> list[Group]:
        alike = defaultdict(list)
        for i in numbers:
            alike[self.fronts[i], _program_key(self.settings[i])].append(i)
        groups = []
        for (front, program), members in alike.items():
            if program is None:
                groups.append(Group(front, members, folds, 0.02))
            else:
                groups += self._by_width(front, members, folds)
        return groups

    def _by_width(self, front: Front, members: list[int], folds: range) -> Iterator[Group]:
        """Pad hidden layers into a few widths."""
        widths = defaultdict(list)
        for i in members:
            widths[(self.settings[i].model.hidden or (0,))[0]].append(i)
        order = sorted(widths, reverse=True)
        while order:
            top, waste = order.pop(0), 0.0
            group, bucket = self._network_group(front, widths[top], folds), list(widths[top])
            while order and top <= max(_FREE_WIDTH, _MOST_PADDING * order[0]):
                narrow = self._network_group(front, widths[order[0]], folds)
                runs = self._count(narrow.members) * len(folds)
                waste += runs * (group.run_seconds - narrow.run_seconds)
                if waste > _COMPILE_SECONDS:
                    break
                bucket += widths[order.pop(0)]
            yield group if bucket == group.members else self._network_group(front, bucket, folds)

    def _network_group(self, front: Front, members: list[int], folds: range) -> Group:
        settings = [self.settings[i] for i in members]
        runs, epochs = self._count(members), max(setting.train.epochs for setting in settings)
        shape = input_shape(settings[0], self.cohort)
        recipe = make_recipe(
            settings, shape, len(self.cohort.classes), [self.folds[i] for i in folds], runs * epochs, self.hardware
        )
        cost = recipe.cost()
        kernel = 4 * recipe.sizes.train**2 * recipe.learner.gram
        limits.check_held(cost.bytes + kernel, "one run", "use a smaller model or smaller images, or mini-batches")
        seconds = max(epochs, 1) * cost.operations / self.hardware.speed / self.hardware.devices
        return Group(front, members, folds, seconds, recipe, choose_tiling(cost, runs, epochs, self.hardware))

    def _count(self, members: list[int]) -> int:
        return int(np.where(self.random[members], len(self.seeds), 1).sum())

    def _blocks(self, group: Group, fold: int) -> Iterator[Block]:
        member, slot = np.nonzero(~self.done[group.members, fold])
        numbers = np.array(group.members)[member]
        size = group.tiling.size if group.tiling else max(len(numbers), 1)
        for runs in (slice(start, start + size) for start in range(0, len(numbers), size)):
            distinct, which = np.unique(numbers[runs], return_inverse=True)
            yield Block(
                fold=fold,
                front=group.front,
                settings=[self.settings[i] for i in distinct],
                keys=[self.keys[i] for i in distinct],
                which=which,
                seeds=np.where(self.random[numbers[runs]], self.seeds[slot[runs]], -1),
                seconds=len(which) * group.run_seconds,
                recipe=group.recipe,
                tiling=group.tiling,
                shown=np.flatnonzero(self.shown[numbers[runs]] & (slot[runs] == 0) & (fold == 0)),
            )


def _program_key(setting: Setting) -> tuple | None:
    """What settings must share to be batched, or None for a model with no training loop."""
    if not setting.trains:
        return None
    model, train = dict(vars(setting.model)), setting.train
    if len(model["hidden"] or ()) == 1:
        model["hidden"] = "one layer"
    fixed = train.optimizer, train.loss, train.schedule, train.nesterov, train.batch_size, train.form
    return setting.projection.dims, tuple(model.values()), fixed
