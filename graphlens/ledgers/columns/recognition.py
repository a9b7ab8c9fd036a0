"""Whether a table is a ledger, and of what. It needs only the first rows, and no polars."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import chain

import msgspec

from graphlens.errors import nearest
from graphlens.ledgers.columns.costs import Costs, further_costs
from graphlens.ledgers.columns.roles import AMOUNTS, Matcher, declared_roles
from graphlens.ledgers.columns.sampling import Roles
from graphlens.ledgers.containers.compound import with_nested_fields, with_phrases
from graphlens.ledgers.containers.sheet import Sheet, UnreadableError
from graphlens.ledgers.vocabulary.lexicon import (
    Format,
    columns,
    find_column,
    formats,
    roles_named,
    says,
    spaced,
    squeezed,
    words,
)
from graphlens.ledgers.vocabulary.meanings import FINAL, OPEN, is_execution, is_position_word, side_says, state_of
from graphlens.ledgers.vocabulary.spelling import usual_mark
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
    costs: Costs
    #: Whether nothing shows the decimal mark, in a table that may come from a country that writes it as a comma.
    mark_in_doubt: bool = False

    def has(self, *roles: str) -> bool:
        return any(role in self.roles for role in roles)


def recognise(sheet: Sheet, reading: Reading, name: str, *, named: bool) -> Layout | None:
    """The table's layout, or None where it is no ledger. Less evidence is asked of a file that the user named."""
    sheet = with_nested_fields(sheet)
    format = next((each for each in formats() if all(find_column(c, sheet.sample) for c in each.has)), Format())
    fixed = _fixed_roles(sheet, format, reading)
    own_words = {value.lower(): word for value, word in reading.words.items()}
    matcher = Matcher(sheet, format, fixed, own_words)
    title = _title(sheet, name)
    roles = matcher.match(named_for_orders=_is_titled("orders", title))
    if _tells_only_cash(matcher) and (phrased := with_phrases(sheet)):
        sheet, spelled = phrased
        matcher = Matcher(sheet, format, spelled | fixed, own_words)
        roles = matcher.match(named_for_orders=False)
    told = bool(format.name) or any(find_column(column, sheet.sample) for column in reading.columns.values())
    if _is_titled("plans", title) and not (told or matcher.has("order_id", "client_id") or (named and not sheet.table)):
        return None
    kinds = _kinds(matcher, title, trusted=named or told)
    if not kinds:
        return None
    if kinds == ["positions"] and roles.keys().isdisjoint({"position", "venue_position"}):
        roles["position"] = roles.pop("quantity")
    costs = further_costs(matcher) if {"trades", "round trips"}.intersection(kinds) else Costs([], [])
    marks, in_doubt = _marks(sheet, roles | {"charge": [*roles.get("charge", ()), *costs.added]}, reading.decimal)
    format = msgspec.structs.replace(format, values=matcher.codes)
    return Layout(sheet, format, roles, kinds, own_words, marks, reading.dates or format.dates, costs, in_doubt)


def _fixed_roles(sheet: Sheet, format: Format, reading: Reading) -> Roles:
    """The roles that the format gives, less and plus those that the settings give."""
    fixed = declared_roles(sheet, format)
    for role, name in reading.columns.items():
        if column := find_column(name, sheet.sample):
            fixed = {other: [each for each in names if each != column] for other, names in fixed.items()}
        if column or not name:
            fixed[role] = [column] if column else []
    return fixed


def _title(sheet: Sheet, name: str) -> str:
    title, of_file = spaced(sheet.table), spaced(name.rpartition("/")[2])
    if not title or (_is_titled("orders", of_file) and not _is_titled("ledger", title)):
        return f"{of_file} {title}".strip()
    return title


def check_columns(sheets: list[Sheet], reading: Reading) -> None:
    """A column that the settings name for this very file must be in it."""
    known = [name for sheet in sheets for name in sheet.sample]
    for role, column in reading.columns.items():
        if column and not find_column(column, known):
            raise UnreadableError(f"no column '{column}', which the settings give as {role}{nearest(column, known)}")


def _tells_only_cash(found: Matcher) -> bool:
    """Whether no column gives a trade's size, so that only words can."""
    counted = found.has("quantity") and (found.has("price") or found.roles["quantity"] != found.roles["amount"])
    return not (counted or found.has("executed", "filled", "size", "got") or found.states & set(OPEN))


def lists_cancels(roles: Roles) -> bool:
    """Whether a table tells only of orders, and when each was cancelled."""
    told = {role for role, names in roles.items() if names}
    bare = told.isdisjoint({"event", "status", *AMOUNTS}) and told >= {"order_id", "updated_at"}
    return bare and state_of(roles["updated_at"][0]) == "cancel"


def _is_titled(kind: str, title: str) -> bool:
    return says(words().files[kind], title)


