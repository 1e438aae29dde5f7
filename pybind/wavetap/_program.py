"""Where the Go program is. The libraries that it preloads are beside it."""

from pathlib import Path

import _wavetap_command

PROGRAM = Path(_wavetap_command.PROGRAM)
