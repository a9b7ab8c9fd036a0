"""What each variant is promoted on: its newest score and tear sheet, and the same figures from its ledger."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from graphlens.audit.knowledge import table
from graphlens.audit.records.figures import Figures, Stated, part, spelt
from graphlens.audit.records.shelf import DATE, Shelf
from graphlens.graph.store import Node
from graphlens.metrics.grades import SORTINO_BANDS, evidence_grade, sortino_grade
from graphlens.sensitivity.lab_files import number

if TYPE_CHECKING:
    from graphlens.metrics.tear_sheet import TearSheet

#: The promoted figures that a ledger can contradict.
RECOMPUTED = (
    "trades",
    "losses",
    "profit",
    "win_rate",
    "expected_profit",
    "expected_return",
    "sharpe",
    "sortino",
    "calmar",
    "drawdown",
    "fees",
)


@dataclass
class Recomputed:
    """The tear sheet of some of the executor's ledgers."""

    files: list[str]
    sheet: TearSheet


def state_promotions(shelf: Shelf, retired: set[str]) -> list[Recomputed]:
    sheets, scores = (_newest(shelf, kind, retired) for kind in ("tear_sheet", "score"))
    ledgers = _Ledgers(shelf)
    for path in scores:
        if file := shelf.structured(path):
            score = shelf.state("Score", shelf.cite(path))
            stated = _state_figures(shelf, score, Figures(file))
            if (
                not any(each.parent == path.parent for each in sheets)
                or "expected_profit" in stated
                or "profit" in stated
            ):
                _state_expectation(shelf, path, stated, ledgers.beside(path, stated))
    for path in sheets:
        if file := shelf.structured(path):
            _state_sheet(
                shelf, path, Figures(file), ledgers, has_score=any(each.parent == path.parent for each in scores)
            )
    for path in _newest(shelf, "written_tear_sheet", retired) if not sheets else ():
        shelf.state("WrittenSheet", shelf.cite(path))
    for path in _newest(shelf, "other_evidence", retired):
        shelf.structured(path)
    if not sheets and (whole := ledgers.whole({})):
        _state_standing(shelf, Path(whole.files[0]), {}, whole)
        if not scores:
            _state_expectation(shelf, Path(whole.files[0]), {}, whole)
    return list(ledgers.made.values())


def _newest(shelf: Shelf, kind: str, retired: set[str]) -> list[Path]:
    """For each variant that is not retired, the file with the latest date in its path."""
    variants: dict[str, list[tuple[str, Path]]] = {}
    for path in shelf.named(kind):
        inner = shelf.inner(path)
        if retired.isdisjoint(spelt(folder) for folder in inner.split("/")[:-1]):
            dates = "".join(map(spelt, DATE.findall(inner)))
            variants.setdefault(DATE.sub("", inner), []).append((dates, path))
    return [max(found)[1] for found in variants.values()]


class _Ledgers:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self.made: dict[tuple[str, ...], Recomputed] = {}
        graph = shelf.graph
        with_trades = (
            node for node in graph.nodes("Ledger") if {"trades", "round trips"} & set(graph.values(node, "records"))
        )
        self._files = sorted({graph.text(node, "file") for node in with_trades})

    def beside(self, path: Path, stated: dict[str, Stated]) -> Recomputed | None:
        """Those in a file's own folder. The list of trades inside a score is not a second witness to that score."""
        files = [
            file for file in self._files if Path(file).resolve().parent == path.parent and Path(file).name != path.name
        ]
        return self._of([file for file in files if not file.endswith(".json")] or files, stated)

    def whole(self, stated: dict[str, Stated]) -> Recomputed | None:
        return self._of(self._files, stated)

    def _of(self, files: list[str], stated: dict[str, Stated]) -> Recomputed | None:
        if files and tuple(files) not in self.made:
            from graphlens.ledgers.reading import Ledgers
            from graphlens.metrics.from_ledgers import ledger_tear_sheet

            every = self._shelf.project.studied["ledgers"]
            assert isinstance(every, Ledgers)
            groups = [
                group for group in every.groups if any(each.file.name in files for book in group for each in book.parts)
            ]
            read = Ledgers(groups, every.comparisons)
            metrics = self._shelf.project.settings.metrics
            capital = _value(stated, "capital")
            if metrics.capital is None and capital and 0 < capital < 1e18:
                metrics = msgspec.structs.replace(metrics, capital=capital)
            self.made[tuple(files)] = Recomputed(files, ledger_tear_sheet(read, metrics))
        found = self.made.get(tuple(files))
        return found if found and found.sheet.trades else None


def _value(stated: dict[str, Stated], name: str) -> float | None:
    return number(stated[name].value) if name in stated else None


def _state_figures(shelf: Shelf, record: Node, figures: Figures) -> dict[str, Stated]:
    stated = {name: found for name in table("records")["figures"] if (found := figures.get(name))}
    for name, each in stated.items():
        given = (
            {"number": each.value}
            if isinstance(each.value, float)
            else {"statedWord": str(each.value).lower().replace("_", "-")}
        )
        shelf.state(
            "StatedFigure",
            shelf.cite_place(each.place),
            statedIn=record,
            name=name,
            low=each.low,
            high=each.high,
            **given,
        )
    for leaf in figures.under("parameters"):
        key = spelt(leaf.trail[-1])
        if (
            isinstance(leaf.value, int | float)
            and (value := number(leaf.value)) is not None
            and not part("own_settings").fullmatch(key)
        ):
            at = shelf.cite_place(figures.file.place(*leaf.trail))
            shelf.state("PromotedSetting", at, name=str(leaf.trail[-1]), settingKey=key, number=value)
    return stated


