"""The short notations inside a model's literals. Each parser raises ValueError with the cause."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import cast, get_args

from graphlens.source.models.names import plain
from graphlens.source.models.types import Condition, Option, Shape, Subject

_PARAMETERS = re.compile(r"\(([\w\s,]*)\)")
_FIXED = re.compile(r"(\w+)=(\S+)")
_CALL = re.compile(r"\^|\^?[\w*$]+(\.[\w*$]+)*")
_CONDITION = re.compile(r"(!?)([\w@/-]+)(?:=([\w|*]+)|\((\d+)\))?")
_OUTCOME = re.compile(r"\s*(\w*)\s*(.*)", re.DOTALL)


@dataclass
class Signature:
    """`createOrder placeOrder (market side size) type=limit -> order`, or a route: `POST /orders$ +side`."""

    terms: list[str] = field(default_factory=list)
    parameters: tuple[str, ...] = ()
    fixed: dict[str, str] = field(default_factory=dict)
    subject: Subject = ""


def parse_calls(text: str) -> Signature:
    listed = _PARAMETERS.search(text)
    signature = _parse(_PARAMETERS.sub(" ", text, count=1))
    signature.parameters = tuple(listed[1].replace(",", " ").split()) if listed else ()
    for term in signature.terms:
        if not _CALL.fullmatch(term):
            raise ValueError(f"'{term}' is not the name of a call")
    if not signature.terms:
        raise ValueError("no call is named")
    return signature


def parse_route(text: str) -> Signature:
    signature = _parse(text)
    terms = signature.terms
    if len(terms) < 2 or not re.fullmatch(r"\*|[A-Z|]+", terms[0]) or any(term[0] != "+" for term in terms[2:]):
        raise ValueError("a route is its verbs, a pattern for its path, then any +words")
    return signature


def _parse(text: str) -> Signature:
    head, _, subject = text.partition("->")
    subject = subject.strip()
    if subject not in get_args(Subject):
        raise ValueError(f"'{subject}' is not one of {', '.join(filter(None, get_args(Subject)))}")
    signature = Signature(subject=cast(Subject, subject))
    for term in head.split():
        if "=" in term and (fixed := _FIXED.fullmatch(term)):
            signature.fixed[fixed[1]] = fixed[2]
        else:
            signature.terms.append(term)
    return signature


def parse_shape(text: str) -> Shape:
    try:
        return json.loads(text) if text.strip() else None
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON: {error.msg}") from error


def parse_failure(text: str) -> tuple[str, Shape]:
    """`Timeout {"response": null}` is raised; `{"success": false}` is returned."""
    raised, shape = cast(re.Match[str], _OUTCOME.fullmatch(text)).groups()
    if raised in ("null", "false", "true") or raised.isdigit():
        return "", parse_shape(text)
    return raised, parse_shape(shape)


def parse_hierarchy(text: str) -> Iterator[tuple[str, str]]:
    """`A B < C < D` as pairs of a class and its parent."""
    for children, parents in pairwise(text.split("<")):
        yield from ((child, parent) for child in children.split() for parent in parents.split())


def parse_option(text: str) -> Option:
    """`retries !methods=false|GET` is two conditions, which must both hold."""
    found = [_CONDITION.fullmatch(term) for term in text.split()]
    if not (found and all(found)):
        raise ValueError("an option is 'name', 'name=word|word' or 'name(number)', with '!' before it for 'not'")
    return tuple(
        Condition(
            plain(name), tuple(map(plain, words.split("|"))) if words else (), int(number) if number else None, not sign
        )
        for sign, name, words, number in (each.groups() for each in found if each)
    )


def parse_fixed(text: str) -> dict[str, str]:
    """`type=market closes=true`."""
    signature = _parse(text)
    if signature.terms:
        raise ValueError(f"'{signature.terms[0]}' is not 'name=value'")
    return signature.fixed
