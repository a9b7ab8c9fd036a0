"""What running a function records: a frame, and the events in it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from graphlens.source import ir
from graphlens.source.flow.code import Instruction, Loop
from graphlens.source.flow.values import Arguments, Cell, Closure, Obj, Opaque, Routine, Site, Value
from graphlens.source.models.types import EFFECTS, Operation


@dataclass(eq=False, slots=True, repr=False)
class Guard:
    """A test that what follows depends on, up to the instruction `until`."""

    site: Site
    frame: Frame
    pc: int
    until: int
    value: Value
    #: The truth of the test on this side of it.
    holds: bool
    #: Whether the values left only this side.
    decided: bool = False
    #: A test, the head of a `loop`, or a `handler` that is only entered on an error.
    kind: str = "test"
    #: Where the variables that it bears on are assigned from. A handler bears on those of its `try` as well.
    start: int = 0


Guards = tuple[Guard, ...]


@dataclass(slots=True)
class State:
    variables: dict[str, Value]
    guards: Guards = ()

    def copy(self) -> State:
        return State(self.variables.copy(), self.guards)


@dataclass(eq=False, slots=True, repr=False)
class Event:
    frame: Frame
    pc: int
    site: Site
    guards: Guards

    @property
    def instruction(self) -> Instruction:
        return self.frame.routine.code.instructions[self.pc]


@dataclass(eq=False, slots=True, repr=False)
class Invoke(Event):
    """A call of a function of the project."""

    callee: Frame
    #: "call"; "construct", whose result is the instance; "execute", which settles a promise; or "spawn".
    how: str
    state: State
    arguments: Arguments
    #: thread, timer, interval, listener, once, message, signal, exit or callback, and the name of the event.
    trigger: str = ""
    topic: str = ""
    source: Outside | None = None
    #: The seconds between an interval's calls, where that is known.
    period: float = 0
    #: Whether the callee was chosen by its name alone.
    guessed: bool = False
    #: What a constructor's call gives.
    instance: Value | None = None


@dataclass(eq=False, slots=True, repr=False)
class Outside(Event):
    """A call that a model knows: an effect, a read, a source of messages."""

    operation: Operation
    #: The arguments and every field in them, by name.
    fields: list[tuple[str, Value]]
    state: State
    label: str
    receiver: Opaque | None
    #: Whether it gives a promise.
    deferred: bool
    guessed: bool = False
    reply: Opaque | None = None

    @property
    def kind(self) -> str:
        return self.operation.kind

    @property
    def is_effect(self) -> bool:
        return self.operation.kind in EFFECTS


@dataclass(eq=False, slots=True, repr=False)
class Foreign(Event):
    """A call of a library that no model knows."""

    callee: Opaque
    arguments: Arguments


@dataclass(eq=False, slots=True, repr=False)
class Write(Event):
    cell: Cell
    #: "set", "add" (to a number), "insert" or "delete".
    how: str
    value: Value
    #: What chose the place: the key, the row's conditions, the way to the object.
    address: Value
    #: The names that the target is written with.
    path: tuple[str, ...]
    #: For a row, whether a second one with its key is refused or ignored.
    unique: bool = False


@dataclass(eq=False, slots=True, repr=False)
class Check(Event):
    guard: Guard


@dataclass(eq=False, slots=True, repr=False)
class Throw(Event):
    error: Value
    state: State


@dataclass(eq=False, slots=True, repr=False)
class Catch(Event):
    """A walk's failure is taken by a handler, a `finally`, or a timer that gives up waiting."""

    how: str = "handler"


@dataclass(eq=False, slots=True, repr=False)
class Pause(Event):
    """A generator yields."""

    state: State


@dataclass(eq=False, slots=True, repr=False)
class Exit(Event):
    #: Whether it ends the process without running any cleanup.
    abrupt: bool


@dataclass(eq=False, slots=True, repr=False)
class Wait(Event):
    works: frozenset[Event]


@dataclass(eq=False, slots=True, repr=False)
class Settle(Event):
    """A call of a promise's `resolve` or `reject`."""

    promise: object
    value: Value
    rejects: bool
    timed: bool = False


