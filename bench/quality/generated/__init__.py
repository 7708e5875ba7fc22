"""Builds of what code generators write: a Verilator model, a Cython module and protobuf messages."""
