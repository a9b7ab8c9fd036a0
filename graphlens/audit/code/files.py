"""Writes to files: what is written, to which name, and whether it is appended."""

from __future__ import annotations

from dataclasses import dataclass

from graphlens.audit.code import trees
from graphlens.audit.code.executor import Executor
from graphlens.audit.knowledge import named
from graphlens.source import ir
from graphlens.source.flow.code import Do, last_name
from graphlens.source.flow.events import Event, Foreign, Write
from graphlens.source.flow.storage import FILES
from graphlens.source.flow.values import Opaque, Value, join, of, parts, words_of


@dataclass(eq=False)
class FileWrite:
    event: Event
    content: Value
    #: The texts and the variables that name the file and say how it is opened.
    address: list[str]
    appends: bool

    @property
    def is_exclusive(self) -> bool:
        return any(is_exclusive_mode(word) for word in self.address)

    def is_named(self, *kinds: str) -> bool:
        return any(named(word, *kinds) for word in self.address)


def is_exclusive_mode(word: str) -> bool:
    """Whether opening a file so fails where it exists."""
    return word.rstrip("+bt") in ("x", "wx", "ax") or word == "O_EXCL"


def file_writes(executor: Executor) -> list[FileWrite]:
    stores = [write for write in executor.events(Write) if write.path[:1] == (FILES,) and write.how != "delete"]
    streamed = [
        call for call in executor.events(Foreign) if named(call.callee.name, "writes") and _opening(call.callee)
    ]
    events: list[Event] = [*stores, *streamed]
    return [
        _read(executor, event) for event in events if event.instruction.do is Do.CALL and event.frame.routine.module
    ]


def _opening(callee: Opaque) -> list[Value]:
    """What the stream or writer that a method is called on was made with."""
    owner = callee.owner
    if not isinstance(owner, Opaque):
        return []
    given = owner.arguments.values() if owner.arguments else []
    if given and named(owner.name, "opens"):
        return given
    wrapped = [atom for value in given for atom in value.atoms if isinstance(atom, Opaque)]
    return next(filter(None, (_opening(each.child("write")) for each in wrapped)), []) or _opening(owner)


def _read(executor: Executor, event: Event) -> FileWrite:
    call: ir.Call = event.instruction.expr
    ingredients, name = executor.ingredients(event.frame), last_name(call)
    given = [*call.args, *(entry.value for entry in call.keywords)]
    if name.startswith(("dump", "safe_dump")) or (isinstance(call.callee, ir.Attr) and (len(call.args) < 2)):
        content, others = given[:1], [*given[1:], *([call.callee.owner] if isinstance(call.callee, ir.Attr) else [])]
    else:
        content, others = given[1:2], [*given[:1], *given[2:]]
    values = [ingredients.of(each, event.pc) for each in others]
    values += _opening(event.callee) if isinstance(event, Foreign) else []
    values += [of(atom) for value in values for atom in value.atoms if isinstance(atom, Opaque)]
    address = [word for value in values for _, part in parts(value, depth=2) for word in words_of(part)]
    address += trees.names(others)
    written = ingredients.of(content[0] if content else None, event.pc)
    if isinstance(event, Write):
        written = join(written, event.value)
    appends = named(name, "appends") or any(word.rstrip("+btx") == "a" for word in address)
    return FileWrite(event, written, list(dict.fromkeys(address)), appends)
