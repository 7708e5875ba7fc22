"""The flow of a compile, its typed jobs, and their statistics and traces."""
