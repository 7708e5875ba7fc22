"""Comparisons of parpm with clang and lld on generated programs."""
