"""The map of the project: which components call which, use which venue, and write or decide on which mirror."""

from __future__ import annotations

from graphlens.findings import Coverage
from graphlens.graph.store import Place
from graphlens.source.facts.citing import Facts
from graphlens.source.facts.mirrors import Mirror
from graphlens.source.facts.program import ACCOUNT, in_project
from graphlens.source.flow.events import Invoke
from graphlens.source.models import EFFECTS

_SHOWN = ("order", "position", "balance", "payment", "book")
_OUTSIDE = (*EFFECTS, "confirm", "read", "receive", "subscribe")


def state_structure(facts: Facts, coverage: Coverage) -> None:
    program, graph = facts.program, facts.graph
    for outside in program.calls(*_OUTSIDE):
        if outside.kind != "read" or outside.operation.subject:
            facts.call(outside)
    shown = [mirror for mirror in facts.mirrors.writes if mirror.quantity in _SHOWN]
    writers = {write.frame.routine for mirror in shown for write, _ in facts.mirrors.writes[mirror]}
    for mirror in shown:
        _state_users(facts, mirror)
    for call in program.survey.events(Invoke):
        caller, callee = in_project(call).frame.routine, call.callee.routine
        is_between = (caller.owner or caller.module) is not (callee.owner or callee.module)
        matters = callee in writers or not call.callee.does.isdisjoint((*EFFECTS, *ACCOUNT, "price", "book", "store"))
        if is_between and matters and callee.module and caller.module and caller.function.body:
            graph.edge(facts.component(caller), "calls", facts.component(callee), Place(*call.site.place))
    coverage.effects += len(graph.nodes("Effect"))
    coverage.reads += len(graph.nodes("Read"))
    coverage.mirrors += len({facts.mirror(mirror) for mirror in shown})


def _state_users(facts: Facts, mirror: Mirror) -> None:
    node, cells = facts.mirror(mirror), facts.mirrors.cells(mirror)
    for write, _ in facts.mirrors.writes[mirror]:
        facts.graph.edge(facts.component(write.site.routine), "writes", node, Place(*write.site.place))
    deciding = (path for _, path, tested in facts.program.trades if not cells.isdisjoint(tested))
    for site in dict.fromkeys(guard.site for path in deciding for guard in path.guards if cells & guard.value.sources):
        facts.graph.edge(facts.component(site.routine), "reads", node, Place(*site.place))
