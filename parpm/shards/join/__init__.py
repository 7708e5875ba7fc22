"""Shards back into one module or one object."""
