"""Links an object in this process's memory, and runs it."""
