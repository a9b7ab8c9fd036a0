"""The small structured language that every front end lowers to. No analysis sees anything else."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct, field

Constant = str | int | float | bool | None


class Tree(Struct, tag=True, tag_field="%", array_like=True, gc=False):
    """An expression or a statement."""


class Const(Tree):
    """A literal. `null`, `undefined` and `None` are all None, as is what `let x;` assigns.

    A regular expression is the text of its pattern.
    """

    value: Constant


class Name(Tree):
    """A variable. `this` is the receiver, and `super` the receiver seen from its base class."""

    id: str


class Attr(Tree):
    """`owner.name`, `owner?.name`, and `owner["name"]` with a literal string."""

    owner: Expr
    name: str
    #: An absent owner gives an absent value: `?.` stands here or earlier in the chain.
    optional: bool = False


class Index(Tree):
    owner: Expr
    key: Expr


class Spread(Tree):
    """`...value` or `*value`, among arguments or items."""

    value: Expr


class Entry(Tree):
    """One entry of a record, or a keyword argument. With no key, `value` is spread into it."""

    key: Expr | None
    value: Expr


class Call(Tree):
    """`line` is where the callee's last name stands, so each link of a chain has its own."""

    callee: Expr
    args: list[Expr]
    line: int
    keywords: list[Entry] = field(default_factory=list)
    #: `new` was written.
    constructs: bool = False
    #: The callee is a decorator, and the only argument is what it decorates.
    decorates: bool = False


class Record(Tree):
    """An object or dict literal."""

    entries: list[Entry]
    line: int


class Items(Tree):
    """An array, list, tuple or set literal."""

    items: list[Expr]
    line: int


Operator = Literal[
    "not", "and", "or", "??",  # these three short-circuit, and take two operands
    "==", "<", "<=", ">", ">=",  # `a != b` is `not (a == b)`; `is` and `===` are `==`
    "in",  # (item, container)
    "instance",  # (value, class or Items of classes)
    "typeof",
    "+", "-", "*", "/", "negate",
    "text",  # the parts of a template or f-string, in order
    "other",  # any other value that is computed from its operands: slices, bit operations, JSX
]  # fmt: skip


class Op(Tree):
    operator: Operator
    operands: list[Expr]
    line: int


class Choice(Tree):
    test: Expr
    then: Expr
    otherwise: Expr
    line: int


class Await(Tree):
    value: Expr
    line: int


class Yield(Tree):
    value: Expr
    line: int


class Import(Tree):
    """The module that `require(specifier)` or `import(specifier)` gives."""

    specifier: str


class Typed(Tree):
    """A value with a declared type: an annotated variable, or a cast.

    A type is an expression: a Name or Attr for a named type, `Items([T])` for any collection of T (for a map, of its
    values), a Record for an object type, and `Op("or")` for a union. Optional, Promise, Readonly and the like are
    looked through. A type that says nothing of classes or libraries, such as `string` or `any`, is left out.
    """

    value: Expr
    type: Expr


class Block(Tree):
    """Statements in the place of an expression: an assignment, or a comprehension that appends to a temporary."""

    body: list[Stmt]
    value: Expr


class Param(Tree):
    name: str
    default: Expr | None = None
    type: Expr | None = None
    #: "items" for `...rest` and `*args`, "record" for `**kwargs`.
    gathers: Literal["", "items", "record"] = ""


class Function(Tree):
    """A function value. A declaration is an Assign of one, hoisted where the language hoists it.

    A destructured parameter is a temporary that the body's first statements unpack. Temporaries start with `%`.
    """

    #: Its own name, or the variable, field or key that it is assigned to, or "". Constructors are "constructor".
    name: str
    params: list[Param]
    body: list[Stmt]
    line: int
    end: int
    #: The variables that it declares, with its parameters. A block's variable that shadows another is `name%2`.
    locals: list[str]
    is_async: bool = False
    #: How it gets its receiver: as `this`, as its first parameter, as its class in the first parameter, or not at all.
    receiver: Literal["", "this", "first", "class"] = ""
    is_getter: bool = False
    returns: Expr | None = None
    #: Whether a function or class is defined inside it, and so may see its variables.
    encloses: bool = False


