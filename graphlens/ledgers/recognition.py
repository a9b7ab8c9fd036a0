"""Whether a table is a ledger, and of what. It needs only the first rows, and no polars."""

from __future__ import annotations

from dataclasses import dataclass

from graphlens.errors import nearest
from graphlens.ledgers.containers.sheet import Sheet, UnreadableError
from graphlens.ledgers.lexicon import Format, columns, find_column, formats, roles_named, says, spaced, squeezed, words
from graphlens.ledgers.meanings import FINAL, OPEN, is_execution, is_position_word, side_says
from graphlens.ledgers.roles import AMOUNTS, Matcher, Roles, declared_roles
from graphlens.ledgers.spelling import mark_shown, usual_mark
from graphlens.settings.ledgers import Reading

TIMES = ("time", "executed_at", "updated_at", "opened_at", "closed_at")
SIDES = ("side", "got", "is_buy", "is_sell", "outcome")


@dataclass(slots=True)
class Layout:
    """How one table is read."""

    sheet: Sheet
    format: Format
    #: A role, and the columns of which the first that is not empty is used.
    roles: Roles
    #: What it records: trades, orders, round trips, entries, balances, positions, a stream.
    kinds: list[str]
    #: The user's word for each value, by the value in lower case.
    words: dict[str, str]
    #: The decimal mark of each column of numbers.
    marks: dict[str, str]
    dates: str | None

    def has(self, *roles: str) -> bool:
        return any(role in self.roles for role in roles)


def recognise(sheet: Sheet, reading: Reading, name: str, *, named: bool) -> Layout | None:
    """The table's layout, or None where it is no ledger. Less evidence is asked of a file that the user named."""
    format = next((each for each in formats() if all(find_column(c, sheet.sample) for c in each.has)), Format())
    fixed = declared_roles(sheet, format)
    chosen = {role: find_column(column, sheet.sample) for role, column in reading.columns.items()}
    for role, column in chosen.items():
        if column:
            fixed = {other: [each for each in names if each != column] for other, names in fixed.items()}
        if column or not reading.columns[role]:
            fixed[role] = [column] if column else []
    own_words = {value.lower(): word for value, word in reading.words.items()}
    matcher = Matcher(sheet, format, fixed, own_words)
    roles = matcher.match()
    title = spaced(sheet.table or name.rpartition("/")[2])
    kinds = _kinds(matcher, title, trusted=named or bool(format.name) or any(chosen.values()))
    if not kinds:
        return None
    if kinds == ["positions"] and "position" not in roles and "venue_position" not in roles:
        roles["position"] = roles.pop("quantity")
    marks = _marks(sheet, roles, reading.decimal)
    return Layout(sheet, format, roles, kinds, own_words, marks, reading.dates or format.dates)


def check_columns(sheets: list[Sheet], reading: Reading) -> None:
    """A column that the settings name for this very file must be in it."""
    known = [name for sheet in sheets for name in sheet.sample]
    for role, column in reading.columns.items():
        if column and not find_column(column, known):
            raise UnreadableError(f"no column '{column}', which the settings give as {role}{nearest(column, known)}")


def _kinds(found: Matcher, title: str, *, trusted: bool) -> list[str]:
    has = found.has
    timed = has(*TIMES)
    names = {squeezed(name) for name in found.sample}
    if {"high", "low"} <= names and not has("side"):
        return []
    labels = found.labels
    trading = has("order_id", "fill_id", "exit_price", "fee") or (has("position") and has("quantity"))
    trading = trading or any(is_execution(label) or is_position_word(label) for label in labels)
    if says(words().files["positions"], title) and has("market") and has("position", "quantity") and not trading:
        return ["positions"]
    legs = has("side") and all(side_says("leg", side) for side in found.values("side"))
    sided = has(*SIDES) and not legs
    signed = has("quantity") and any(n and n < 0 for n in found.numbers(found.roles["quantity"][0]))
    priced = has("price", "entry_price")
    identified = has("order_id", "client_id", "fill_id")
    trips = has("exit_price") and has("entry_price", "price") and not any(map(is_position_word, found.values("event")))
    trades = has(*AMOUNTS) and (
        (sided and (has("market") or priced))
        or (priced and has("market") and (signed or identified or has("fee") or (trusted and timed)))
        or (has("order_id") and (priced or has("fill_id")) and (has("fill_id") or has("market")))
        or (any(map(is_execution, labels)) and (identified or (has("market") and (signed or priced))))
    )
    listed = trusted or any(roles_named(name).get("market", 9) < 5 for name in found.roles["market"])
    held = trades or has("venue_position") or (timed and listed)
    # Statuses that only ever say "filled" describe fills, unless the table is named for its orders.
    lifecycle = found.states & {*OPEN, *FINAL} - (
        {"partial", "done"} if not says(words().files["orders"], title) else set()
    )
    kinds = {
        "round trips": trips and (has(*AMOUNTS) or has("profit")),
        "trades": (trades and not trips) or has("got"),
        "orders": bool(lifecycle) and has("order_id", "client_id") and (sided or has("market")) and not trips,
        "entries": has("transaction") and (has("amount") or (has("debit") and has("credit"))),
        "balances": has("balance") and (has("amount", "debit", "credit") or trades),
        "positions": has("position", "venue_position") and has("market") and held,
        "a stream": has("sequence") and (trades or has("channel") or bool(found.states & {"snapshot", "delta"})),
    }
    if not (trusted or timed or identified or has("sequence", "transaction")):
        return []
    if has("profit") and timed and trusted and not any(kinds.values()):
        return ["round trips"]
    return [kind for kind, holds in kinds.items() if holds]


def _marks(sheet: Sheet, roles: Roles, declared: str | None) -> dict[str, str]:
    numeric = [name for role, names in roles.items() if columns().roles[role].holds == "number" for name in names]
    if declared or not sheet.separator:
        return dict.fromkeys(numeric, declared or ".")
    cells = {name: [cell for cell in dict.fromkeys(column) if cell][:200] for name, column in sheet.sample.items()}
    if not any("," in cell for name in numeric for cell in cells[name]):
        return dict.fromkeys(numeric, ".")
    marks = {name: usual_mark(cells[name]) for name in numeric}
    of_file = usual_mark(cell for name in numeric for cell in cells[name]) or usual_mark(
        cell for column in cells.values() for cell in column if cell.count(".") < 2
    )
    if not of_file and sheet.separator != ",":
        for name in numeric:
            if example := next((cell for cell in cells[name] if "," in cell and mark_shown(cell) == "?"), None):
                raise UnreadableError(
                    f"the comma of '{example}' in '{name}' could mark decimals or thousands; "
                    "set ledgers.decimal in graphlens.toml"
                )
    return {name: mark or of_file or "." for name, mark in marks.items()}
