"""`parpm cc`: stands between a build system and its compiler.

Every compile of a build pays for importing `triage`, `plain` and what they import.
Those import only what Python has loaded at start-up: `re` or `typing` alone would cost a small file 5%.
"""
