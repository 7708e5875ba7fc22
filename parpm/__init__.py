"""A parallel pass manager and compilation service for LLVM IR."""
