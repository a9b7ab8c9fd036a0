"""One pass over a function's instructions: where it stands, and what it has recorded."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from graphlens.source import ir
from graphlens.source.flow.code import ERROR, Instruction, Loop
from graphlens.source.flow.events import Event, Frame, Guards, State
from graphlens.source.flow.values import Mark, Obj, Opaque, Site, Value, join

if TYPE_CHECKING:
    from graphlens.source.flow.machine import Machine

AnyEvent = TypeVar("AnyEvent", bound=Event)


class Crash(Exception):
    """The program under study raises here."""

    def __init__(self, error: Value) -> None:
        self.error = error


class Run:
    __slots__ = (
        "call", "code", "exits", "fails", "forced", "frame", "instruction", "lap", "machine", "pc", "pending",
        "routine", "start", "state", "unsaved", "walk",
    )  # fmt: skip

    def __init__(self, machine: Machine, frame: Frame, state: State) -> None:
        self.machine = machine
        self.walk = machine.walk
        self.frame = frame
        self.routine = frame.routine
        self.code = frame.routine.code
        self.state = state
        self.pc = 0
        self.instruction: Instruction = self.code.instructions[0]
        self.call: ir.Call | None = None
        #: The call that a walk takes up from, and how it is to end, until that call has been made again.
        self.forced: tuple[Event, Any] | None = None
        #: The states that wait at later instructions.
        self.pending: dict[int, State] = {}
        #: The guards that were live at each return.
        self.exits: list[Guards] = []
        #: The instruction that a walk took up from, and the loop that it is going round a second time.
        self.start = -1
        self.lap: Loop | None = None
        #: Whether a variable has changed since the handler last got the state.
        self.unsaved = True
        #: Where a walk's failure has been raised on to.
        self.fails: list[int] = []

    @property
    def language(self) -> str:
        return "python" if self.site().routine.is_python else "typescript"

    def site(self, line: int = 0) -> Site:
        module = self.routine.module
        if module is None:
            return self.frame.site
        line = line or (self.call or self.instruction).line
        sites = self.routine.sites
        return sites.get(line) or sites.setdefault(line, Site(module.name, line, self.routine))

    @property
    def spot(self) -> int:
        """Tells this instruction or call from the others of its function."""
        return id(self.call) if self.call else self.pc

    def emit(self, kind: Callable[..., AnyEvent], *fields: Any, **named: Any) -> AnyEvent:
        event = kind(self.frame, self.pc, self.site(), self.state.guards, *fields, **named)
        self.frame.events.append(event)
        return event

    def mark(self, kind: str, *operands: Value, key: object = None, line: int = 0) -> Mark:
        key = kind, self.spot if key is None else key
        surveyed = self.frame.resumes or self.frame
        mark: Mark | None = surveyed.made.get(key)
        if mark is None:
            mark = surveyed.made[key] = Mark(kind, self.site(line), operands, surveyed, self.pc)
        elif self.walk is None:
            mark.operands = operands
        return mark

    def make(self, kind: str, key: object = None, line: int = 0) -> Obj:
        key = kind, self.spot if key is None else key
        obj: Obj | None = self.frame.made.get(key)
        if obj is None:
            obj = self.frame.made[key] = Obj(kind, self.site(line), self.frame, scratch=self.frame.scratch)
        return obj

    def opaque(self, name: str, root: str = "unknown", like: Opaque | None = None) -> Opaque:
        """What this instruction gets from outside. With `like`, it is what calling that gives."""
        key, resumed = (name, root, like, self.spot), self.frame.resumes
        made: Opaque | None = self.frame.made.get(key) or (resumed.made.get(key) if resumed else None)
        if made is None:
            made = self.frame.made[key] = Opaque(like, name, root)
            made.path = like.path if like else (name,)
            made.package, made.call = (like.package, like.call) if like else ("", None)
        return made

    def send(self, pc: int, state: State) -> None:
        """Let a state, which nothing else holds, flow on to a later instruction."""
        waiting = self.pending.get(pc)
        if waiting is None:
            self.pending[pc] = state
        else:
            merge(waiting, state)

    def fail(self, error: Value) -> None:
        """Raise an error from the current instruction."""
        handler = self.instruction.handler
        if handler is None:
            self.frame.error = join(self.frame.error, error) if self.frame.error else error
        else:
            self.send(handler.pc, State({**self.state.variables, ERROR: error}, self.state.guards))


def merge(into: State, other: State) -> None:
    variables = into.variables
    for name, value in other.variables.items():
        known = variables.get(name)
        if known is not value:
            variables[name] = value if known is None else join(known, value)
    if into.guards is not other.guards:
        into.guards = tuple(dict.fromkeys(into.guards + other.guards))
