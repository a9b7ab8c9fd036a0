"""The columns of costs beside the fee: which are added to it, and which cannot be."""

from __future__ import annotations

import re
from typing import NamedTuple

from graphlens.ledgers.columns.sampling import Sample
from graphlens.ledgers.vocabulary.lexicon import says, spaced, words
from graphlens.ledgers.vocabulary.spelling import parse_number


class Costs(NamedTuple):
    added: list[str]
    #: Their sign or their currency is unknown, or they may be a part of the fee already.
    left_out: list[str]


def further_costs(found: Sample) -> Costs:
    known, fees = words().costs, found.roles.get("fee", [])
    taken = {name for role, names in found.roles.items() if role != "charge" for name in names}
    costs = Costs([], [])
    for name, cells in found.sample.items():
        said = spaced(name)
        if name in taken or not says(f"{known['cost']}|{known['signed']}", said) or says(known["other"], said):
            continue
        numbers = [parse_number(cell) for cell in cells if cell]
        if not numbers or None in numbers or any(_is_part_of(fee, name, found) for fee in fees):
            continue
        is_unsure = says(f"{known['signed']}|{known['total']}", said) or found.has("fee_currency")
        if not (is_unsure or any(_unit(fee) != _unit(name) for fee in fees)):
            costs.added.append(name)
        elif any(numbers):
            costs.left_out.append(name)
    return costs


def _is_part_of(fee: str, name: str, found: Sample) -> bool:
    """Whether the column of the fee repeats this one, or is a total that takes it in."""
    is_in_total = says(words().costs["total"], spaced(fee)) and not says(words().costs["signed"], spaced(name))
    return is_in_total or found.sample[fee] == found.sample[name]


def _unit(name: str) -> set[str]:
    """The currencies that a column's name gives, as in `fee_usd`."""
    return {word for word in spaced(name).upper().split() if re.fullmatch(words().markets.quotes, word)}
