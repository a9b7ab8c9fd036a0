"""Databases and files. A table is an object whose cells are its columns, so a row is a mirror like any other."""

from __future__ import annotations

from graphlens.source import ir
from graphlens.source.flow import callbacks, heap, lookups, members
from graphlens.source.flow.code import last_name
from graphlens.source.flow.events import Write
from graphlens.source.flow.run import Run
from graphlens.source.flow.values import (
    ANYTHING,
    ELEMENT,
    NULL,
    Arguments,
    Obj,
    Opaque,
    Value,
    computed,
    deep_sources,
    is_constant,
    is_null,
    of,
    words_of,
)
from graphlens.source.models import Operation
from graphlens.source.models.sql import Assignment, Statement, read_sql
from graphlens.source.words import means

#: The table that stands for every file.
FILES = "%files"


def call(run: Run, operation: Operation, callee: Opaque, arguments: Arguments) -> Value | None:
    if operation.kind == "sql":
        return _sql(run, operation, callee, arguments)
    given = {**dict(zip(operation.parameters, arguments.positional, strict=False)), **dict(arguments.keywords)}
    in_file = operation.fixed.get("medium") == "file"
    table = _table(run, FILES if in_file else _table_name(run, operation, callee, given))
    verb = operation.fixed.get("verb", "")
    if operation.kind == "store" and verb != "commit":
        if in_file:
            earlier = [value for each in _earlier(callee) if each.arguments for value in each.arguments.values()]
            address = computed(given.get("key", ANYTHING), *earlier)
            _write(
                run, table, ELEMENT, "delete" if verb == "delete" else "insert", given.get("value", ANYTHING), address
            )
        else:
            _store(run, table, verb, given, arguments)
    run.frame.does.update(("outside", operation.kind))
    return _result(run, table, callee, arguments)


def _table(run: Run, name: str) -> Obj:
    key = name.lower().replace("_", "").removesuffix("s")
    if key not in run.machine.tables:
        run.machine.tables[key] = Obj("table", run.site(), None, name)
    return run.machine.tables[key]


def _earlier(callee: Opaque) -> list[Opaque]:
    """The calls before this one in its chain, nearest first."""
    owner = callee.owner
    return [*([owner] if owner.arguments else []), *_earlier(owner)] if isinstance(owner, Opaque) else []


def _earlier_as_written(run: Run) -> list[Opaque]:
    """Where only a declared type names the library, the calls of the chain are on something unknown."""
    owner = run.call.callee.owner if run.call and isinstance(run.call.callee, ir.Attr) else None
    held = run.state.variables.get(owner.id) if isinstance(owner, ir.Name) else None
    return [atom for atom in held.atoms[:1] if isinstance(atom, Opaque) and atom.arguments] if held else []


def _table_name(run: Run, operation: Operation, callee: Opaque, given: dict[str, Value]) -> str:
    if (
        means(callee.name, "call.table")
        and run.call
        and run.call.args
        and "key" in given
        and not words_of(given["key"])
    ) and any(isinstance(atom, Opaque) and atom.root == "package" for atom in given["key"].atoms):
        return last_name(run.call.args[0])
    for each in _earlier(callee) or _earlier_as_written(run):
        assert each.arguments
        defined = each.arguments.at(0).atoms[0]
        if isinstance(defined, Opaque) and defined.arguments and means(defined.name, "call.schema"):
            return next(iter(words_of(defined.arguments.at(0))), defined.name)
        if (not each.name or means(each.name, "call.table")) and (
            name := next(iter(words_of(each.arguments.at(0))), each.label)
        ):
            return name
    row = given.get("value", NULL).atoms[0]
    if isinstance(row, Obj) and row.kind == "instance":
        return row.name
    key = next(iter(words_of(given.get("key", NULL))), "")
    holders = [name for name in callee.path[:-1] if not means(name, "call.query")]
    return key.replace("{}", "").strip(":") or (holders[-1] if holders else _model_of(callee) or operation.library)


def _model_of(callee: Opaque) -> str:
    """The project's class that a query starts from."""
    owner = callee.owner
    if isinstance(owner, Opaque):
        return _model_of(owner)
    return owner.name if owner and owner.kind == "class" else ""


def _write(run: Run, table: Obj, column: str, how: str, value: Value, address: Value, unique: bool = False) -> None:
    path = (table.name,) if column == ELEMENT else (table.name, column)
    run.emit(Write, heap.cell_of(run, table, column), how, value, address, path, unique)
    run.frame.does.update(("write", "outside", "store"))


def _part(run: Run, options: Value, *names: str) -> Value | None:
    for atom in options.atoms:
        cells = [atom.cells.get(name) for name in names] if isinstance(atom, Obj) else []
        if found := next((cell.value for cell in cells if cell and cell.value), None):
            return found
    return None


