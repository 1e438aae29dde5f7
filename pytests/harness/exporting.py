"""Ways to export a trace, and to read what comes of it."""

import csv
import json
import subprocess


def export(command, trace, directory, *options):
    """Run `wavetap export`, which must succeed, with the prefix DIRECTORY/out."""
    words = [command, "export", trace.path, "-d", directory, "-o", "out", *options]
    return subprocess.run(words, capture_output=True, text=True, timeout=120, check=True)


def read_csv(directory, name):
    with (directory / f"out_{name}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def read_results(directory):
    (process,) = json.loads((directory / "out_results.json").read_text())["rocprofiler-sdk-tool"]
    return process
