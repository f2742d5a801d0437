"""Networks as pure `init` and `apply` pairs, their losses, and adapters for Equinox and Flax."""
