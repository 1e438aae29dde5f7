"""Lets `python -m wavetap` stand for the `wavetap` command."""

from _wavetap_command import main

main()
