"""The methods paragraph: the data, the protocol, each variant's whole setting, and the statistics."""

import json

import numpy as np
import xarray as xr

from jaxface.base.errors import some
from jaxface.interfaces.keys import show
from jaxface.report import prose
from jaxface.report.text import plural
from jaxface.results.answers import variants
from jaxface.results.tested import classifies, knows_people, metric_of, predicts

_CREDITS = {
    "cmu": " (Tom Mitchell, 1997, UCI Machine Learning Repository, doi:10.24432/C5JC79, CC BY 4.0)",
    "pointing04": " (N. Gourier, D. Hall and J. L. Crowley, “Estimating Face Orientation from Robust Detection of "
    "Salient Facial Features”, Pointing 2004)",
}
_MOST_VALUES = 13
# The value of each key that turns its feature off, or leaves a choice that changes no result to jaxface.
_OFF = ("none", "auto", "constant", None)
# Each key's values among some settings, by its dotted name.
Values = dict[str, list[str]]


def paragraph(results: xr.Dataset) -> str:
    sentences = [_data(results)] if "resolved" in results else []
    sentences += [_protocol(results), *_settings(results), _runs(results), *_statistics(results), _software(results)]
    return " ".join(sentences)


def paired_test(results: xr.Dataset) -> str:
    if results.sizes["fold"] > 1:
        return "Nadeau and Bengio's corrected t test over folds"
    return f"a paired t test over {_clusters(results)}"


def values_of(results: xr.Dataset, members: np.ndarray, in_full: bool = False) -> Values:
    """Every key that has an effect in some of these settings, or `in_full` every one that they have."""
    if "resolved" not in results:
        columns = {key: prose.values(results, key)[members].tolist() for key in results.attrs["swept"].split()}
        return {key: list(dict.fromkeys(filter(None, column))) for key, column in columns.items() if any(column)}

    found: dict[str, dict[str, None]] = {}
    in_effect = set()
    has_validation = "validation_curve" in results
    for member in members:
        for table, keys in prose.resolved(results, member).items():
            for name, value in keys.items():
                key = f"{table}.{name}"
                found.setdefault(key, {})[_shown(value)] = None
                is_off = value in _OFF or (table in ("image", "augment") and not value)
                if not is_off and (has_validation or name not in ("early_stopping", "max_fail")):
                    in_effect.add(key)
    return {key: list(values) for key, values in found.items() if in_full or key in in_effect}


def _shown(value: object) -> str:
    if isinstance(value, dict) and "object" in value:
        return value["object"]
    return show(tuple(value) if isinstance(value, list) else value)


def _data(results: xr.Dataset) -> str:
    attrs = results.attrs
    goal = f"predicted {attrs['label']}"
    if classifies(results):
        goal = f"classified {attrs['label']} ({some(results['class'].values, _MOST_VALUES)})"
    people = len(set(results["subject"].values.tolist()) - {""})
    sources = attrs["data_title"] + _CREDITS.get(attrs["data_layout"], "")
    if "test_data_title" in attrs:
        sources += f" and {attrs['test_data_title']}{_CREDITS.get(attrs['test_data_layout'], '')}"

    conditions = []
    for key, verb in (("where", "is"), ("exclude", "is not")):
        for column, values in json.loads(attrs["data"]).get(key, {}).items():
            conditions.append(f"{column} {verb} {' or '.join(values)}")
    kept = f", keeping those whose {' and '.join(conditions)}" if conditions else ""
    of_people = plural(people, "person").replace("persons", "people") if people else "unknown people"
    return f"We {goal} in {results.sizes['image']:,} images of {of_people} from {sources}{kept}."


