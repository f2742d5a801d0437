"""Which figures a report has, and their captions: they follow from what was swept and what was kept."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from jaxface.base.errors import some
from jaxface.report import prose
from jaxface.report.document import Picture
from jaxface.report.figures import curves, learnt_gallery, scores, style, sweeps
from jaxface.report.figures.style import Captioned
from jaxface.report.text import label
from jaxface.results import tables
from jaxface.results.answers import ON_TEST, best_settings, ranked_answers, variants
from jaxface.results.mistakes import hardest
from jaxface.results.tested import classifies, known_metrics, knows_people, metric_of, predicts

Figures = Iterator[Captioned]
_MOST_AXES = 5
_MOST_PANELS = 4
_MOST_LINES = 8
_MOST_CLASSES = 200
_MOST_CLASSES_SIDE_BY_SIDE = 8
_FACES_TO_A_ROW = 6


def warm_up() -> None:
    """Draw and save a figure, so that the fonts and the writers are loaded."""
    with style.applied():
        figure, (ax,) = style.panels(1, height=0.8, width=1)
        ax.plot([0, 1])
        style.finish(figure, "", "", "")


class Gallery:
    """Each public method but `pictures` yields the figures of one part of the page.

    Attributes:
        answers: from the best variant to the worst.
        members: the settings of each variant, in the same order.
    """

    def __init__(self, results: xr.Dataset) -> None:
        self.results = results
        self.answers = ranked_answers(results)
        self.members = variants(results)
        if self.answers:
            self.members = {answer.variant: self.members[answer.variant] for answer in self.answers}
        self.leader = next(iter(self.members))

    def pictures(self, part: str) -> list[Picture]:
        with style.applied():
            caveat = prose.caveat(self.results)
            return [style.finish(drawn.figure, drawn.name, drawn.caption, caveat) for drawn in getattr(self, part)()]

    def answer(self) -> Figures:
        results = self.results
        if not predicts(results):
            return
        title = metric_of(results).title
        figure, (ax,) = style.panels(1, height=scores.headline_height(len(self.members)))
        style.legend(figure, scores.headline(results, ax))
        caption = f"The {title} with its 95% interval, beside two baselines on the same folds."
        yield Captioned(figure, "headline", caption + prose.only_leaders(scores.MOST_ROWS, len(self.members)))
        if scores.PEOPLE_KEY in prose.swept(results):
            figure, (ax,) = style.panels(1, height=2.8)
            style.legend(figure, scores.learning_curve(results, ax))
            caption = f"The {title} and its 95% interval against the number of training people."
            yield Captioned(figure, "learning-curve", caption)

    def settings(self) -> Figures:
        results = self.results
        axes = self._axes()
        if not axes and len(self.members) > 1 and not predicts(results):
            yield self._against("variant", axes)
        for key in axes[:_MOST_AXES]:
            has_many_projections = key == "projection.dims" and len(self.members) > _MOST_LINES
            drawn = self._dims() if has_many_projections and "features.kind" in results else self._against(key, axes)
            if key == axes[:_MOST_AXES][-1] and axes[_MOST_AXES:]:
                left_out = f" Keys of less effect are not drawn: {some(map(prose.short, axes[_MOST_AXES:]))}."
                drawn = drawn._replace(caption=drawn.caption + left_out)
            yield drawn
        yield from self._heat_map()

    def confusions(self) -> Figures:
        results = self.results
        if predicts(results) and not classifies(results):
            yield self._predicted()
        if not classifies(results) or results.sizes["class"] > _MOST_CLASSES:
            return
        is_large = results.sizes["class"] > _MOST_CLASSES_SIDE_BY_SIDE
        shown = self.answers[: 1 if is_large else _MOST_PANELS]
        figure, axes = style.panels(len(shown), height=5.0 if is_large else 2.9)
        for ax, answer in zip(axes, shown, strict=True):
            scores.confusion(results, answer.variant, ax)
            if len(self.answers) > 1:
                ax.set_title(label(answer.variant))
        caption = "The percentage of each class's test images that was given each class."
        caption += prose.only_leaders(len(shown), len(self.answers))
        yield Captioned(figure, "confusion", caption + self._optimism(len(shown)))

    def breakdown(self) -> Figures:
        results = self.results
        if "breakdown" not in tables.files(results):
            return
        groups = tables.count_groups(results)
        figure, (ax,) = style.panels(1, height=scores.headline_height(groups) - 0.2)
        scores.breakdown(results, variant=self.leader, ax=ax)
        caption = f"The {metric_of(results).title} and its 95% interval by the data's other columns{self._whose()}"
        if groups > scores.MOST_ROWS:
            caption += f" The first {scores.MOST_ROWS} of {groups} groups."
        yield Captioned(figure, "breakdown", caption)

    def people(self) -> Figures:
        results = self.results
        if not predicts(results) or not knows_people(results):
            return
        figure, (ax,) = style.panels(1, height=2.4)
        scores.people(results, self.leader, ax)
        caption = f"The {known_metrics(results)[0].title} for each person{self._whose()} The dashed line is the mean."
        yield Captioned(figure, "people", caption)

    def mistakes(self) -> Figures:
        """The faces were kept for the leader of the whole run, so a selection of it may have only some."""
        results = self.results
        if "hardest_face" not in results:
            return
        kept = dict(zip(results["hardest_image"].values.tolist(), results["hardest_face"].values, strict=True))
        table = hardest(results, self.answers[0])
        table = table[table["image"].isin(kept)]
        if table.empty:
            return
        if classifies(results):
            titles = (table["label"] + " → " + table["mistaken_for"]).tolist()
            meaning = "its true class → the class that it was most often given"
        else:
            titles = [f"off by {error:.3g}" for error in table["error"]]
            meaning = "its mean absolute error"
        faces = np.stack([kept[image] for image in table["image"]])
        rows = -(-len(faces) // _FACES_TO_A_ROW)
        tile_height = np.clip(1.25 * faces.shape[1] / faces.shape[2], 0.6, 1.9)
        figure, (ax,) = style.panels(1, height=rows * tile_height)
        style.mosaic(ax, faces, _FACES_TO_A_ROW, titles, vmin=0, vmax=255)
        caption = f"The images of that table as the model saw them, each under {meaning}{self._whose()}"
        yield Captioned(figure, "mistakes", caption)

    def training(self) -> Figures:
        results = self.results
        best = best_settings(results)
        trained = [best[variant] for variant in self.members if results["form"].values[best[variant]]]
        if not trained or "train_curve" not in results:
            return
        shown = trained[:_MOST_PANELS]
        figure, axes = style.panels(len(shown), height=2.8 if len(shown) == 1 else 2.4)
        for ax, setting in zip(axes, shown, strict=True):
            curves.curves(results, setting, ax)
            if results.sizes["setting"] > 1:
                ax.set_title(label(prose.describe(results, setting), 100 if len(shown) == 1 else 44))
        style.legend(figure, max(axes, key=lambda ax: len(ax.lines)))
        sentences = ["Loss during training: the mean and range over seeds, each averaged over folds."]
        if results.sizes["setting"] > len(self.members):
            sentences.append("A panel is of its variant's best setting on the test set.")
        if prose.stopped_early(results):
            sentences.append("A run that has stopped keeps its last value.")
        if "truth" in results:
            sentences.append("Built-in losses are taken on standardised values, and not in the columns' units.")
        yield Captioned(figure, "curves", " ".join(sentences) + prose.only_leaders(len(shown), len(trained)))
        yield from self._curves_by(trained[0])

    def learnt(self) -> Figures:
        return learnt_gallery.figures(self.results, self.members)

    def _axes(self) -> list[str]:
        """The keys that vary within a variant, with the greatest effect first. One stands for those tied to it."""
        results = self.results
        keys = dict.fromkeys(key for members in self.members.values() for key in prose.swept(results, members))
        metric = sweeps.main_metrics(results)[0]
        axes: list[str] = []
        for key in sorted(keys, key=lambda key: -sweeps.effect(results, key, metric)):
            is_told = any(key in sweeps.tied_keys(results, other) for other in axes)
            if not is_told or sweeps.is_drawn(results, key):
                axes.append(key)
        return axes

    def _against(self, key: str, axes: list[str]) -> Captioned:
        """Some metrics against one key, with a line for each variant or for each value of another key."""
        results = self.results
        rivals = [other for other in axes if other != key]
        rivals.sort(key=lambda other: other != "train.momentum")
        if len(self.members) > 1 and key != "variant":
            rivals.insert(0, "variant")
        by = next((other for other in rivals if self._makes_lines(other, key)), None)
        metrics = sweeps.telling_metrics(results, key)
        figure, panels = style.panels(len(metrics), 3 if len(metrics) == 3 else 2, height=2.4)
        for ax, metric in zip(panels, metrics, strict=True):
            sweeps.axis(results, key, metric, by, ax)
        style.legend(figure, panels[0], by and prose.short(by))

        has_seeds = ((results["status"].values[:, 0] != "").sum(axis=1) > 1).any()
        bars = ", with one standard deviation over seeds" if has_seeds else ""
        sentences = [f"Means against {prose.short(key)}{bars}."]
        tied = [] if key == "variant" else sweeps.tied_keys(results, key)
        if tied:
            sentences.append(f"These change with it: {', '.join(map(prose.short, tied))}.")
        if averaged := [other for other in rivals if other != by and other not in tied]:
            sentences.append(f"They are averaged over {', '.join(map(prose.short, averaged))}.")
        if self._has_diverged():
            sentences.append("A cross marks diverged runs.")
        if "partiality" in metrics:
            sentences.append(prose.PARTIALITY)
        return Captioned(figure, _file("by", key), " ".join(sentences))

    def _makes_lines(self, by: str, key: str) -> bool:
        is_few = len(set(prose.values(self.results, by))) <= _MOST_LINES
        return is_few and (by == "variant" or sweeps.is_crossed(self.results, key, by))

    def _heat_map(self) -> Figures:
        members = self.members[self.leader]
        results = self.results.isel(setting=members)
        metric = sweeps.main_metrics(results)[0]
        keys = sorted(prose.swept(results), key=lambda key: -sweeps.effect(results, key, metric))
        keys.sort(key=lambda key: (key != "train.learning_rate", key != "train.momentum"))
        crossed = [key for key in keys[1:] if sweeps.is_crossed(results, keys[0], key)]
        if not crossed:
            return
        across, down = keys[0], crossed[0]
        figure, (ax,) = style.panels(1, height=min(4.0, 1.3 + 0.35 * len(set(prose.values(results, down)))))
        sweeps.heat_map(results, across, down, ax=ax)
        caption = f"Means over {prose.short(across)} and {prose.short(down)}{self._whose(is_selected=False)}"
        if self._has_diverged():
            caption += " An asterisk marks diverged runs."
        yield Captioned(figure, "heat-map", caption)

    def _dims(self) -> Captioned:
        results = self.results
        kinds = results["features.kind"].values
        by = "projection.kind" if "projection.kind" in results else None
        figure, axes = style.panels(len(set(kinds)), 3, height=3.0)
        for ax, kind in zip(axes, dict.fromkeys(kinds), strict=True):
            sweeps.axis(results.isel(setting=np.flatnonzero(kinds == kind)), "projection.dims", by=by, ax=ax)
            ax.set_title(label(kind))
            if ax is not axes[0]:
                ax.sharey(axes[0])
                ax.set_ylabel("")
        axes[0].autoscale(axis="y")
        style.legend(figure, axes[0])
        caption = "The test score against the number of dimensions asked for; a method with fewer uses all that it has."
        return Captioned(figure, _file("by", "projection.dims"), caption)

    def _predicted(self) -> Captioned:
        names = self.results["target"].values.tolist()
        shown = names[:_MOST_PANELS]
        figure, axes = style.panels(len(shown), height=3.0)
        for ax, name in zip(axes, shown, strict=True):
            scores.predicted(self.results, name, self.leader, ax)
        caption = f"The first seed's predictions against the truth{self._whose()} A larger dot stands for more images."
        if len(shown) < len(names):
            caption += f" The first {len(shown)} of {len(names)} columns."
        if len(self.answers[0].predictions.truth) >= scores.MOST_POINTS:
            caption += " It shows an even sample of the tests."
        return Captioned(figure, "predicted", caption)

    def _curves_by(self, setting: int) -> Figures:
        results = self.results
        members = self.members[results["variant"].values[setting]]
        drawn: list[str] = []
        for key in sorted(prose.swept(results, members), key=lambda key: not key.startswith("train."))[:2]:
            if key in drawn:
                continue
            changing = [key, *sweeps.tied_keys(results, key, members)]
            drawn += changing
            names = [prose.short(name) for name in changing]
            figure, (ax,) = style.panels(1, height=3.0)
            style.legend(figure, curves.curves_by(results, key, setting, ax), ", ".join(names))
            number = results["setting"].values[setting]
            caption = f"Training loss for each {' and '.join(names)}, with the other keys as in setting {number}."
            if (count := len(set(prose.values(results, key)[members]))) > curves.MOST_LINES:
                caption += f" It shows {len(ax.lines)} of {count} values."
            yield Captioned(figure, _file("curves-by", key), caption)

    def _has_diverged(self) -> bool:
        return bool((self.results["status"].values == "diverged").any())

    def _whose(self, is_selected: bool = True) -> str:
        """The end of a caption's sentence about the leader. `is_selected` is for a view of its chosen settings."""
        whose = prose.for_leader(self.answers) if self.answers else ""
        return f"{whose}.{self._optimism(1) if is_selected else ''}"

    def _optimism(self, shown: int) -> str:
        if any(answer.selection == ON_TEST for answer in self.answers[:shown]):
            return " The setting is the best on test, so this is optimistic."
        return ""


def _file(prefix: str, key: str) -> str:
    return f"{prefix}-{key.replace('.', '-').replace('_', '-')}"
