"""What all the runs of one analysis share."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from graphlens.source import ir
from graphlens.source.flow.events import Frame, Outside
from graphlens.source.flow.values import Closure, Mark, Obj, Opaque, Routine, Site, Value
from graphlens.source.models import Models, Operation
from graphlens.source.modules import Module, Modules


@dataclass(slots=True)
class Walk:
    """Set while one ending of a call is followed. The survey's objects are then left as they are."""

    #: The subjects of the reads that could tell how the call ended.
    confirmed_by: frozenset[str]
    #: Whether a constant that is chosen because of the ending stands in for something that was not read.
    invents: bool
    #: The instructions that may still be run afresh, before the survey's frames have to do.
    budget: int = 0


@dataclass
class Machine:
    modules: Modules
    models: Models
    #: The modules that can lead to a venue.
    relevant: frozenset[Module]
    walk: Walk | None = None
    scopes: dict[Module | None, Obj] = field(default_factory=dict)
    routines: dict[int, Routine] = field(default_factory=dict)
    #: The first closure of each function, for those that nothing turns out to call.
    closures: dict[Routine, Closure] = field(default_factory=dict)
    frames: dict[object, Frame] = field(default_factory=dict)
    walk_frames: dict[object, Frame] = field(default_factory=dict)
    roots: list[Frame] = field(default_factory=list)
    #: What calls the functions that nothing in the project calls.
    outsiders: list[Frame] = field(default_factory=list)
    #: Frames that have not run yet, and those that read something which has changed since.
    unrun: dict[Frame, None] = field(default_factory=dict)
    waiting: dict[Frame, None] = field(default_factory=dict)
    stack: list[Frame] = field(default_factory=list)
    active: Counter[Routine] = field(default_factory=Counter)
    #: The instructions that the survey may still run before it gives up on what is left.
    budget: int = 500_000
    #: The instructions that walks have run, and how many the next call's walk may.
    walked: int = 0
    allowance: int = 20_000
    #: The calls whose walks ran out of that before they had met every caller.
    cut_short: set[Site] = field(default_factory=set)
    #: How many promise executors are running. Their callbacks are run at once, to see what settles the promise.
    executing: int = 0
    packages: dict[tuple[str, bool], Opaque] = field(default_factory=dict)
    imports: dict[tuple[Module, str], Value] = field(default_factory=dict)
    types: dict[tuple[int, Obj], list[object]] = field(default_factory=dict)
    tables: dict[str, Obj] = field(default_factory=dict)
    operations: dict[tuple[Operation, Operation], Operation] = field(default_factory=dict)
    #: The lines whose calls lead too deep to follow.
    unfollowed: set[Site] = field(default_factory=set)
    #: Where a default stands in for a field of a reply.
    defaults: list[Mark] = field(default_factory=list)
    #: The calls of a store or an unknown service, by what they give. They are no events, but a walk can start at one.
    lookups: dict[Opaque, Outside] = field(default_factory=dict)
    #: The events that the project emits, with "" for one of unknown name.
    emitted: set[str] = field(default_factory=set)
    #: Where a random number is made.
    randoms: set[Mark] = field(default_factory=set)
    #: Whether anything gives up waiting after a time.
    has_deadlines: bool = False
    #: The levels that walks have been through, each with the endings that went on from it.
    climbed: dict[object, set[int]] = field(default_factory=dict)

    @cached_property
    def reassigned(self) -> set[str]:
        return set().union(*(module.outline.reassigned for module in self.modules.all))

    @cached_property
    def mentioned(self) -> set[str]:
        return set().union(*(module.outline.mentions for module in self.modules.all))

    @cached_property
    def definers(self) -> dict[str, list[Module]]:
        """The modules that define a function or method, by its name."""
        found: dict[str, list[Module]] = {}
        for module in self.modules.all:
            for name in module.outline.functions:
                found.setdefault(name, []).append(module)
        return found

    @cached_property
    def heirs(self) -> dict[str, list[tuple[Module, str]]]:
        """The classes that extend or implement a class, by its name."""
        found: dict[str, list[tuple[Module, str]]] = {}
        for module in self.modules.all:
            for name, bases in module.outline.classes.items():
                for base in bases:
                    found.setdefault(base, []).append((module, name))
        return found

    def routine(self, function: ir.Function, parent: Routine) -> Routine:
        routine = self.routines.get(id(function))
        if routine is None:
            routine = self.routines[id(function)] = Routine(function, parent.module, parent)
        return routine

    def package(self, name: str, is_python: bool) -> Opaque:
        """A library as a whole. The language's own globals are the library with no name."""
        package = self.packages.get((name, is_python))
        if package is None:
            package = self.packages[name, is_python] = Opaque(None, "", "package")
            package.package = name
        return package