def _protocol(results: xr.Dataset) -> str:
    """Its name in the literature, and then what that meant here."""
    attrs = results.attrs
    split = attrs["split"]
    if "test_data_title" in attrs:
        name = "cross-database evaluation"
    elif "leave one person out" in split:
        name = "leave-one-subject-out cross-validation"
    else:
        name = f"{split.split()[0]}-fold cross-validation" if " folds of " in split else "hold-out evaluation"
        if attrs["split_by"] == "subject":
            name = f"subject-independent {name}"
    if "inner_diverged" in results:
        name += " with nested selection"
    if "split_spec" not in attrs:
        return f"The protocol was {name}: {split}."
    return (
        f"The protocol was {name}: {split} (seed {json.loads(attrs['split_spec'])['seed']}). "
        "Scaling, feature selection and projections were fitted on training images only."
    )


def _settings(results: xr.Dataset) -> list[str]:
    """What all variants share is said once."""
    by_variant = {name: values_of(results, members) for name, members in variants(results).items()}
    first, *others = by_variant.values()
    shared = {key: values for key, values in first.items() if all(other.get(key) == values for other in others)}
    sentences = []
    if shared:
        sentences.append(f"{'All variants had' if others else 'The setting was'}: {_listed(shared)}.")
    for name, keys in by_variant.items():
        if own := {key: values for key, values in keys.items() if key not in shared}:
            sentences.append(f"“{name}” {'also ' if shared else ''}had: {_listed(own)}.")
    return sentences


def _listed(keys: Values) -> str:
    """Such as "model (mlp, hidden 5 or 10); train (epochs 300)"."""
    tables: dict[str, list[str]] = {}
    for key, values in keys.items():
        table, _, name = key.rpartition(".")
        if len(values) > _MOST_VALUES:
            choice = f"{len(values):,} values ({values[0]}, …, {values[-1]})"
        else:
            choice = " or ".join(values)
        tables.setdefault(table, []).append(choice if name == "kind" else f"{name.replace('_', ' ')} {choice}")
    return "; ".join(f"{table} ({', '.join(items)})" if table else ", ".join(items) for table, items in tables.items())


def _runs(results: xr.Dataset) -> str:
    seeds = results["seed"].values[(results["status"].values != "").any(axis=(0, 1))]
    is_range = len(seeds) > 2 and np.array_equal(seeds, np.arange(len(seeds)))
    listed = f"0 to {len(seeds) - 1}" if is_range else some(seeds, 20)
    sentence = f"We ran {plural(results.sizes['setting'], 'setting')} with {plural(len(seeds), 'seed')} ({listed})."
    if "inner_diverged" in results:
        tie_break = " and then MSE" if "test_mse" in results else ""
        sentence += (
            " Within each variant, each fold's setting was chosen on inner folds of its training data, "
            f"by {metric_of(results).title}{tie_break}."
        )
    elif len(variants(results)) < results.sizes["setting"]:
        sentence += " No setting was selected on separate data, so the best test score among them is optimistic."
    return sentence


def _clusters(results: xr.Dataset) -> str:
    return "people" if knows_people(results) else "single examples"


def _statistics(results: xr.Dataset) -> list[str]:
    if not predicts(results):
        return []
    metric = metric_of(results)
    over_columns = " and over the columns" if results.sizes.get("target", 1) > 1 else ""
    kind = "Korn-Graubard" if metric.scale == "share" else "jackknife t"
    if metric.name != "accuracy":
        kind = f"widened {kind}"
    sentences = [
        f"We report the {metric.title} of the pooled test predictions, averaged over seeds{over_columns}, with a "
        f"95% {kind} interval that takes {_clusters(results)} as clusters."
    ]
    if classifies(results) and (results["status"].values == "diverged").any():
        sentences.append("A diverged run has no example right.")
    if len(variants(results)) > 1:
        sentences.append(
            f"Variants were compared by {paired_test(results)}, "
            "with the variance over seeds added and Holm's correction."
        )
    return sentences


def _software(results: xr.Dataset) -> str:
    attrs = results.attrs
    software = ", ".join(f"{name} {version}" for name, version in json.loads(attrs["versions"]).items())
    return f"We used {software}, on {plural(attrs['devices'], attrs['device'] + ' device')}."
