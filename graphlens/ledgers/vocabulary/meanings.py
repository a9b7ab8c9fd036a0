"""What a row's event, status and side say happened."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from graphlens.ledgers.vocabulary.lexicon import first_said, says, spaced, words

#: States of an order that may still fill, and those after which it should not.
OPEN = ("submit", "accept", "amend", "partial", "cancelling", "doubt")
FINAL = ("done", "cancel", "reject", "replaced", "error")
#: Money or stock that moves without a trade, and a row that moves nothing.
ASIDE = ("apart", "idle")
STATES = (*OPEN, *FINAL, "snapshot", "delta", "resync", "reading", *ASIDE, "success", "none")


class Label(NamedTuple):
    """The describing cells of a row. A column that the ledger lacks is empty text."""

    event: str = ""
    status: str = ""
    side: str = ""
    outcome: str = ""
    succeeded: str = ""


@dataclass(slots=True)
class Meaning:
    state: str
    #: 1 for a buy, -1 for a sale, 0 where the words do not say.
    sign: int
    #: The row is an execution, as against a status that only implies one.
    executes: bool
    #: It trades the "no" of a yes-or-no market, which counts as the opposite trade in "yes".
    inverted: bool
    #: It is one of the stages through which a trade is reported again and again.
    settling: bool
    retrying: bool
    #: It gives a stream's whole state.
    refreshes: bool
    takes_back: bool


@lru_cache(maxsize=4096)
def state_of(value: str) -> str:
    text = spaced(value)
    return next((each.state for each in words().states if says(each.words, text)), "none")


def side_says(kind: str, value: str) -> bool:
    return says(words().sides[kind], spaced(value))


def _fill_says(kind: str, value: str) -> bool:
    return says(words().fills[kind], spaced(value))


def is_execution(value: str) -> bool:
    return _fill_says("execution", value) and state_of(value) in (
        "none",
        "partial",
        "done",
        "delta",
        "accept",
        "submit",
    )


@lru_cache(maxsize=4096)
def sign_of(side: str, event: str = "") -> int:
    buys, sells = (first_said(words().sides[kind], spaced(side)) for kind in ("buy", "sell"))
    if buys != sells:
        sign = 1 if buys < sells else -1
    else:
        longs, shorts = (side_says(kind, side) for kind in ("long", "short"))
        sign = longs - shorts
        if longs and shorts:  # a flip ends as its last word says
            sign = 1 if first_said(words().sides["short"], spaced(side)) == 0 else -1
        if side_says("closing", side) or side_says("closing", event):
            sign = -sign
    return -sign if side_says("bust", side) or side_says("bust", event) else sign


def is_position_word(value: str) -> bool:
    """Whether a value tells of entering or leaving a position."""
    return side_says("closing", value) or side_says("opening", value)


def is_flag(value: str) -> bool:
    return is_true(value) or value.lower() in ("false", "0", "no", "n", "f", "0.0")


def is_true(value: str) -> bool:
    return value.lower() in ("true", "1", "yes", "y", "t", "1.0")


class Conventions(NamedTuple):
    """What a ledger's words show as a whole. Some words depend on which others it uses."""

    #: Beside "cancelled", a bare "cancel" is the request.
    confirms_cancels: bool
    #: Beside "close", "open" opens a position and not an order.
    opens_positions: bool
    names_executions: bool
    #: Beside buys and sales, a debit is no trade.
    names_trades: bool
    #: Beside deposits and dividends, a bare "order" is a trade.
    is_statement: bool
    #: Beside acks and cancels, "send" sends an order and not money.
    answers_orders: bool
    follows_orders: bool = False


