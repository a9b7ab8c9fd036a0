"""Whose id a column holds, where its name does not say: an order's, a fill's, or neither."""

from __future__ import annotations

import re

from graphlens.ledgers.columns.sampling import Sample
from graphlens.ledgers.vocabulary.lexicon import is_named_for, roles_named
from graphlens.ledgers.vocabulary.meanings import OPEN, state_of

ID_NAME = re.compile(r"(?:(?i:id|no|num|number|nr|ref|tag|key)|#)\W*$")


class Identities(Sample):
    def _settle_own_id(self, named_for_orders: bool) -> None:
        """A bare id is an order's in a table of orders, and a fill's in a table of fills."""
        own = [name for name in self.roles.pop("id", []) if not self._is_owners(name)]
        of_orders = self._is_of_orders(named_for_orders)
        if of_orders and not own and self._lacks("order_id") and not self.has("client_id"):
            own = self._any_id()
        if not own or (self.has("transaction") and not self.has("price")):
            return
        if role := self._role_of_own_id(own[0], of_orders):
            self.roles[role] = own
        # Where an order's own rows call it `id` and its fills call it `order_id`.
        shares_order_ids = not self.values("order_id").isdisjoint(self._counts[own[0]])
        if of_orders and self.names_executions and shares_order_ids and self.roles["order_id"] != own:
            self.roles["order_id"] = [*self.roles["order_id"], *own]

    def _is_of_orders(self, named_for_orders: bool) -> bool:
        """Whether the rows are about orders, as against only fills."""
        open_states = set(OPEN) - ({"partial"} if self.names_executions else set())
        shows_orders = named_for_orders or self.has("size", "filled", "remaining") or "cancel" in self.states
        has_only_sizes = self.has("size") and not self.has("quantity", "executed", "filled", "fill_id")
        return bool(self.states & open_states) or (self.has("status") and shows_orders) or has_only_sizes

    def _role_of_own_id(self, name: str, of_orders: bool) -> str | None:
        if of_orders and not self.has("order_id"):
            repeats = any(count > 1 for count in self._counts[name].values())
            return "order_id" if repeats or not (self.has("client_id") and self.has("event")) else None
        if of_orders and not self.names_executions:
            has_one_row_each = len(self.values("order_id")) == self._rows_with("order_id")
            return "client_id" if has_one_row_each and not self.has("client_id") else None
        if self._lacks("fill_id"):
            return "fill_id"
        # A ticket or a reference beside the fill's own id names the order.
        is_ticket = "id" in roles_named(name) and not is_named_for(name, "id", among_first=1)
        return "client_id" if is_ticket and not self.has("order_id", "client_id", "status", "event") else None

    def _settle_other_ids(self) -> None:
        self._settle_receipt()
        if self.has("order_id"):
            self._settle_ids_on_fills()
        if self._lacks("client_id"):
            self._settle_client_id()

    def _settle_receipt(self) -> None:
        """A transaction's hash names a fill only together with an index."""
        if self._lacks("fill_id") and self.has("receipt_index"):
            self.roles["fill_id"] = self.roles["receipt"]
        if not self.has("fill_id") or self.roles["fill_id"] != self.roles["receipt"]:
            self.roles["receipt_index"] = []
        self.roles["receipt"] = []

    def _settle_client_id(self) -> None:
        others = [
            name
            for name in self._free("client_id")
            if ID_NAME.search(name) and len(self._counts[name]) > 1 and self._holds("order_id", name)
        ]
        if self.has("order_id"):  # the venue's id comes with its answer, so another names the order until then
            ids = zip(self._opening(), *(self.sample[name] for name in self.roles["order_id"]), strict=False)
            bare = [index for index, (opens, *named) in enumerate(ids) if opens and not any(named)]
            own = [name for name in others if len({self.sample[name][index] for index in bare} - {None}) == len(bare)]
            self.roles["client_id"] = own[:1] if bare else []
        elif self.has("fill_id") and not self.has("status", "event", "size", "filled", "transaction"):
            self.roles["client_id"] = others[:1]

    def _settle_ids_on_fills(self) -> None:
        """In a log of orders, a further id is their own if it repeats theirs, and a fill's if it varies within one."""
        orders, opening = self.sample[self.roles["order_id"][0]], self._opening()
        others = [name for name in self._free("order_id") if ID_NAME.search(name)] if any(opening) else []
        known = [name for name in others if not self._overlap(name, self.roles["order_id"][0])]
        known = [name for name in known if not self.values("order_id").isdisjoint(self._counts[name])]
        if len(known) == 1 and "order_id" not in self._fixed:
            self.roles["order_id"] = [*self.roles["order_id"], *known]
        for name in others if self._lacks("fill_id") else ():
            rows = {row for row in zip(self.sample[name], orders, opening, strict=True) if row[0] and row[1]}
            if not any(opens for *_, opens in rows) and len({order for _, order, _ in rows}) < len(rows):
                self.roles["fill_id"] = [name]
                return

    def _opening(self) -> list[bool]:
        labels = [self.sample[name] for role in ("event", "status") for name in self.roles[role]]
        return [any(state_of(self._word(each or "")) in OPEN for each in row) for row in zip(*labels, strict=True)]

    def _is_owners(self, name: str) -> bool:
        """An id that stands beside many different orders or markets is the account's."""
        kinds = (len(self.values(role)) for role in ("order_id", "client_id", "market"))
        return 2 * len(self._counts[name]) <= max(kinds) and self._counts[name].total() == len(self.sample[name])

    def _any_id(self) -> list[str]:
        """In a log of orders, whichever id stands on the rows that open them."""
        opening = self._opening()
        if not any(opening) and self.has("filled") and not self.has("fill_id"):  # a row an order, each ended
            opening = [True] * len(opening)
        for name in [*self._free("order_id"), *self.roles["fill_id"]]:
            cells = zip(self.sample[name], opening, strict=True)
            if ID_NAME.search(name) and len(self._counts[name]) > 1 and any(cell and opens for cell, opens in cells):
                self.roles["fill_id"] = [each for each in self.roles["fill_id"] if each != name]
                return [name]
        return []
