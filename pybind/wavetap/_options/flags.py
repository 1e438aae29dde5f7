"""Turns keyword arguments into the command's flags, and the flags in Go's messages back into keywords."""

from __future__ import annotations

import datetime
import itertools
import os
import re
from collections.abc import Iterable, Mapping

from wavetap._errors import UsageError
from wavetap._options.keywords import ExportOptions, Options
from wavetap._options.settings import Instrument, ThreadTrace

_NOT_FLAGS = ("output", "env", "cwd", "timeout", "check")
_FLAG_NAMES = {"counters": "pmc", "thread_trace": "att"}  # Every other flag has its keyword's name.

# Quoted text is the user's, or a shell command. It is matched only so that it is passed over.
_QUOTED = r'"(?:\\.|[^"\\])*"|`[^`]*`'
_FLAG = r"(?<![^\s(])(?P<article>an )?--(?P<flag>[a-z*-]+)(?![\w/=-]|\.\w)(?P<next> \w+)?"


def _spans(numbers: list[object]) -> list[object]:
    """Write consecutive numbers as one span, since a command line has limited room."""
    runs = itertools.groupby(enumerate(numbers), lambda n: n[1] - n[0] if isinstance(n[1], int) else object())
    spans = ([number for _, number in run] for _, run in runs)
    return [span[0] if len(span) == 1 else f"{span[0]}-{span[-1]}" for span in spans]


def refuse_unknown(options: Mapping[str, object], allowed: type) -> None:
    """Raise unless the TypedDict `allowed` lists every option."""
    if unknown := options.keys() - allowed.__annotations__.keys():
        known = ", ".join(allowed.__annotations__)
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}; choose from {known}")


def flags_for(options: Mapping[str, object], allowed: type | None = None) -> list[str]:
    """Return the flags that the options stand for. `allowed` is the TypedDict that lists their names."""
    if allowed:
        refuse_unknown(options, allowed)
    flags = []
    for name, value in options.items():
        if value is None or name in _NOT_FLAGS:
            continue
        if name in ("thread_trace", "instrument"):
            flags += _settings_flags(name, value)
            continue
        items = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        if not items and name not in ("trace", "counters"):
            raise UsageError(f"{name} is empty, which would choose nothing; fill it, or leave it out")
        if name in ("dispatch_range", "kernel_iteration_range"):
            items = _spans(items)
        flag = _FLAG_NAMES.get(name, name).replace("_", "-")
        flags += [f"--{flag}={spelt(item)}" for item in items or [""]]
    return flags


def spelt(value: object) -> str:
    """Return a value as the command line has it."""
    if isinstance(value, datetime.timedelta):
        return str(value.total_seconds())
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def _settings_flags(name: str, settings: object) -> list[str]:
    kind = Instrument if name == "instrument" else ThreadTrace
    if not isinstance(settings, kind):
        raise UsageError(f"{name} takes settings, such as wavetap.{kind.__name__}()")
    if kind is Instrument:
        return flags_for(vars(settings))
    return ["--att=True", *flags_for({f"att_{field}": value for field, value in vars(settings).items()})]


def _keyword(flag: str) -> tuple[str, str] | None:
    """Return how Python spells a flag, with {} for its value, and the keyword's declaration as text."""
    name = {flag: name for name, flag in _FLAG_NAMES.items()}.get(flag, flag.replace("-", "_"))
    for kind, prefix in ((ThreadTrace, "att_"), (Instrument, "")):
        field = name.removeprefix(prefix)
        if name.startswith(prefix) and field in kind.__annotations__:
            return f"{kind.__name__}({field}={{}})", kind.__annotations__[field]
    # `target` is a keyword of `list_counters`.
    declared = {**Options.__annotations__, **ExportOptions.__annotations__, "target": "", "vgpu_*": ""}
    if name in declared:
        return f"{name}={{}}", str(declared[name])
    return (f'trace=["{flag.removesuffix("-trace")}"]', "") if flag.endswith("-trace") else None


def _reword(match: re.Match[str]) -> str:
    keyword = match["flag"] and _keyword(match["flag"])
    if not keyword:
        return match[0]
    (spelling, declaration), rest = keyword, match["next"] or ""
    word, value = rest.strip(), ""
    # The next word is the flag's value if it has a digit, or is a choice that the declaration quotes.
    if re.search(r"\d", word) or (word and re.search(f"""['"]{word}['"]""", declaration)):
        value, rest = word if word[0].isdigit() else f'"{word}"', ""
    elif "bool" in declaration and not match.string.startswith(":", match.end()):
        value = "True"
    return "a value of " * bool(match["article"]) + spelling.format(value) + rest


def in_keywords(message: str, *given: object) -> str:
    """Reword a message from Go so that it names Python's keywords, and not the command's flags.

    The user's own text is left alone. Go quotes most of it, and `given` lists the rest, such as paths.
    """
    message = re.sub(r'"(?:-\w, )?(--[a-z-]+)" flag', r"\1", message)  # This is how pflag refuses a value.
    message = re.sub(r"see `wavetap (run|instrument) --help`", "see help(wavetap.run)", message)
    message = message.replace("see `wavetap attach --help`", "see help(wavetap.attach)")
    message = message.replace("for --for:", "for duration:")
    message = re.sub(r"`wavetap run (--[a-z-]+)`", r"wavetap.run(\1)", message)
    own = [re.escape(text) for text in map(str, given) if "--" in text]
    return re.sub("|".join([*own, _QUOTED, _FLAG]), _reword, message)
