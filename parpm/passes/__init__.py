"""Joins pipelines to LLVM: making the plan for a module and running its pass groups."""
