"""The abstract values. A value is the things that it may be (atoms), and where it came from (sources)."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from graphlens.source import ir
from graphlens.source.flow.code import Code
from graphlens.source.flow.flatten import flatten
from graphlens.source.flow.ranks import bounded, rank_of

if TYPE_CHECKING:
    from graphlens.source.flow.events import Event, Frame, Outside
    from graphlens.source.flow.scripts import Script
    from graphlens.source.modules import Module

#: The name of the cell that stands for every element of a collection, and for every key of a map.
ELEMENT, KEY = "[]", "[key]"
#: How the constant starts that stands for a symbol or a bare object.
SENTINEL = "%#"
#: The kinds of object that hold data under keys.
CONTAINERS = ("record", "list", "map")
MOST_ATOMS, MOST_PARTS = 12, 300


class Routine:
    """A function of the project, or of the prelude where `module` is None."""

    def __init__(self, function: ir.Function, module: Module | None, parent: Routine | None) -> None:
        self.function = function
        self.module = module
        self.parent = parent
        self.locals = frozenset(function.locals)
        #: The class that it is a method of, or that it stands for when it is called with `new`.
        self.owner: Obj | None = parent.owner if parent else None
        self.prototype: Obj | None = None
        self.frames: list[Frame] = []
        self.sites: dict[int, Site] = {}
        #: What any of its frames does.
        self.does: set[str] = set()
        #: Whether it returns something new each time, so that each call needs a frame of its own.
        self.makes = False
        #: How a library or an emitter was told to call it: the trigger and its topic.
        self.registration: tuple[str, str] | None = None
        self.is_python = module is not None and module.outline.language == "python"
        #: Its variables that other functions assign.
        self.shared = self.locals & module.outline.rebound if module and function.encloses else frozenset()

    @cached_property
    def code(self) -> Code:
        return flatten(self.function)

    @property
    def name(self) -> str:
        """Its own name, or that of the nearest named function around it."""
        own = self.function.name.partition("%")[0]
        return own or (self.parent.name if self.parent else "")

    @property
    def qualified_name(self) -> str:
        return ".".join(filter(None, (self.owner.name if self.owner else "", self.name)))


class Site(NamedTuple):
    file: str
    line: int
    routine: Routine

    @property
    def place(self) -> tuple[str, int]:
        return self.file, self.line


@dataclass(eq=False, slots=True, repr=False)
class Mark:
    """Something that happened to a value on its way: it was compared, summed, defaulted, made up."""

    kind: str
    site: Site | None = None
    operands: tuple[Value, ...] = ()
    frame: Frame | None = None
    pc: int = 0
    rank: int = field(init=False)

    def __post_init__(self) -> None:
        self.rank = rank_of(self.kind)


#: On every value that depends on how the call under study ended.
SIGN = Mark("sign")
#: On every value that the venue gave in reply to that call, or to a later read.
TOLD = Mark("told")
#: On every value that was put in the place of what a read did not give.
INVENTED = Mark("invented")
#: On a part of a reply that says nothing of the ending, such as the size that was asked for.
REQUESTED = Mark("requested")


class Cell:
    """A variable, a field, a column, or the elements of a collection. Stores only ever add to what it may hold."""

    __slots__ = ("changes", "name", "owner", "rank", "readers", "seen", "site", "stand_in", "value", "volatile")

    def __init__(self, owner: Obj | Opaque | None, name: str, volatile: bool = False, root: str = "") -> None:
        self.rank = rank_of(root)
        self.owner = owner
        self.name = name
        self.value: Value | None = None
        self.site: Site | None = None
        #: Whether it can change after it is first set, so that no constant in it can be relied on.
        self.volatile = volatile
        #: Whether such a change has been seen, where `volatile` also goes by its name.
        self.changes = False
        self.readers: dict[Frame, None] = {}
        self.stand_in: Opaque | None = None
        #: What reading it gives, until the next store.
        self.seen: Value | None = None


class Opaque(Cell):
    """Something that the project did not make, named by the way that leads to it. It is its own cell."""

    __slots__ = ("arguments", "call", "cells", "holder", "label", "package", "path", "root", "script", "type")

    def __init__(self, owner: Obj | Opaque | None, name: str, root: str = "unknown") -> None:
        super().__init__(owner, name, False, root)
        #: What it is a part of: a modelled package, what another made, a reply, message, error, stored or unknown.
        self.root = root
        self.package = ""
        self.path: tuple[str, ...] = ()
        self.cells: dict[str, Opaque] = {}
        #: The outside call or subscription that it came from.
        self.call: Outside | None = None
        #: What it was built from, where a library built it.
        self.arguments: Arguments | None = None
        self.type: Declared | None = None
        #: The cell whose unknown content it stands for.
        self.holder: Cell | None = None
        #: What is known of it under the ending that is being walked.
        self.script: Script | None = None
        #: The name that its first argument was written with, or that it is unpacked into.
        self.label = ""

    def child(self, name: str) -> Opaque:
        if name not in self.cells:
            if len(self.path) > 12:
                return self
            child = self.cells[name] = Opaque(self, name, self.root)
            child.package, child.path, child.call = self.package, (*self.path, name), self.call
        return self.cells[name]


@dataclass(eq=False, slots=True, repr=False)
class Obj:
    """A record, list, map, instance, class, scope or table, named by where it was made."""

    kind: str
    site: Site
    frame: Frame | None
    name: str = ""
    cells: dict[str, Cell] = field(default_factory=dict)
    #: A literal's items, while nothing has changed them.
    items: tuple[Value, ...] | None = None
    #: An instance's class, or the scope around a scope.
    parent: Obj | None = None
    #: What its unlisted fields come from, where something unknown was spread into it.
    rest: Value | None = None
    holders: list[Cell] = field(default_factory=list)
    #: Whether it was made during a walk, and so may be changed by one.
    scratch: bool = False
    #: For a scope: whether a closure outlives its call. For an instance: whether a callback holds it.
    escapes: bool = False
    blueprint: Blueprint | None = None
    #: Whether a function has been stored in it, and whether a collection, a component or a client has.
    has_functions: bool = False
    has_parts: bool = False


class Declared(NamedTuple):
    """A type, with the scope that its names are looked up in."""

    expr: ir.Expr
    scope: Obj


@dataclass(eq=False, slots=True, repr=False)
class Blueprint:
    """What a class knows beyond its members."""

    scope: Obj
    abstract: bool = False
    foreign: list[Opaque] = field(default_factory=list)
    #: Itself and its ancestors, in the order in which members are looked up.
    lineage: list[Obj] = field(default_factory=list)
    receivers: dict[str, str] = field(default_factory=dict)
    types: dict[str, ir.Expr] = field(default_factory=dict)
    instances: list[Obj] = field(default_factory=list)
    #: The one that stands for those made outside the project, once it is needed.
    unseen: list[Obj] = field(default_factory=list)
    #: Its instances, by the functions and components that they were given.
    wired: dict[tuple[Any, ...], list[Obj]] = field(default_factory=dict)
    #: Sets the fields that each instance gets.
    initialiser: Closure | None = None
    #: Its constructor's parameters, where it takes its fields as arguments.
    fields: list[ir.Member] = field(default_factory=list)


class Value(msgspec.Struct, frozen=True):  # made millions of times, and far faster so than as a named tuple
    atoms: tuple[Any, ...]
    sources: frozenset[Cell | Mark] = frozenset()

    def tagged(self, sources: frozenset[Cell | Mark]) -> Value:
        own = self.sources
        if not own:
            return Value(self.atoms, sources) if sources else self
        return self if sources <= own else Value(self.atoms, bounded(own | sources))


class Arguments(NamedTuple):
    positional: tuple[Value, ...] = ()
    keywords: tuple[tuple[str, Value], ...] = ()
    #: What the remaining parameters get, where something unknown was spread.
    rest: Value | None = None

    def at(self, position: int, *names: str) -> Value:
        if position < len(self.positional):
            return self.positional[position]
        return next((value for name, value in self.keywords if name in names), self.rest or NULL)

    def values(self) -> list[Value]:
        return [*self.positional, *(value for _, value in self.keywords), *([self.rest] if self.rest else [])]


class Closure(NamedTuple):
    routine: Routine
    scope: Obj | None
    this: Value | None = None
    bound: Arguments = Arguments()
    #: Where a function of the prelude is cited, if not where it is called.
    site: Site | None = None


class Promise(NamedTuple):
    """Work under way. With neither a value nor an error it never settles."""

    value: Value | None
    error: Value | None
    works: frozenset[Event] = frozenset()
    #: Whether the call under study decides how it settles.
    studied: bool = False


class Super(NamedTuple):
    this: Value
    below: Obj


class Namespace(NamedTuple):
    """A module of the project, or a package folder that has no module of its own."""

    module: Module | None
    importer: Module
    specifier: str


@dataclass(frozen=True, slots=True)
class Text:
    """A string of which some parts, written `{}`, are unknown."""

    pattern: str


@dataclass(frozen=True, slots=True)
class Status:
    """A status word of which only the meaning is known."""

    surely: tuple[str, ...]
    maybe: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Native:
    """A function of the language's own, and what it is bound to."""

    name: str
    subject: Any = None


