"""Groups trials into jobs, runs or ships them, and stores what they give. It names no model, transform or key."""
