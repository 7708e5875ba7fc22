"""Pipelines and the plan of stages and barriers. No LLVM and no I/O."""
