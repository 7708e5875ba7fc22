"""Jobs, the worker that runs them, and the pools that hand them out."""
