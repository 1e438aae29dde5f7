"""`%%wavetap`, for IPython and Jupyter."""

from __future__ import annotations

import ast
import linecache
import re
from typing import Any

from wavetap._capture.capture import arm, capture
from wavetap._errors import UsageError
from wavetap._trace import Trace

_LINE = re.compile(r"\s*(?:([^\W\d]\w*)(?!\w|\s*=)[\s,]*)?(.*)", re.DOTALL)
_BLANK_START = re.compile(r"^\s*")


class _Summary:
    """Shows a trace in a notebook, and as text in a terminal."""

    def __init__(self, trace: Trace) -> None:
        self._text, self._html = trace.summary(), trace._repr_html_()

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return self._html


def _parse(line: str, namespace: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    name, options = _LINE.findall(line)[0]
    try:
        code = compile(f"(lambda **options: options)({options}\n)", "%%wavetap", "eval")
    except SyntaxError:
        code = None
    if not code or (options and not re.match(r"#|\*\*|\w+\s*=", options)):
        raise UsageError(
            'give a name for the trace and options as in a call: %%wavetap t counters=["SQ_WAVES"]'
        )
    return name or "wavetap_trace", eval(code, namespace)


def load_ipython_extension(shell: Any) -> None:  # noqa: ANN401 - IPython is no dependency
    """Arm this process and add `%%wavetap`. It is what `%load_ext wavetap` calls."""
    from IPython.display import display

    def wavetap(line: str, cell: str) -> object:
        """Trace a cell, show the summary, and keep the trace: %%wavetap [NAME] [OPTION=VALUE, ...].

        The trace goes into the variable NAME, or `wavetap_trace`. The options are those of `wavetap.capture`.
        """
        name, options = _parse(line, shell.user_ns)
        file = f"<cell {len(shell.history_manager.input_hist_raw) - 1}>"
        # IPython drops the magic's line and the blank lines after it, but the notebook numbers them.
        text = "\n" * (1 + _BLANK_START.findall(cell)[0].count("\n")) + shell.transform_cell(cell)
        linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
        statements = shell.transform_ast(shell.compile.ast_parse(text, file))
        ends_in_expression = statements.body and isinstance(statements.body[-1], ast.Expr)
        last = statements.body.pop() if ends_in_expression else None
        body = shell.compile(statements, file, "exec")
        value = last and shell.compile(ast.Expression(last.value), file, "eval")
        running = capture(**options).start()
        try:
            exec(body, shell.user_global_ns, shell.user_ns)
            return value and eval(value, shell.user_global_ns, shell.user_ns)
        finally:
            shell.user_ns[name] = trace = running.stop()
            display(_Summary(trace))  # type: ignore[no-untyped-call]

    arm()
    shell.register_magic_function(wavetap, "cell")
