"""The `[source]` table: what the project's own code does, where graphlens cannot tell."""

from typing import Literal

from msgspec import field

from graphlens.settings.section import Section

EffectKind = Literal["submit", "cancel", "transfer"]
ReadSubject = Literal["order", "orders", "fills", "position", "balance", "price", "book", "market", "time"]
Quantity = Literal["position", "order", "balance", "payment", "book", "price"]


class Effect(Section):
    kind: EffectKind
    #: The meaning of each positional parameter: market, side, size, price, id and so on.
    parameters: list[str] = field(default_factory=list)
    #: The parameters or fields that make a resend harmless. Without it, the usual names of an idempotency key.
    keys: list[str] | None = None
    #: Whether a failure is raised, or reported in the result.
    failure: Literal["raised", "returned"] = "raised"


class SourceSettings(Section):
    #: "Class.method" or "function", and what it does to the outside world.
    effects: dict[str, EffectKind | Effect] = field(default_factory=dict)
    #: "Class.method" or "function", and what it asks the outside world for.
    reads: dict[str, ReadSubject] = field(default_factory=dict)
    #: The risk checks, as "Class.method" or "function".
    guards: list[str] = field(default_factory=list)
    #: "Class.field", a variable or a table, and the quantity that it models.
    mirrors: dict[str, Quantity] = field(default_factory=dict)