class Member(Tree):
    """A method, static or class attribute (`shared`), or a field that each instance gets, in order.

    A field's value may use `this`. A dataclass or model with no constructor takes its fields as arguments.
    """

    name: str
    value: Expr | None
    type: Expr | None
    line: int
    shared: bool


class Class(Tree):
    """A class value. Interfaces, protocols and aliases of object types are `abstract`. An enum is a Record."""

    name: str
    bases: list[Expr]
    implements: list[Expr]
    members: list[Member]
    line: int
    abstract: bool = False


class Assign(Tree):
    """`target` is a Name, Attr or Index. Destructuring is several of these, with `??` for defaults."""

    target: Expr
    value: Expr
    line: int
    #: For `+=` and `++` it is "+", and so on. `a ??= b` is `a = a ?? b`.
    operator: Operator | None = None


class Delete(Tree):
    target: Expr
    line: int


class Evaluate(Tree):
    value: Expr
    line: int


class If(Tree):
    """Also a switch or match, as a chain of these, and an assert, as one that raises."""

    test: Expr
    then: list[Stmt]
    otherwise: list[Stmt]
    line: int


class While(Tree):
    """`step` runs after the body and after a continue. A do-while is endless, with a step that may break."""

    test: Expr
    body: list[Stmt]
    step: list[Stmt]
    line: int
    end: int
    label: str = ""
    #: Runs when the loop ends without a break.
    otherwise: list[Stmt] = field(default_factory=list)


class ForEach(Tree):
    """`variable` is a local. JavaScript's `for (k in o)` runs over `Object.keys(o)`."""

    variable: str
    source: Expr
    body: list[Stmt]
    line: int
    end: int
    label: str = ""
    otherwise: list[Stmt] = field(default_factory=list)
    is_async: bool = False


class Labelled(Tree):
    """What a Break with this label leaves. The breaks of a switch are given its label."""

    label: str
    body: list[Stmt]


class Break(Tree):
    line: int
    label: str = ""


class Continue(Tree):
    line: int
    label: str = ""


class Return(Tree):
    value: Expr
    line: int


class Raise(Tree):
    """With no value it raises the error being handled."""

    value: Expr | None
    line: int


class Handler(Tree):
    """`classes` is None where it catches everything. `variable` may be ""."""

    classes: Expr | None
    variable: str
    body: list[Stmt]
    line: int


class Try(Tree):
    body: list[Stmt]
    handlers: list[Handler]
    otherwise: list[Stmt]
    final: list[Stmt]
    line: int
    final_line: int = 0


class With(Tree):
    """One context manager; several are nested. `variable` may be ""."""

    manager: Expr
    variable: str
    body: list[Stmt]
    line: int


Expr = (
    Const | Name | Attr | Index | Spread | Call | Record | Items | Op | Choice | Await | Yield | Import | Typed | Block
    | Function | Class
)  # fmt: skip
Stmt = Assign | Delete | Evaluate | If | While | ForEach | Labelled | Break | Continue | Return | Raise | Try | With


class Imported(Tree):
    """`name` of the module `specifier`, or the module itself where `name` is ""."""

    specifier: str
    name: str


class Outline(Struct, array_like=True, gc=False):
    """What is known of a file without decoding its body."""

    language: Literal["typescript", "python"]
    #: By local name, wherever in the file the import stands, types included. Python's `import a.b` binds `a` to "a".
    imports: dict[str, Imported]
    #: Exported name to local name. A re-export goes through `imports`, under a temporary name. `export default x` and
    #: `module.exports = x` export "default", and `exports.a = x` exports "a". Python leaves this empty.
    exports: dict[str, str]
    #: The specifiers of `export * from` and `from ... import *`.
    stars: list[str]
    #: Every specifier that the file imports or requires, with the first line that does.
    specifiers: dict[str, int]
    #: Every variable and attribute name that is read or called.
    mentions: set[str]
    #: Attribute names that are assigned or deleted, other than on the receiver in a constructor.
    reassigned: set[str]
    #: Variables that are assigned in a function other than the one that declares them.
    rebound: set[str]
    #: The names of its classes, each with the last names of its bases and interfaces.
    classes: dict[str, list[str]]
    #: The names of its functions and methods.
    functions: set[str]
    lines: int
    #: Spans that were not understood: line and reason.
    problems: list[tuple[int, str]]
