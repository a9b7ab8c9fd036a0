"""The inputs of risk checks that are no reads of a venue: a file, a table, a scoring service, a model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from graphlens.source.linking.atoms import LibraryCall, Site
from graphlens.source.models import Failure, Operation
from graphlens.source.outcomes.gates import is_check
from graphlens.source.relations.guesses import is_unknown
from graphlens.source.relations.outside import Outside
from graphlens.source.relations.program import Program
from graphlens.source.ssa import Op

_FAILS = (Failure(True, "fails", ("*",)),)
_STORE = Operation("a store", "", "read", failures=_FAILS)
_SERVICE = Operation("a service", "", "read", failures=_FAILS)


def other_inputs(program: Program) -> Iterator[Outside]:
    """The calls that a risk check rests on. One of which nothing is known counts where a handler expects it to fail."""
    checks = [frame for frame in program.frames if is_check(program, frame) and frame not in program.lifetime.trading]
    within = set(program.lifetime.led_to_by(checks))
    for request in program.outsides.routing.unrouted:
        if (request.stack[0].caller if request.stack else request.site.frame) in within:
            called = request.site.frame.library[request.site.instruction.index]
            yield Outside(request.site, called, replace(called.operation, kind="read"), request.stack)
    for frame in program.frames:
        for index, called in frame.library.items():
            site = frame.site(index)
            access = program.storage.access(site, called) if called.operation.kind in ("sql", "load") else None
            is_input = access and (frame in within or program.provenance.bit(access.table) & program.mirrors.deciding)
            if access and is_input and not access.changes:
                yield Outside(access.site, called, _STORE)
    for frame in checks:
        for site in (Site(frame, call) for call in frame.code.calls if call.handler >= 0):
            is_awaited = any(each.op is Op.AWAIT for each in frame.code.users.get(site.instruction.index, ()))
            if is_awaited and is_unknown(site) and frame.code.is_used(site.instruction.index):
                yield Outside(site, LibraryCall(_SERVICE, site, None, True), _SERVICE)
