"""`python -m parpm`."""

from parpm.cli.entry import main

main()
