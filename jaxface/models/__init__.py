"""Pure `init` and `apply` pairs and their losses, for one network. The sample axis is last."""
