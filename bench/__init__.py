"""Benchmarks and differential tests of parpm; `python -m bench --help` lists them."""
