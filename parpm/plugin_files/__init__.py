"""Finds and gathers the files of plugins, without running any of them."""
