"""`python -m jaxnet`."""

from jaxnet.cli import main

main()
