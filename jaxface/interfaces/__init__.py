"""The few small types that the stages share: keys, tasks, transforms, estimators and records.

Nothing here imports JAX.
"""
