"""The programs that parpm is measured on: their sources, bitcode, edits and workloads."""
