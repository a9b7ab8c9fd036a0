"""The map of the project: which components call which, use which venue, and write or decide on which mirror."""

from __future__ import annotations

from graphlens.findings import Coverage
from graphlens.graph.store import Place
from graphlens.source.facts.citing import Facts
from graphlens.source.facts.program import guard_sources, in_project
from graphlens.source.flow.events import Invoke

_SHOWN = ("order", "position", "balance", "payment", "book")


def state_structure(facts: Facts, coverage: Coverage) -> None:
    program, graph = facts.program, facts.graph
    for call in program.calls("submit", "cancel", "transfer", "confirm", "read", "receive", "subscribe"):
        facts.call(call)
    shown = [mirror for mirror in facts.mirrors.writes if mirror.quantity in _SHOWN]
    for mirror in shown:
        for write, _ in facts.mirrors.writes[mirror]:
            graph.edge(facts.component(write.site.routine), "writes", facts.mirror(mirror), Place(*write.site.place))
    holding = {cell: mirror for mirror in shown for cell in facts.mirrors.cells(mirror)}
    for effect in program.effects:
        for path in program.paths(effect)[:6]:
            for guard in path.guards if not holding.keys().isdisjoint(guard_sources(path)) else ():
                for mirror in sorted({holding[cell] for cell in holding.keys() & guard.value.sources}, key=lambda each: each.name):  # type: ignore[index]
                    graph.edge(facts.component(guard.site.routine), "reads", facts.mirror(mirror), Place(*guard.site.place))
    silenced = {graph.place(step) for trail in graph.nodes("Trail") for step in graph.links(trail, "step")[:0]}
    for call in program.survey.events(Invoke):
        caller, callee = in_project(call).frame.routine, call.callee.routine
        if callee.module and caller.module and caller.function.body and not call.callee.does.isdisjoint(("outside", "write")):
            if (caller.owner or caller.module) is not (callee.owner or callee.module) and _matters(facts, call):
                place = Place(*call.site.place)
                graph.edge(facts.component(caller), "calls", facts.component(callee), place, silent=place in silenced)
    coverage.effects += len(graph.nodes("Effect"))
    coverage.reads += len(graph.nodes("Read"))
    coverage.mirrors += len({facts.mirror(mirror) for mirror in shown})


def _matters(facts: Facts, call: Invoke) -> bool:
    does = call.callee.does
    return not does.isdisjoint(("submit", "cancel", "transfer", "read", "receive", "subscribe", "store")) or f"source/{call.callee.routine.module.name}/{call.callee.routine.owner.name if call.callee.routine.owner else ''}".rstrip("/") in facts.graph  # type: ignore[union-attr]
