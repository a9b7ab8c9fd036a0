"""The nodes that findings cite: sites, components, calls and mirrors."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, cached_property
from itertools import count
from pathlib import PurePosixPath
from typing import Any

from graphlens.graph.store import Graph, Node, Place, Term, Values
from graphlens.source.facts.mirrors import Claim, Mirror, Mirrors
from graphlens.source.facts.program import Program
from graphlens.source.facts.requests import Request
from graphlens.source.flow.events import Event, Invoke, Outside, Visit, Write
from graphlens.source.flow.values import Routine, Site, word_of

_CLASSES = {"submit": "Submit", "cancel": "Cancel", "transfer": "Transfer", "confirm": "Transfer"}
_NOUNS = {"submit": "submit", "cancel": "cancel", "transfer": "transaction", "confirm": "transaction"}
_ENTRY_FILES = ("index", "__init__", "__main__", "main", "mod", "route")


class Facts:
    """What every maker of facts works with."""

    def __init__(self, program: Program, graph: Graph) -> None:
        self.program = program
        self.graph = graph
        self.mirrors = Mirrors(program)
        self.request: Callable[[Any], Request] = cache(Request)
        self._numbers = count(1)
        self._stated: set[object] = set()

    def is_new(self, *key: object) -> bool:
        """Whether something has not been stated yet, in this context or another."""
        known = key in self._stated
        self._stated.add(key)
        return not known

    def state(self, kind: str, /, **facts: Values) -> Node:
        return self.graph.node(f"source/{kind.lower()}/{next(self._numbers)}", kind, **facts)

    def component(self, routine: Routine) -> Node:
        """A class, or the module of a function that has none."""
        assert routine.module
        file, owner = routine.module.name, routine.owner
        if owner and owner.name:
            place = Place(*owner.site.place)
            return self.graph.node(
                f"source/{place.file}/{owner.name}", "Component", place, name=owner.name, input="source"
            )
        path = PurePosixPath(file)
        name = (
            f"{path.parent.name}/{path.stem}" if path.stem in _ENTRY_FILES and self._stems[path.stem] > 1 else path.stem
        )
        return self.graph.node(f"source/{file}", "Component", Place(file, 1), name=name.lstrip("/"), input="source")

    @cached_property
    def _stems(self) -> dict[str, int]:
        stems = [PurePosixPath(module.name).stem for module in self.program.machine.modules.all]
        return {stem: stems.count(stem) for stem in _ENTRY_FILES}

    def site(self, site: Site, text: str, **facts: Values) -> Node:
        key = f"source/{site.file}:{site.line}#{text}"
        if key not in self.graph:
            named = {"name": function_name(site.routine), "scope": site.routine.qualified_name}
            self.graph.node(key, "Site", Place(*site.place), text=text, component=self.component(site.routine), **named)
        self.graph.add(Node(key), **facts)
        return Node(key)

    def trail(self, steps: Iterable[Node]) -> Node | None:
        """Several sites as one value. It stands where its first does."""
        sites = _first_of_each_line(self.graph, steps)
        if not sites:
            return None
        key = "trail/" + "|".join(sites)
        place, name = self.graph.place(sites[0]), self.graph.text(sites[0], "name")
        return self.graph.node(key, "Trail", place, step=sites, name=name)

    def route(self, calls: Iterable[Event]) -> Node | None:
        """The calls that lead somewhere, as steps."""
        shown = [
            call
            for call in calls
            if isinstance(call, Invoke) and call.frame.routine.module and call.frame.function.body
        ]
        named = [
            call
            for call in shown
            if call.callee.routine.module and call.callee.function.name and caller_of(call) != callee_of(call)
        ]
        return self.trail(self.site(call.site, f"{caller_of(call)} calls {callee_of(call)}") for call in named[-4:])

    def call(self, call: Outside) -> Node:
        site, operation = call.site, call.operation
        key = f"source/{site.file}:{site.line}/{call.kind}/{operation.subject}/{call.label}"
        if key not in self.graph:
            kind = _CLASSES.get(call.kind, "Read" if call.kind == "read" else "Stream")
            component = self.component(site.routine)
            venue = self.graph.node(
                f"source/venue/{operation.library}",
                "Resource",
                Place(*site.place),
                name=operation.library,
                input="source",
            )
            self.graph.node(key, kind, Place(*site.place), name=call.label, scope=site.routine.qualified_name)
            self.graph.add(
                Node(key), component=component, resource=venue, subject=operation.subject or None, guessed=call.guessed
            )
            self.graph.add(
                Node(key), noun=_NOUNS.get(call.kind), type=Term("Effect") if call.kind in _CLASSES else None
            )
            self.graph.edge(component, "uses", venue, Place(*site.place))
        return Node(key)

    def mirror(self, mirror: Mirror) -> Node:
        key = f"source/{mirror.site.file}/mirror/{mirror.name}"
        if key not in self.graph:
            component = self.component(mirror.site.routine)
            self.graph.node(
                key, "Mirror", Place(*mirror.site.place), name=mirror.name, input="source", component=component
            )
            self.graph.add(Node(key), quantity=mirror.quantity or None, scope=mirror.site.routine.qualified_name)
            if repair := self.mirrors.repairs.get(mirror):
                self.graph.add(
                    Node(key), repairedAt=self.site(repair.site, f"`{mirror.name}` is refreshed from the venue")
                )
        return Node(key)

    def write(self, write: Write, claim: Claim, aside: str = "") -> Node:
        mirror = self.mirror(claim.mirror)
        self.graph.edge(self.component(write.site.routine), "writes", mirror, Place(*write.site.place))
        return self.site(write.site, describe(write, claim) + aside, mirror=mirror, target=claim.target)

    def impact(self, visit: Visit, claim: Claim, aside: str = "") -> Node:
        """A write, after the call that leads to it. Many chains can end in one helper's line."""
        assert isinstance(visit.event, Write)
        write, calls = (
            self.write(visit.event, claim, aside),
            [call for call in visit.through[:1] if call.callee.function.name and call.callee.routine.module],
        )
        steps = [self.site(call.site, f"{caller_of(call)} goes on to call {callee_of(call)}") for call in calls]
        trail = self.trail([*steps, write]) if steps else None
        if trail:
            self.graph.add(trail, mirror=self.mirror(claim.mirror))
        return trail or write