class Unknown:
    __slots__ = ()


UNKNOWN = Unknown()
#: Raised, past every handler, by waiting for something that never settles.
STALL = Unknown()
ANYTHING, NULL, TRUE = Value((UNKNOWN,)), Value((None,)), Value((True,))
STALLED = Value((STALL,), frozenset({SIGN}))
Sources = frozenset[Cell | Mark]
SIGNED: Sources = frozenset({SIGN})
ANSWERED: Sources = frozenset({SIGN, TOLD})
MADE_UP: Sources = frozenset({SIGN, INVENTED})
_NO_SOURCES: Sources = frozenset()
CONSTANTS = (str, int, float, bool, type(None))
#: The types of atom that hold nothing, and those that stand for code.
PLAIN = frozenset((*CONSTANTS, Text, Unknown))
_CODE = frozenset((Closure, Namespace, Native))


def of(atom: object) -> Value:
    return Value((atom,))


def traced(atom: Opaque) -> Value:
    return Value((atom,), frozenset({atom}))


def computed(*inputs: Value) -> Value:
    """An unknown value that depends on these."""
    sources = _NO_SOURCES
    for value in inputs:
        if not value.sources <= sources:
            sources = sources | value.sources if sources else value.sources
    return Value((UNKNOWN,), bounded(sources))


