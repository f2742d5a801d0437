"""DINOv2 as features: the vision transformer in JAX, its weights, and the transform that joins them."""
