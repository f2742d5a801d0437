"""Which figures a report has: they follow from what was swept and what was kept."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from jaxface.report import prose
from jaxface.report.document import Picture
from jaxface.report.figures import curves, learnt, scores, style, sweeps
from jaxface.report.text import label
from jaxface.results import tables
from jaxface.results.answers import ON_TEST, answers, best_settings, variants
from jaxface.results.artifacts import unpack
from jaxface.results.tested import classifies, known_metrics, knows_people, metric_of, predicts

# A figure with its file's name and its caption.
Figures = Iterator[tuple[Figure, str, str]]
_MOST_AXES, _MOST_PANELS, _MOST_LINES = 5, 4, 8


def warm_up() -> None:
    """Draw and save a figure, so that the fonts and the writers are loaded."""
    with style.applied():
        figure, (ax,) = style.panels(1, height=0.8, width=1)
        ax.plot([0, 1])
        style.finish(figure, "", "", "")


class Gallery:
    """Each method gives the pictures of one section."""

    def __init__(self, results: xr.Dataset) -> None:
        self.results, self.variants, self.best = results, variants(results), best_settings(results)
        self.axes = list(
            dict.fromkeys(key for members in list(self.variants.values())[:50] for key in prose.swept(results, members))
        )

    def pictures(self, part: str) -> list[Picture]:
        with style.applied():
            return [style.finish(*figure, prose.caveat(self.results)) for figure in getattr(self, part)()]

    def answer(self) -> Figures:
        if not predicts(self.results):
            return
        figure, (ax,) = style.panels(
            1, height=scores.headline_height(tables.settings(self.results).drop_duplicates("variant")) + 0.2
        )
        title = metric_of(self.results).title
        style.legend(figure, scores.headline(self.results, ax))
        yield figure, "headline", f"The {title} with its 95% interval, beside two baselines on the same folds."
        if scores.PEOPLE_KEY in prose.swept(self.results):
            figure, (ax,) = style.panels(1, height=2.8)
            style.legend(figure, scores.learning_curve(self.results, ax))
            yield figure, "learning-curve", f"The {title} and its 95% interval against the number of training people."

    def settings(self) -> Figures:
        results, metrics = self.results, sweeps.main_metrics(self.results)
        for key in self.axes[:_MOST_AXES] or ["variant"] * (1 < len(self.variants) <= 12):
            if key == "projection.dims" and len(self.variants) > _MOST_LINES and "features.kind" in results:
                yield self._dims()
                continue
            rivals = ["variant"] * (len(self.variants) > 1) + sorted(
                self.axes, key=lambda other: other != "train.momentum"
            )
            by = next(
                (other for other in rivals if other != key and self._makes_lines(other, key)),
                None,
            )
            figure, axes = style.panels(len(metrics), height=2.3 if key != "variant" else 2.7)
            for ax, metric in zip(axes, metrics, strict=True):
                sweeps.axis(results, key, metric, by, ax)
            style.legend(figure, axes[0], by and prose.short(by))
            tied = sweeps.tied_keys(results, key) if key != "variant" else []
            tied = [other for other in tied if other in self.axes]
            along = f" These change with it: {', '.join(map(prose.short, tied))}." if tied else ""
            averaged = " Other swept keys are averaged." if {*rivals} - {key, by, *tied} else ""
            crosses = " A cross marks diverged runs." if (results["status"] == "diverged").any() else ""
            yield (
                figure,
                _file("by", key),
                f"Means against {prose.short(key)}, with one standard deviation over seeds.{along}{averaged}{crosses}",
            )
        first = next(iter(self.variants.values()))
        keys = sorted(
            prose.swept(results, first), key=lambda key: (key != "train.learning_rate", key != "train.momentum")
        )
        if len(keys) > 1 and sweeps.is_crossed(results, keys[0], keys[1], first):
            figure, (ax,) = style.panels(1, height=min(4.0, 1.3 + 0.35 * len(set(prose.values(results, keys[1])))))
            sweeps.heat_map(results.isel(setting=first), keys[0], keys[1], ax=ax)
            yield (
                figure,
                "heat-map",
                f"Means over {prose.short(keys[0])} and {prose.short(keys[1])}{self._of_first()}. "
                "An asterisk marks diverged runs.",
            )

    def _optimistic(self) -> str:
        shown = answers(self.results)[:_MOST_PANELS]
        return " The setting is the best on test, so this is optimistic." * any(a.selection == ON_TEST for a in shown)

    def confusions(self) -> Figures:
        if not predicts(self.results):
            return
        results, shown, optimistic = self.results, answers(self.results)[:_MOST_PANELS], self._optimistic()
        if not classifies(results):
            names = results["target"].values[:_MOST_PANELS].tolist()
            figure, axes = style.panels(len(names), height=3.0)
            for ax, name in zip(axes, names, strict=True):
                scores.predicted(results, name, ax=ax)
            yield figure, "predicted", f"The first seed's predictions against the truth{self._of_first()}.{optimistic}"
        elif results.sizes["class"] <= 200:
            large = results.sizes["class"] > 8
            figure, axes = style.panels(len(shown := shown[: 1 if large else None]), height=5.0 if large else 2.9)
            for ax, answer in zip(axes, shown, strict=True):
                scores.confusion(results, answer.variant, ax).set_title(
                    label(answer.variant) if len(self.variants) > 1 else ""
                )
            yield (
                figure,
                "confusion",
                f"The percentage of each class's test images that was given each class.{optimistic}",
            )

    def breakdown(self) -> Figures:
        results, optimistic = self.results, self._optimistic()
        if "breakdown" in tables.files(results):
            groups = tables.breakdown(results).drop_duplicates(["column", "group"])
            figure, (ax,) = style.panels(1, height=scores.headline_height(groups))
            scores.breakdown(results, ax=ax)
            caption = (
                f"The {metric_of(results).title} and its 95% interval by the data's other columns{self._of_first()}."
            )
            yield figure, "breakdown", caption + optimistic

    def people(self) -> Figures:
        results, optimistic = self.results, self._optimistic()
        if predicts(results) and knows_people(results):
            figure, (ax,) = style.panels(1, height=2.4)
            scores.people(results, ax=ax)
            yield (
                figure,
                "people",
                f"The {known_metrics(results)[0].title} for each person{self._of_first()}; "
                f"the dashed line is the mean.{optimistic}",
            )

    def training(self) -> Figures:
        results = self.results
        trained = [setting for setting in self.best.values() if results["form"].values[setting]][:_MOST_PANELS]
        if not trained or "train_curve" not in results:
            return
        figure, axes = style.panels(len(trained), height=2.8 if len(trained) == 1 else 2.4)
        for ax, setting in zip(axes, trained, strict=True):
            curves.curves(results, setting, ax).set_title(self._title(setting, 100 if len(trained) == 1 else 44))
        style.legend(figure, max(axes, key=lambda ax: len(ax.lines)))
        caption = (
            "Loss during training: the mean and range over seeds, each averaged over folds. "
            "A run that has stopped keeps its last value."
        )
        if "truth" in results:
            caption += " Built-in losses are taken on standardised values, and not in the columns' units."
        yield figure, "curves", caption
        members = self.variants[results["variant"].values[trained[0]]]
        drawn: list[str] = []
        for key in sorted(prose.swept(results, members), key=lambda key: not key.startswith("train."))[:2]:
            if key in drawn:
                continue
            changing = [key, *sweeps.tied_keys(results, key, members)]
            drawn += changing
            names = [prose.short(name) for name in changing]
            figure, (ax,) = style.panels(1, height=3.0)
            style.legend(figure, curves.curves_by(results, key, trained[0], ax), ", ".join(names))
            yield (
                figure,
                _file("curves-by", key),
                f"Training loss for each {' and '.join(names)}, with the other keys as in "
                f"setting {results['setting'].values[trained[0]]}.",
            )

    def learnt(self) -> Figures:
        yield from self._weights()
        yield from self._grid(
            "embedding",
            learnt.embedding,
            "The first two dimensions of each projection on the first fold. "
            "Faint dots are training images; outlined marks are held out.",
        )
        yield from self._grid(
            "distances",
            learnt.distances,
            "Distances from held-out to training images in each projection, on the first fold.",
        )
        if bases := list(unpack(self.results, "basis").items())[:10]:
            figure, axes = style.panels(len(bases), 1 if len(bases) < 3 else 2, height=1.6 if len(bases) < 3 else 0.95)
            for ax, (setting, tiles) in zip(axes, bases, strict=True):
                learnt.signed_tiles(ax, tiles, 6)
                ax.set_title(self._front(setting))
            yield figure, "basis", "The leading basis vectors of each projection as images; mid-grey is zero."
        for setting in list(unpack(self.results, "windows"))[:1]:
            names = self.results["class"].values[:12]
            figure, axes = style.panels(len(names), 4, height=2.1)
            for i, (ax, name) in enumerate(zip(axes, names, strict=True)):
                learnt.windows(self.results, setting, i, ax)
                ax.set_title(label(name, 20))
            yield (
                figure,
                "windows",
                "The windows that boosting picked for each class, on the mean training face. Earlier picks are bolder.",
            )
        yield from self._faces()

    def _makes_lines(self, by: str, key: str) -> bool:
        is_few = len(set(prose.values(self.results, by))) <= _MOST_LINES
        return is_few and (by == "variant" or sweeps.is_crossed(self.results, key, by))

    def _weights(self) -> Figures:
        outputs = unpack(self.results, "output_weights")
        for number, setting in enumerate(list(unpack(self.results, "first_weights"))[:3]):
            figure, axes = style.panels(1 + (setting in outputs), height=2.6)
            learnt.weights(self.results, setting, axes[0])
            if setting in outputs:
                learnt.output_weights(self.results, setting, axes[1])
            beside = ", beside the output layer's weights" * (setting in outputs)
            which = f" ({prose.describe(self.results, setting)})" * (self.results.sizes["setting"] > 1)
            yield (
                figure,
                "weights" + f"-{number + 1}" * bool(number),
                f"The first layer's weights as images{beside}, for the first seed and fold{which}. Mid-grey is zero.",
            )

    def _grid(self, kind: str, draw: Callable[..., Any], caption: str) -> Figures:
        """A panel for each projection, with representations side by side."""
        if not (settings := list(unpack(self.results, kind))):
            return
        kinds = [prose.resolved(self.results, setting)["features"]["kind"] for setting in settings]
        order = sorted(range(len(kinds)), key=lambda i: kinds[:i].count(kinds[i]))
        columns = len(set(kinds)) if 1 < len(set(kinds)) <= 4 else min(len(kinds), 3)
        figure, axes = style.panels(
            len(settings), columns, height=3.2 if columns == 1 else 1.5 if kind == "embedding" else 1.1
        )
        for ax, i in zip(axes, order, strict=True):
            draw(self.results, settings[i], ax).set_title(self._front(settings[i]))
        style.legend(figure, axes[0])
        yield figure, kind, caption

    def _faces(self) -> Figures:
        faces = {
            prose.resolved(self.results, s)["features"]["scaling"]: face
            for s, face in unpack(self.results, "scaled_face").items()
        }
        if faces:
            figure, axes = style.panels(len(faces), 5, height=1.9)
            for ax, (scaling, face) in zip(axes, faces.items(), strict=True):
                figure.colorbar(style.mosaic(ax, face[None], 1), ax=ax, location="bottom")
                ax.set_title(scaling)
            yield figure, "scaled-face", "One held-out face under each scaling."
        for setting, tiles in list(unpack(self.results, "rebuilt_face").items())[:1]:
            figure, (ax,) = style.panels(1, height=1.3)
            counts = learnt.artifact(self.results, "rebuilt_counts", setting).astype(int)
            style.mosaic(ax, tiles, 7, ["original", *counts], vmin=0, vmax=255)
            yield (figure, "rebuilt-face", "A held-out face, rebuilt from fewer and fewer principal components.")

    def _dims(self) -> tuple[Figure, str, str]:
        kinds = self.results["features.kind"].values
        figure, axes = style.panels(len(set(kinds)), 3, height=3.0)
        for ax, kind in zip(axes, dict.fromkeys(kinds), strict=True):
            by = "projection.kind" if "projection.kind" in self.results else None
            sweeps.axis(
                self.results.isel(setting=np.flatnonzero(kinds == kind)), "projection.dims", by=by, ax=ax
            ).set_title(kind)
            if ax is not axes[0]:
                ax.sharey(axes[0])
                ax.set_ylabel("")
        axes[0].autoscale(axis="y")
        style.legend(figure, axes[0])
        return (
            figure,
            _file("by", "projection.dims"),
            "The test score against the number of dimensions asked for; a method with fewer uses all that it has.",
        )

    def _front(self, setting: int) -> str:
        keys = prose.resolved(self.results, setting)
        name = (
            self.results["variant"].values[setting]
            if len(self.variants) > 1
            else f"{keys['features']['kind']}, {keys['projection']['kind']}"
        )
        return label(name, 30)

    def _title(self, setting: int, most: int) -> str:
        return label(prose.describe(self.results, setting), most) if self.results.sizes["setting"] > 1 else ""

    def _of_first(self) -> str:
        return f", for “{next(iter(self.variants))}”" if len(self.variants) > 1 else ""


def _file(prefix: str, key: str) -> str:
    return f"{prefix}-{key.replace('.', '-').replace('_', '-')}"
