"""`python -m seuil`."""

from seuil.cli import main

main()
