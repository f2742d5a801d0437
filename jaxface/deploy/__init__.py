"""Keeping a model: refitting it on all the data, saving it, and using it on new images."""