def meanings(labels: Sequence[Label]) -> list[Meaning]:
    """The meaning of each distinct label of one ledger."""
    events = {label.event for label in labels}
    conventions = Conventions(
        confirms_cancels=any(
            state_of(event) == "cancel" and not _is_bare_cancel(event) and not _fill_says("lapsing", event)
            for event in events
        ),
        opens_positions=any(side_says("closing", event) for event in events),
        names_executions=any(is_execution(event) and not sign_of(event) for event in events),
        answers_orders=any(state_of(event) in ("accept", "cancel", "reject", "doubt") for event in events),
        names_trades=any(sign_of(label.side) and not side_says("leg", label.side) for label in labels),
        is_statement={state_of(event) for event in events if spaced(event) != "order"} - {"none", "reading", "idle"}
        == {"apart"}
        and not any(map(is_execution, events)),
    )
    states = [_state(label, conventions) for label in labels]
    conventions = conventions._replace(follows_orders=any(state in ("submit", "accept") for state in states))
    return [_meaning(label, state, conventions) for label, state in zip(labels, states, strict=True)]


def _is_bare_cancel(event: str) -> bool:
    return set(spaced(event).split()) - {"order"} == {"cancel"}


def _moves_position(event: str, conventions: Conventions) -> bool:
    opens = conventions.opens_positions and spaced(event).removeprefix("position ") in ("open", "opened")
    return (opens or is_position_word(event)) and state_of(event) in ("none", "accept", "reading", "done")


def _event_state(event: str, conventions: Conventions) -> str:
    """The state that an event's word gives, beside the other words of this ledger."""
    if conventions.answers_orders and spaced(event) == "send":
        return "submit"
    is_trade = conventions.is_statement and spaced(event) == "order"
    if is_trade or (_moves_position(event, conventions) and not _fill_says("status", event)):
        return "none"
    return state_of(event)


def _state(label: Label, conventions: Conventions) -> str:
    event, status = _event_state(label.event, conventions), state_of(label.status)
    if is_execution(label.event) and status in ("accept", "submit"):
        status = "none"
    failed = bool(label.succeeded) and not is_true(label.succeeded)
    if event in ASIDE:
        return event
    if failed and event in ("delta", "none"):
        return "idle"
    if event in ("cancel", "cancelling") and status != "cancel":
        refused = failed or status in ("reject", "error", "doubt", "submit", "cancelling")
        asked = conventions.confirms_cancels and _is_bare_cancel(label.event) and status != "success"
        return "cancelling" if refused or asked else event
    if failed and event == "submit" and status == "none":
        return "error"
    return _combined(event, status)


def _combined(event: str, status: str) -> str:
    """The state of a row that has both an event and a status. As a rule the status decides."""
    if event == "amend" and status in ("reject", "error", "accept"):
        return "amend"
    if status == "success":
        return {"submit": "accept", "none": "done"}.get(event, event)
    if status in ("none", "reading") or (event in ("reading", "snapshot") and status not in OPEN + FINAL):
        return event
    return status


def _is_plain_trade(label: Label, sign: int, conventions: Conventions) -> bool:
    """Whether a row that names no execution and no state is a trade all the same."""
    if conventions.names_executions:
        return not conventions.follows_orders and bool(sign) and label.event in ("", label.side)
    worded = not label.event or bool(sign_of(label.event)) or _moves_position(label.event, conventions)
    return worded or not conventions.follows_orders


def _meaning(label: Label, state: str, conventions: Conventions) -> Meaning:
    inverted = side_says("no", label.outcome or label.side)
    sign = sign_of(label.side, label.event)
    if conventions.names_trades and side_says("leg", label.side):
        sign = 0
    if label.outcome and not label.side:
        sign = -1 if side_says("closing", label.event) else 1
    if is_execution(label.event) or is_execution(label.status):
        executes = state not in ("reject", "error", *ASIDE)
    else:
        executes = state == "none" and _is_plain_trade(label, sign, conventions)
    return Meaning(
        state="none" if executes and state in ("delta", "accept", "submit", "reading") else state,
        sign=-sign if inverted else sign,
        executes=executes,
        inverted=inverted,
        settling=_fill_says("settling", label.status),
        retrying=_fill_says("retrying", label.status),
        refreshes=_fill_says("refreshing", label.event) or state == "snapshot",
        takes_back=side_says("bust", label.side) or side_says("bust", label.event),
    )
