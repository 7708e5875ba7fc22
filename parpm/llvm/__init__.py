"""Finds and binds libLLVM. Raw pointers stay in this package."""
