"""Pure `fit` and `apply` pairs, from pixels to what a model sees. `fit` gets training rows only."""
