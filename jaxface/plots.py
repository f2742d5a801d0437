"""Plots for a notebook. Each draws on the `Axes` given, or on pyplot's current one, and returns it."""

from jaxface.report.figures.curves import curves, curves_by
from jaxface.report.figures.learnt import distances, embedding, weights
from jaxface.report.figures.scores import breakdown, confusion, headline, learning_curve, people, predicted
from jaxface.report.figures.sweeps import axis, heat_map

__all__ = [
    "axis",
    "breakdown",
    "confusion",
    "curves",
    "curves_by",
    "distances",
    "embedding",
    "headline",
    "heat_map",
    "learning_curve",
    "people",
    "predicted",
    "weights",
]
