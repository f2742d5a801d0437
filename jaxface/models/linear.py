"""A perceptron or ADALINE: the MLP with no hidden layer and no output activation."""

from jaxface.models.mlp import apply, init, products

__all__ = ["SQUASHES", "apply", "init", "products"]
SQUASHES = False
