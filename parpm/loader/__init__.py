"""Loads a compiled object into this process. The work on addresses is in `llvm/jit/`."""
