"""Gradient descent on any objective: one run as pure functions, the Gram form, and many runs at once."""
