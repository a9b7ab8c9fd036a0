"""The loop form of Python's retry libraries, written out as the loop that it is."""

from __future__ import annotations

from graphlens.source import ir


def as_retry_loop(loop: ir.ForEach) -> ir.While | None:
    """`for attempt in Retrying(...): with attempt: ...` ends at the first pass that raises nothing."""
    last, line = loop.body[-1] if loop.body else None, loop.line
    manager = last.manager if isinstance(last, ir.With) else None
    manager = manager.value if isinstance(manager, ir.Await) else manager
    if not (isinstance(last, ir.With) and isinstance(manager, ir.Name) and manager.id == loop.variable):
        return None
    retries = ir.Call(ir.Name("$retries"), [ir.Name(loop.variable), loop.source], line)
    gives_up = ir.Op("or", [ir.Op("not", [retries], line), ir.Name("$unknown")], line)
    handler = ir.Handler(None, loop.variable, [ir.If(gives_up, [ir.Raise(None, line)], [], line)], last.line)
    attempt = ir.Try([*last.body, ir.Break(line)], [handler], [], [], last.line)
    return ir.While(ir.Const(True), [*loop.body[:-1], attempt], [], line, loop.end)
