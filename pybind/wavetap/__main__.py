"""Lets `python -m wavetap` stand for the `wavetap` command."""

from wavetap._command import main

main()
