"""Sweep file → validated, frozen settings → grid. Imports neither JAX nor NumPy."""