def join(one: Value, other: Value) -> Value:
    if one is other:
        return one
    atoms = one.atoms
    if atoms == other.atoms or not (new := [atom for atom in other.atoms if atom not in atoms]):
        return one.tagged(other.sources)
    atoms += tuple(new)
    return Value(_widen(atoms) if len(atoms) > MOST_ATOMS else atoms, one.sources).tagged(other.sources)


def _widen(atoms: tuple[Any, ...]) -> tuple[Any, ...]:
    """Keeps first what calls are linked through."""
    code: list[Any] = []
    data: list[Any] = []
    for atom in atoms:
        if type(atom) not in PLAIN:
            (code if links(atom) else data).append(atom)
    return (*code[: 4 * MOST_ATOMS], *data[: MOST_ATOMS // 2], UNKNOWN)


def links(atom: object) -> bool:
    """Whether what a call reaches can depend on this atom."""
    if type(atom) is Obj:
        return atom.has_functions or atom.kind in ("instance", "class")
    return atom.root == "package" if type(atom) is Opaque else type(atom) in _CODE


def join_all(values: Iterable[Value | None]) -> Value | None:
    joined = None
    for value in values:
        if value is not None:
            joined = value if joined is None else join(joined, value)
    return joined


def is_constant(value: Value) -> bool:
    return all(isinstance(atom, CONSTANTS) for atom in value.atoms)


def is_scratch(atom: object) -> bool:
    return isinstance(atom, Obj) and atom.scratch


def flag_of(value: Value) -> bool | None:
    """True or false where it is just that. One and zero are not."""
    atom = value.atoms[0]
    return atom if len(value.atoms) == 1 and isinstance(atom, bool) else None


def is_null(value: Value) -> bool:
    return value.atoms == (None,)


def marks(sources: Iterable[Cell | Mark], *kinds: str) -> list[Mark]:
    """The marks of these kinds, in the order of their lines."""
    found = [source for source in sources if type(source) is Mark and source.kind in kinds]
    return sorted(found, key=lambda mark: (mark.site.place if mark.site else ("", 0), mark.kind, -mark.rank))


def word_of(atom: object) -> str:
    """A string constant, or the name of a library's constant: `Side.BUY` gives BUY."""
    if isinstance(atom, Opaque):
        return atom.name if atom.root == "package" and atom.arguments is None else ""
    return atom if isinstance(atom, str) else atom.pattern if isinstance(atom, Text) else ""


def words_of(value: Value) -> list[str]:
    return [word for atom in value.atoms if (word := word_of(atom))]


def parts(value: Value, name: str = "", depth: int = 4) -> list[tuple[str, Value]]:
    """A value and what is in it, each with the name of its field. Components are not looked into."""
    found = [(name, value)]
    if depth:
        _add_parts(found, value, name, depth, set())
    return found


def _add_parts(found: list[tuple[str, Value]], value: Value, name: str, depth: int, seen: set[object]) -> None:
    for atom in value.atoms[:4]:
        if type(atom) is Obj and (atom.kind in CONTAINERS or is_data(atom)):
            if (atom, name) in seen or len(found) > MOST_PARTS:
                continue
            seen.add((atom, name))
            for cell in atom.cells.values():
                if held := cell.value:
                    inner = name if cell.name in (ELEMENT, KEY) else cell.name
                    found.append((inner, Value(held.atoms, held.sources | {cell})))
                    if depth > 1:
                        _add_parts(found, held, inner, depth - 1, seen)
            if atom.rest:
                found.append((name, atom.rest))
        elif type(atom) is Opaque and atom.arguments and (atom, name) not in seen and len(found) <= MOST_PARTS:
            seen.add((atom, name))
            for key, each in [*(("", each) for each in atom.arguments.positional), *atom.arguments.keywords]:
                found.append((key or name, each))
                if depth > 1:
                    _add_parts(found, each, key or name, depth - 1, seen)


def is_data(atom: object) -> bool:
    """Whether it is a record of something, such as an order, rather than a part of the program."""
    if isinstance(atom, Obj) and atom.kind == "instance":
        return not atom.has_parts
    return atom.kind == "record" if isinstance(atom, Obj) else isinstance(atom, Opaque) and atom.root != "package"


def deep_sources(*values: Value) -> frozenset[Cell | Mark]:
    return frozenset().union(*(part.sources for value in values for _, part in parts(value)))