def _is_named(found: Matcher, *roles: str) -> bool:
    """Whether one of the roles was found by a name that says so, as a bare `id` or `title` does not."""
    return any(roles_named(name).get(role, 9) < 5 for role in roles for name in found.roles.get(role, ()))


def _holds_trades(found: Matcher, *, sided: bool, trusted: bool) -> bool:
    has = found.has
    priced, market = has("price", "entry_price"), has("market")
    identified = _is_named(found, "order_id", "client_id", "fill_id")
    signed = has("quantity") and any(n and n < 0 for n in found.numbers(found.roles["quantity"][0]))
    if not has(*AMOUNTS):
        return False
    if sided:
        return market or priced or identified
    if any(map(is_execution, found.labels)) and (identified or (market and (signed or priced))):
        return True
    if signed and market and any(roles_named(name).get("fill_id", 9) < 3 for name in found.roles.get("fill_id", ())):
        return True
    if has("order_id") and has("fill_id") and identified:
        return True
    return priced and market and (signed or identified or has("fee") or (trusted and has(*TIMES)))


def _kinds(found: Matcher, title: str, *, trusted: bool) -> list[str]:
    has, timed = found.has, found.has(*TIMES)
    if {"high", "low"} <= {squeezed(name) for name in found.sample} and not has("side"):
        return []
    moves = any(map(is_position_word, found.labels)) or any(map(is_execution, found.labels))
    trading = (
        moves
        or _is_named(found, "order_id", "fill_id")
        or has("exit_price", "fee")
        or (has("position") and has("quantity"))
    )
    if _is_titled("positions", title) and has("market") and has("position", "quantity") and not trading:
        return ["positions"]
    if not (
        trusted
        or timed
        or has("sequence", "transaction")
        or (has("market") and _is_named(found, "order_id", "fill_id"))
    ):
        return []
    sided = has(*SIDES) and not (has("side") and all(side_says("leg", side) for side in found.values("side")))
    trades = _holds_trades(found, sided=sided, trusted=trusted)
    trips = has("exit_price") and has("entry_price", "price") and not any(map(is_position_word, found.values("event")))
    held = trades or has("venue_position") or (timed and (trusted or _is_named(found, "market")))
    # Statuses that only ever say "filled" describe fills, unless the table is named for its orders.
    lifecycle = found.states & {*OPEN, *FINAL} - (set() if _is_titled("orders", title) else {"partial", "done"})
    of_orders = _is_named(found, "order_id", "client_id") and (
        sided or has("market") or (timed and any(says("filled", spaced(label)) for label in found.labels))
    )
    kinds = {
        "round trips": trips and (has(*AMOUNTS) or has("profit")),
        "trades": (trades and not trips) or has("got"),
        "orders": bool(lifecycle) and (of_orders or ((sided or moves) and has("order_id", "client_id"))) and not trips,
        "entries": has("transaction") and (has("amount") or (has("debit") and has("credit"))),
        "balances": has("balance") and (has("amount", "debit", "credit") or trades),
        "positions": has("position", "venue_position") and has("market") and held,
        "a stream": has("sequence") and (trades or has("channel") or bool(found.states & {"snapshot", "delta"})),
    }
    if lists_cancels(found.roles):
        return ["orders"]
    if has("profit") and timed and trusted and not any(kinds.values()):
        return ["round trips"]
    return [kind for kind, holds in kinds.items() if holds]


def _marks(sheet: Sheet, roles: Roles, declared: str | None) -> tuple[dict[str, str], bool]:
    """The decimal mark of each column of numbers, and whether it is only a guess."""
    numeric = [name for role, names in roles.items() if columns().roles[role].holds == "number" for name in names]
    if declared or not sheet.separator:
        return dict.fromkeys(numeric, "." if sheet.is_typed else declared or "."), False
    return _shown_marks(sheet, roles, numeric)


def _shown_marks(sheet: Sheet, roles: Roles, numeric: list[str]) -> tuple[dict[str, str], bool]:
    cells = {name: list(filter(None, dict.fromkeys(column)))[:200] for name, column in sheet.sample.items()}
    numbers = [cell for name in numeric for cell in cells[name]]
    has_comma = "," in "".join(numbers)
    may_be_comma = _is_continental(sheet, roles) or (has_comma and sheet.separator != ",")
    if not has_comma and (sheet.is_typed or not may_be_comma):
        return dict.fromkeys(numeric, "."), False
    of_file = usual_mark(numbers) or usual_mark(cell for cell in chain(*cells.values()) if cell.count(".") < 2)
    return {name: usual_mark(cells[name]) or of_file or "." for name in numeric}, may_be_comma and not of_file


def _is_continental(sheet: Sheet, roles: Roles) -> bool:
    """Whether it has the semicolons or the dotted dates of the countries whose decimal mark is a comma."""
    dates = (cell for role in TIMES for name in roles.get(role, ()) for cell in sheet.sample[name] if cell)
    return sheet.separator == ";" or any(re.match(r"\d\d?\.\d\d?\.\d\d", cell) for cell in dates)
