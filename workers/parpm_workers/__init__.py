"""Pools that run any job. They are told where a job's code is, and import nothing from parpm."""
