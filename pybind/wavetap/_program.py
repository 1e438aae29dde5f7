"""Where the Go program is. The libraries that it preloads are beside it."""

from pathlib import Path

PROGRAM = Path(__file__).with_name("_native") / "wavetap"
