"""The entry points that train: `run` for faces, and `sweep_model` for any loss."""
