"""Other projects' own test suites, run on code that parpm compiled."""
