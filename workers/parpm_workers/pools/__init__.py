"""The back ends: ways to run jobs, behind one interface."""
