"""Sweep files and dicts → validated settings → the transforms and estimators that they name."""
