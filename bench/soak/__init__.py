"""Long runs under failures: killed workers, dropped clients and damaged input."""
