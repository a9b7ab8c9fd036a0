"""The JSON in which a reader answers a question on source. None of it is trusted until `checking` has read it."""

from __future__ import annotations

from typing import Literal

import msgspec

from graphlens.settings.source import EffectKind, ReadSubject


class Statement(msgspec.Struct, frozen=True, omit_defaults=True):
    """Keys that a reader adds of its own accord are ignored."""


class Cite(Statement, frozen=True):
    file: str
    line: int
    quote: str
    #: What happens there, in the reader's words.
    text: str = ""


class Chain(Statement, frozen=True):
    rule: str
    severity: Literal["critical", "warning"]
    title: str
    origin: Cite
    silence: Cite
    impact: Cite
    via: tuple[Cite, ...] = ()
    #: Which safeguard was looked for, and what was there.
    checked: str = ""
    fix: str = ""


class Verdict(Statement, frozen=True):
    #: Counted from 1, among the question's claims.
    claim: int
    verdict: Literal["real", "false", "unsure"]
    reason: str
    #: The line that shows a claim to be false.
    because: Cite | None = None


class Call(Statement, frozen=True):
    """A function of the project that acts on the outside world, or asks it for its state."""

    #: `Class.method` or `function`.
    name: str
    #: The line that defines it.
    at: Cite
    effect: EffectKind | None = None
    read: ReadSubject | None = None
    failure: Literal["raised", "returned"] = "raised"
