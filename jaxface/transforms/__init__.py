"""The steps between an image and a model, and the pipeline that fits them on each fold."""
