"""`python -m parpm`."""

from parpm.cli.main import main

main()
