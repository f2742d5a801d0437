"""Results → tables, figures and a page. Imports no JAX."""