@dataclass(eq=False, slots=True, repr=False)
class Lap(Event):
    """A walk comes round a loop to the call that it started from."""

    loop: Loop


@dataclass(eq=False, slots=True, repr=False)
class Frame:
    """One function, run on one set of arguments. It is the function's summary for every call that has them."""

    closure: Closure
    arguments: Arguments
    #: The call that first asked for it. The prelude's frames are cited there.
    site: Site
    scratch: bool
    scope: Obj | None = None
    this: Value | None = None
    events: list[Event] = field(default_factory=list)
    result: Value | None = None
    error: Value | None = None
    #: The tests that it passes in order to return rather than raise.
    passed: Guards = ()
    returns: list[tuple[Site, Value]] = field(default_factory=list)
    #: The frames that have used its result, and, once the survey is done, the calls that lead to it.
    dependants: dict[Frame, None] = field(default_factory=dict)
    callers: list[Invoke] = field(default_factory=list)
    #: The kinds of thing that happen in it or below it: submit, cancel, transfer, write, exit, a read's subject.
    does: set[str] = field(default_factory=set)
    #: What it made, by the instruction or expression that made it, so that running it again makes the same things.
    made: dict[object, Any] = field(default_factory=dict)
    #: Whether it stands for calls with other data than its own arguments.
    shared: bool = False
    running: bool = False
    runs: int = 0
    #: The survey's frame that this one of a walk stands for.
    resumes: Frame | None = None

    @property
    def routine(self) -> Routine:
        return self.closure.routine

    @property
    def function(self) -> ir.Function:
        return self.closure.routine.function


class Outcome(NamedTuple):
    """How a function ends. It can have both a result and an error, or neither."""

    result: Value | None
    error: Value | None
    passed: Guards = ()
    settles: tuple[Settle, ...] = ()


_ACTING = ("write", "outside", "exit")
DEEPEST_ACT = 6


class Visit(NamedTuple):
    """An event, with the calls that lead down to it."""

    event: Event
    through: tuple[Invoke, ...]

    @property
    def guards(self) -> Guards:
        return tuple(guard for step in (*self.through, self.event) for guard in step.guards)

    @property
    def top(self) -> Event:
        """The event in the outermost frame."""
        return self.through[0] if self.through else self.event

    @property
    def spawned(self) -> bool:
        return any(step.how == "spawn" for step in self.through)


def visits(
    events: list[Event], *doing: str, depth: int = 12, spawns: bool = False, only_scratch: bool = False
) -> Iterator[Visit]:
    """These events and those of the frames that they call, in order. Each frame is entered once."""
    entered: set[Frame] = set()

    def descend(among: list[Event], through: tuple[Invoke, ...]) -> Iterator[Visit]:
        for event in among:
            yield Visit(event, through)
            if (
                isinstance(event, Invoke)
                and len(through) < depth
                and (event.callee.scratch or not only_scratch)
                and (spawns or event.how != "spawn")
                and (not doing or (spawns and event.callee.scratch) or not event.callee.does.isdisjoint(doing))
                and event.callee not in entered
            ):
                entered.add(event.callee)
                yield from descend(event.callee.events, (*through, event))

    return descend(events, ())


def acts(frame: Frame) -> list[Visit]:
    """The writes, outside calls and exits in a frame and below it, in order. Each call shows each of them once."""
    known: list[Visit] | None = frame.made.get("acts")
    if known is None:
        frame.made["acts"] = []  # for recursion
        found: dict[object, Visit] = {}
        for event in frame.events:
            if type(event) in (Write, Outside, Exit):
                found[event] = Visit(event, ())
            elif type(event) is Invoke and event.how != "spawn" and not event.callee.does.isdisjoint(_ACTING):
                for inner, through in acts(event.callee):
                    key = (
                        inner.site,
                        getattr(inner, "cell", None),
                        event.pc if frame.scratch or type(inner) is not Write else 0,
                    )
                    if len(through) < DEEPEST_ACT and key not in found:
                        found[key] = Visit(inner, (event, *through))
        known = frame.made["acts"] = list(found.values())
    return known
