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
from graphlens.source.words import means

_FAILS = (Failure(True, "fails", ("*",)),)
_STORE = Operation("a store", "", "read", failures=_FAILS)
_SERVICE = Operation("a service", "", "read", failures=_FAILS)


def other_inputs(program: Program) -> Iterator[Outside]:
    """The calls that a risk check rests on. One of which nothing is known counts where a handler expects it to fail."""
    checks = [frame for frame in program.frames if is_check(program, frame) and frame not in program.lifetime.trading]
    within = set(program.lifetime.led_to_by(checks))
    known = {each.called.site for each in program.outsides.all}
    for frame in program.frames:
        for index, called in frame.library.items():
            site = frame.site(index)
            if called.operation.kind in ("sql", "load"):
                yield from _stored(program, site, called, frame in within)
            elif (
                called.operation.kind == "http" and frame in within and site not in known and frame.code.is_used(index)
            ):
                yield Outside(site, called, replace(called.operation, kind="read"))
    for frame in checks:
        for site in filter(_asks_service, (Site(frame, call) for call in frame.code.calls)):
            yield Outside(site, LibraryCall(_SERVICE, site, None, True), _SERVICE)


def _stored(program: Program, site: Site, called: LibraryCall, is_in_check: bool) -> Iterator[Outside]:
    access = program.storage.access(site, called)
    if (
        access
        and not access.changes
        and (is_in_check or program.provenance.bit(access.table) & program.mirrors.deciding)
    ):
        yield Outside(access.site, called, _STORE)


def _asks_service(site: Site) -> bool:
    """Whether a call in a `try` waits for the answer of something that is not linked."""
    code, call = site.frame.code, site.instruction
    users = code.users.get(call.index, ())
    is_awaited = any(each.op is Op.AWAIT or (each.op is Op.CALL and means(each.name, "call.defers")) for each in users)
    return call.handler >= 0 and is_awaited and is_unknown(site) and code.is_used(call.index)