def _first_of_each_line(graph: Graph, steps: Iterable[Node]) -> list[Node]:
    found: dict[Place | None, Node] = {}
    for step in steps:
        found.setdefault(graph.place(step), step)
    return list(found.values())


def describe(write: Write, claim: Claim) -> str:
    target = f"`{claim.target}`"
    if write.how == "delete":
        return f"it is removed from {target}"
    if claim.says == "gone":
        return f"{target} is cleared"
    if claim.says == "adjusted":
        return f"{target} is changed by that amount"
    atoms = write.value.atoms
    if len(atoms) == 1 and (word := word_of(atoms[0]) or ("true" if atoms[0] is True else "")):
        return f"{target} is set to {word[:30]}"
    return f"it is booked in {target}" if write.how == "insert" or write.cell.name[0] == "[" else f"{target} is set"


def function_name(routine: Routine) -> str:
    name = routine.name
    if name == "default" and routine.module:
        name = PurePosixPath(routine.module.name).stem
    if name == "constructor" and routine.owner:
        return f"{routine.owner.name}()"
    return f"{name}()" if name else "the module"


def caller_of(event: Event) -> str:
    return function_name(event.site.routine)


def callee_of(event: Event) -> str:
    if isinstance(event, Outside):
        return event.label
    if isinstance(event, Invoke) and event.callee.routine.module and event.callee.function.name:
        return function_name(event.callee.routine)
    written = getattr(event.instruction.expr, "callee", None)
    name = getattr(written, "name", "") or getattr(written, "id", "")
    return f"{name.split('%')[-1] if name[:1] == '%' else name.partition('%')[0]}()" if name else "the call"
