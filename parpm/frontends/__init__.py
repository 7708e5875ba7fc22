"""The ways in that stand in for another tool. `driver.py` has the flow, and a folder for each tool has its particulars.

Every command of a build pays for importing `driver`, its tool's `command` and what those import. They import only
what Python has loaded at start-up: `re` or `typing` alone would cost a small file 5%.
"""
