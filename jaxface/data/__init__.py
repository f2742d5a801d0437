"""Sources → one table plus pixels; crops; the audit; splits. Imports no JAX."""
