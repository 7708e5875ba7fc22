"""The workers' side of each job."""