def _store(run: Run, table: Obj, verb: str, given: dict[str, Value], arguments: Arguments) -> None:
    options = given.get("options", NULL)
    row = given.get("value") or given.get("data") or _part(run, options, "data", "update", "create")
    row = row or heap.record(run, dict(arguments.keywords))
    chosen_by = given.get("key") or given.get("where") or _part(run, options, "where") or ANYTHING
    address = ANYTHING.tagged(deep_sources(chosen_by))
    columns = _columns(row)
    if verb == "delete":
        _write(run, table, ELEMENT, "delete", NULL, address.tagged(row.sources))
    elif verb in ("insert", "append"):
        _write(run, table, ELEMENT, "insert", row, address, unique="key" not in given)
    elif not columns:
        column = next(iter(words_of(given.get("field", NULL))), ELEMENT)
        _write(run, table, column, "add" if verb == "increment" else "set", row, address)
    for column, value in columns if verb in ("update", "upsert", "increment") else ():
        step = _part(run, value, "increment", "decrement")
        if column in ("$set", "$inc"):
            for inner, held in _columns(value):
                _write(run, table, inner, "add" if column == "$inc" else "set", held, address)
        elif not (is_null(value) and value.sources):  # a field that was left out changes nothing
            adds = step or verb == "increment" or any("+" in word and "{}" in word for word in _texts(value))
            is_number = not (is_constant(value) or means(column, "reply.status"))
            adds = adds or (is_number and any(_is_the_column(source, column) for source in value.sources))
            _write(run, table, column, "add" if adds else "set", step or value, address)


def _is_the_column(source: object, column: str) -> bool:
    """Whether a library's expression stands for the column's own value."""
    if not (isinstance(source, Opaque) and source.root in ("package", "made") and source.arguments):
        return False
    return column in words_of(source.arguments.at(0))


def _texts(value: Value) -> list[str]:
    built = (atom.arguments.at(0) for atom in value.atoms if isinstance(atom, Opaque) and atom.arguments)
    return [word for each in (value, *built) for word in words_of(each)]


def _columns(row: Value) -> list[tuple[str, Value]]:
    objects = (atom for atom in row.atoms if isinstance(atom, Obj) and atom.kind != "list")
    return [(name, cell.value) for obj in objects for name, cell in obj.cells.items() if cell.value and name[0] != "["]


def _result(run: Run, table: Obj, callee: Opaque, arguments: Arguments) -> Value:
    """Rows, or a count of them. Either depends on what the table holds and on what was asked for."""
    callbacks.hand_over(run, callee, arguments)
    result = run.opaque(table.name, "stored", callee)
    if run.walk is None or result.arguments is None:
        result.arguments, result.holder = arguments, heap.cell_of(run, table, ELEMENT)
    lookups.note(run, callee, arguments, result)
    asked = computed(*arguments.values()).tagged(deep_sources(*arguments.values()))
    lookup = run.mark("member", asked, of(table))
    return Value((result,), asked.sources | {result, lookup, heap.cell_of(run, table, ELEMENT)})


def _sql(run: Run, operation: Operation, callee: Opaque, arguments: Arguments) -> Value | None:
    if "text" in operation.parameters:
        text, values = arguments.at(0, "sql", "query", "text"), arguments.positional[1:]
    else:
        text = next((each.arguments.at(0) for each in _earlier(callee) if each.arguments), NULL)
        values = arguments.positional
    values = (*values, *filter(None, [_part(run, text, "args", "values")]), *(value for _, value in arguments.keywords))
    text = _part(run, text, "sql", "text") or text
    statements = [statement for word in _texts(text) if (statement := read_sql(word))]
    if not statements:
        return None
    table = _table(run, statements[0].table)
    if operation.fixed.get("verb") != "prepare":
        _apply(run, table, statements[0], text, values)
    run.frame.does.update(("outside", "load"))
    return _result(run, table, callee, arguments)


def _apply(run: Run, table: Obj, statement: Statement, text: Value, values: tuple[Value, ...]) -> None:
    def value_of(each: Assignment) -> Value:
        if each.is_literal:
            return of(each.literal)
        if each.parameter is None or not values:
            return computed(text)
        is_listed = len(values) == 1 and isinstance(values[0].atoms[0], Obj)
        if is_listed or isinstance(each.parameter, str):
            return members.index(run, values[0], of(each.parameter))
        return values[each.parameter] if each.parameter < len(values) else computed(*values)

    address = computed(*map(value_of, statement.conditions))
    if statement.verb == "delete":
        _write(run, table, ELEMENT, "delete", NULL, address)
    elif statement.verb == "insert" or (
        statement.verb == "upsert" and not any(each.operator for each in statement.assignments)
    ):
        columns = {each.column or f"column {n}": value_of(each) for n, each in enumerate(statement.assignments)}
        row = heap.record(run, columns, (run.spot, "row")) if columns else computed(*values)
        _write(
            run,
            table,
            ELEMENT,
            "insert",
            row,
            address,
            unique=statement.verb == "insert" and not statement.ignores_conflict,
        )
    elif statement.verb != "select":
        for each in statement.assignments:
            _write(run, table, each.column, "add" if each.operator else "set", value_of(each), address)
