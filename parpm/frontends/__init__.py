"""The ways in that stand in for another tool.

Every command of a build pays for importing `settings`, `plain`, each folder's `triage` and what those import.
They import only what Python has loaded at start-up: `re` or `typing` alone would cost a small file 5%.
"""
