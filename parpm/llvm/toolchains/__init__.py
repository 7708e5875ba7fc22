"""Which LLVMs there are, which one a compile takes, and how to get one. Nothing here loads a library."""
