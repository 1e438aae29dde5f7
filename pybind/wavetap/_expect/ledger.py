"""What a running test and its expectations tell each other."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Ledger:
    """One test's expectations."""

    baseline_stem: Path
    update: bool
    baselines: int = 0
    held: int = 0
    failed: int = 0
    skipped: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)

    def next_baseline(self) -> Path:
        """Return the file of a baseline that was given none."""
        self.baselines += 1
        return Path(f"{self.baseline_stem}{f'~{self.baselines}' * (self.baselines > 1)}.json")


current: Ledger | None = None  # Of the test that pytest is running, on whichever thread it judges.
