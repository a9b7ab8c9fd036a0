"""What a model says about a library's calls."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

#: A reply or error as JSON, with only the fields that are known. A null field is known to be absent. The string "?" is
#: a present, truthy value that is otherwise unknown. A list stands for a list whose items are all like its one item,
#: or for a tuple where it has several.
Shape = Any

Kind = Literal[
    "submit",  # places an order, or amends one
    "cancel",
    "transfer",  # moves money or goods at once: transfer, withdraw, charge, refund, payout, an on-chain transaction
    "confirm",  # waits for or fetches the outcome of a transfer; the failure is in its reply
    "read",
    "sign",  # only builds something unique, which then serves as a key: a signed order, a blockhash, a nonce
    "receive",  # gives the next message, or an iterable of them: a socket's recv, a verified webhook
    "subscribe",  # calls its function argument for each message
    "connect",  # opens a stream
    "http",  # a raw request, which `Models.route` tells apart
    "sql",  # runs or prepares SQL text
    "store",  # writes to a database, key-value store or file
    "load",  # reads from one
]
Subject = Literal["", "order", "orders", "fills", "position", "balance", "price", "book", "market", "time"]
EFFECTS = ("submit", "cancel", "transfer")


class Condition(NamedTuple):
    """What a call or its client is given: `name`, `name=word|word`, or `name(503)` for a test that 503 passes."""

    name: str
    words: tuple[str, ...] = ()
    argument: int | None = None
    #: False where it is written with `!`, and so must not hold.
    is_wanted: bool = True


#: Conditions that all hold.
Option = tuple[Condition, ...]


@dataclass(frozen=True, eq=False)
class Failure:
    """One way in which a call fails."""

    #: Whether the venue may have acted all the same.
    ambiguous: bool
    #: As a finding tells it: "times out", "is refused", "gets a 5xx reply".
    text: str
    #: The class that is raised, then its ancestors. Empty where the failure is reported in the reply.
    classes: tuple[str, ...] = ()
    #: The error's fields, or the reply. None leaves it to the usual meanings of `success`, `status` and so on.
    shape: Shape = None
    #: Whether the reply is null itself.
    returns_null: bool = False


@dataclass(frozen=True, eq=False)
class Operation:
    library: str
    #: The last names of its path, such as `createOrder` or `paymentIntents.create`. For a route, its verb and path.
    method: str
    kind: Kind
    #: What a read or a message tells.
    subject: Subject = ""
    #: The names of the positional parameters. Where they apply these are used: market, side, size, price, type,
    #: timeInForce, id; verb, url, body, options; text, values; key, value.
    parameters: tuple[str, ...] = ()
    #: The parameters, keywords or fields that make a resend harmless, as dotted paths or as bare names at any depth.
    keys: tuple[str, ...] = ()
    #: What the method's name or its defaults fix: side (buy, sell), type (market, limit), timeInForce, closes (true),
    #: verb (an HTTP verb; for a store: insert, update, upsert, delete, increment, append, commit), medium (file,
    #: database), event and handler (of a subscription), redelivers (true where delivery is at least once),
    #: reply (body, where a raw request gives that and no response; events, where it answers through those), confirmed
    #: (later, where a transfer is only sent), market (accepted, where a market order's reply does not show its fill),
    #: factory (true, where the call gives the function that acts), after (the call that a confirmation waits for),
    #: retries (the option that makes a queue run a failed job again), named (true, where the source only has its name
    #: as text), routed (true, for a raw request), wrapped (true, where only the name of the function around it
    #: tells what it does).
    fixed: dict[str, str] = field(default_factory=dict)
    failures: tuple[Failure, ...] = ()
    #: The reply when it is done, and when an order is accepted and has not filled.
    done: Shape = None
    resting: Shape = None
    #: Whether the library itself sends it again after an ambiguous failure, with no key of its own.
    resends: bool = False
    #: The names of the positional parameters of its client's constructor.
    client_parameters: tuple[str, ...] = ()
    #: The options that change how it behaves, and the call as it is under those at some positions of that list.
    options: tuple[Option, ...] = ()
    vary: Callable[[tuple[int, ...]], Operation] | None = None

    def given(self, holds: Callable[[Option], bool]) -> Operation:
        """The call as it behaves under the options that hold. Where two speak of the same thing, the first wins."""
        chosen = tuple(position for position, option in enumerate(self.options) if holds(option))
        return self.vary(chosen) if chosen and self.vary else self
