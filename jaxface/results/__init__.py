"""The stacked results: gathering, saving, statistics and tables. Imports no JAX."""
