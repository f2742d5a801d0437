"""Stored images → arrays: decoding, orientation, depth, crops and warps."""
