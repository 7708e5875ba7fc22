"""Interprocedural analysis on the summary. `plan/summary_passes.py` says when each pass is sound."""
