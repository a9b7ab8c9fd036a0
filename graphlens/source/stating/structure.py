"""The project's map: which components and functions call which, use which venue, and write or read which mirror."""

from __future__ import annotations

from collections.abc import Container, Iterator

from graphlens.findings import Coverage
from graphlens.graph.store import Place
from graphlens.source.linking.atoms import Edge, Frame, Site
from graphlens.source.relations.mirrors import Mirror
from graphlens.source.relations.outside import Outside
from graphlens.source.relations.program import Program
from graphlens.source.ssa import bits
from graphlens.source.stating.nodes import Nodes

_SHOWN = ("order", "position", "balance", "payment", "book")


def state_structure(nodes: Nodes, coverage: Coverage) -> None:
    program, graph = nodes.program, nodes.graph
    mirrors = program.mirrors
    calls = [each for each in program.outsides.all if each.kind not in ("sign", "connect")]
    calls = [each for each in calls if each.kind != "read" or each.operation.subject]
    shown = [each for each in mirrors.candidates if _is_shown(program, each)]
    for outside in calls:
        nodes.outside(outside)
    for mirror in shown:
        for write in mirror.writes:
            graph.edge(nodes.component(write.site.frame), "writes", nodes.mirror(mirror), Place(*write.site.place))
    _state_readers(nodes, shown)
    writers = [write.site.frame for mirror in shown for write in mirror.writes]
    _state_calls(nodes, program.lifetime.leading_to([*(each.site.frame for each in calls), *writers], None))
    _state_functions(nodes, shown)
    coverage.effects += len(graph.nodes("Effect"))
    coverage.reads += len(graph.nodes("Read"))
    coverage.mirrors += len({nodes.mirror(mirror) for mirror in shown})


def _state_calls(nodes: Nodes, leading: Container[Frame]) -> None:
    """The calls from one component to another, among the functions that lead to a venue or a mirror."""
    for frame in nodes.program.frames:
        for edge in _calls_in_project(frame) if frame in leading and frame.module else ():
            caller, callee = nodes.component(frame), nodes.component(edge.callee) if edge.callee in leading else None
            if callee and caller != callee:
                nodes.graph.edge(caller, "calls", callee, Place(*edge.site.place))


def _is_shown(program: Program, mirror: Mirror) -> bool:
    mirrors = program.mirrors
    return mirrors.is_mirror(mirror) and mirrors.quantity(mirror) in _SHOWN


def _calls_in_project(frame: Frame) -> Iterator[Edge]:
    """A frame's edges, with those into the prelude followed on to the callbacks that it runs."""
    edges, seen = list(frame.each_edge()), set()
    for edge in edges:
        if edge.callee.module:
            yield edge
        elif edge.callee not in seen:
            seen.add(edge.callee)
            edges += edge.callee.each_edge()


def _state_readers(nodes: Nodes, shown: list[Mirror]) -> None:
    """A component reads a mirror where it tests it on the way to a trade."""
    program = nodes.program
    trading = program.lifetime.trading
    for frame in (each for each in program.frames if each in trading and each.module):
        anchored = program.outsides.at.get(frame, {})
        controls = 0
        for call in frame.code.calls:
            is_trade = any(each.is_effect for each in anchored.get(call.index, ()))
            if is_trade or any(edge.callee in trading for edge in frame.edges.get(call.index, ())):
                controls |= call.controls
        slots = program.provenance.local(frame)
        for test in (frame.code.instructions[index] for index in bits(controls)):
            for mirror in (each for each in shown if test.args and each.bits & slots[test.args[0]]):
                nodes.graph.edge(nodes.component(frame), "reads", nodes.mirror(mirror), Place(*Site(frame, test).place))


def _state_functions(nodes: Nodes, shown: list[Mirror]) -> None:
    """The functions on an order path, with what each invokes, makes and changes."""
    program, graph = nodes.program, nodes.graph
    calls = [each for each in program.outsides.all if each.is_effect or each.reads_account]
    on_path = _order_path(program, calls, shown)
    for frame in (each for each in program.frames if each in on_path and each.module):
        callees = [edge.callee for edge in _calls_in_project(frame) if edge.callee in on_path]
        graph.add(nodes.function(frame), invokes=[nodes.function(callee) for callee in callees])
    for outside in calls:
        for site in (outside.anchor, outside.site):
            graph.add(nodes.function(site.in_project.frame), makes=nodes.outside(outside))
    for mirror in shown:
        for write in (each for each in mirror.writes if each.site.frame in on_path):
            graph.add(nodes.function(write.site.frame), changes=nodes.mirror(mirror))


def _order_path(program: Program, calls: list[Outside], shown: list[Mirror]) -> set[Frame]:
    """The functions that lead to one of the calls, and their helpers that write a mirror."""
    on_path = program.lifetime.leading_to((each.anchor.frame for each in calls), None)
    on_path |= {edge.callee for each in calls for edge in each.stack}
    writing = program.lifetime.leading_to(write.site.frame for mirror in shown for write in mirror.writes)
    return on_path | writing.intersection(program.lifetime.led_to_by(on_path))