def _state_sheet(shelf: Shelf, path: Path, figures: Figures, ledgers: _Ledgers, has_score: bool) -> None:
    settings = shelf.project.settings
    record = shelf.state("TearSheet", shelf.cite(path))
    stated = _state_figures(shelf, record, figures)
    if (losses := _value(stated, "losses")) is not None:
        shelf.graph.add(record, earnedGrade=evidence_grade(int(losses), settings.metrics.confident_losses))
    if regimes := figures.regimes():
        shelf.state(
            "StatedRegimes", shelf.cite_place(regimes[0]), statedIn=record, number=regimes[1], brokenDown=regimes[2]
        )
    about_fees = "".join(f"{leaf.path}/{spelt(leaf.value)}" for leaf in figures.leaves if "fee" in leaf.path)
    shelf.graph.add(record, unnamedFee=[name for name in settings.audit.fee_types if spelt(name) not in about_fees])
    own = ledgers.beside(path, stated)
    if ledger := own or ledgers.whole(stated):
        for name in RECOMPUTED:
            claimed, actual = _value(stated, name), _figure(ledger.sheet, name)
            if claimed is not None and (actual[0] is not None or "capital" not in actual[1]):
                claimed = -abs(claimed) if name == "drawdown" else claimed
                shelf.state(
                    "Recomputation",
                    shelf.cite_place(stated[name].place),
                    name=name.replace("_", " "),
                    number=claimed,
                    recomputed=actual[0],
                    undefined=actual[1] or None,
                    rounding=_rounding(claimed),
                    fromLedger=shelf.cite(Path(ledger.files[0])),
                    sameRun=own is not None,
                )
    _state_standing(shelf, path, stated, own)
    if not has_score:
        _state_expectation(shelf, path, stated, own)


def _figure(sheet: TearSheet, name: str) -> tuple[float | None, str]:
    """A figure, or why there is none."""
    if name in ("trades", "losses"):
        return float(getattr(sheet, name)), ""
    figure = sheet.fees.total if name == "fees" else getattr(sheet, name)
    return figure.value, figure.undefined or ""


def _rounding(value: float) -> float:
    """Half of the last decimal that is written. A whole number is taken as exact."""
    decimals = len(f"{value:.10f}".rstrip("0").partition(".")[2])
    return 0.5 * 10.0**-decimals if decimals else 0.0


def _state_standing(shelf: Shelf, path: Path, stated: dict[str, Stated], ledger: Recomputed | None) -> None:
    """The figures that the bars are held against: the ledger's where it can tell, and else the tear sheet's."""
    letter = str(stated["sortino_grade"].value).upper().split(" ")[0] if "sortino_grade" in stated else ""
    least = next((max(bound, -1.0) for bound, band, _ in SORTINO_BANDS if band == letter), None)
    for name in ("calmar", "sortino", "losses"):
        value, undefined = _figure(ledger.sheet, name) if ledger else (None, "the tear sheet does not state it")
        at, basis = shelf.cite(Path(ledger.files[0]) if ledger else path), "recomputed from the ledger"
        claimed = _value(stated, name)
        claimed = least if claimed is None and name == "sortino" else claimed
        if value is None and claimed is not None and (ledger is None or "capital" in undefined):
            place = stated.get(name) or stated["sortino_grade"]
            value, undefined, at, basis = claimed, "", shelf.cite_place(place.place), "as the tear sheet states it"
        confident = shelf.project.settings.metrics.confident_losses
        grade = (
            None
            if value is None
            else sortino_grade(value)
            if name == "sortino"
            else evidence_grade(int(value), confident)
        )
        shelf.state(
            "Standing",
            at,
            name=name,
            number=value,
            undefined=undefined or None,
            obtained=basis,
            grade=grade if name != "calmar" else None,
        )


def _state_expectation(shelf: Shelf, path: Path, stated: dict[str, Stated], ledger: Recomputed | None) -> None:
    """The mean profit of a trade: the ledger's, or else as it is stated or follows from a stated total."""
    state = partial(shelf.state, "Standing", name="expected profit")
    as_stated = partial(state, obtained="as stated", netOfFees="fees" in stated)
    profit, trades = _value(stated, "profit"), _value(stated, "trades")
    if ledger and (total := ledger.sheet.profit.value) is not None:
        at, has_fees = shelf.cite(Path(ledger.files[0])), ledger.sheet.fees.total.value is not None
        state(at, number=total / ledger.sheet.trades, obtained="recomputed from the ledger", netOfFees=has_fees)
    elif (mean := _value(stated, "expected_profit")) is not None:
        as_stated(shelf.cite_place(stated["expected_profit"].place), number=mean)
    elif profit is not None and trades:
        as_stated(shelf.cite_place(stated["profit"].place), number=profit / trades)
    else:
        state(shelf.cite(path))
