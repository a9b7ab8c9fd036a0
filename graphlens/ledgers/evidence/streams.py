"""The steps of a numbered stream that are not to the next number, and what followed each."""

from __future__ import annotations

from itertools import combinations

import polars as pl

from graphlens.ledgers.events.book import STATE, Book, keyed, states
from graphlens.ledgers.events.runs import together
from graphlens.ledgers.evidence.witnesses import FIRST, Witnesses

NUMBER, BEFORE, STREAM = pl.col("sequence"), pl.col("before"), pl.col("stream")
#: A snapshot that comes within so many deltas and seconds of a gap is the answer to it.
PROMPT_DELTAS, PROMPT_SECONDS = 2, 1
#: How streams are told apart is judged on so many rows.
JUDGED = 20_000


def _steps(rows: pl.DataFrame, keys: tuple[str, ...]) -> pl.DataFrame:
    """Each stream's rows together, with the number before each and whether it follows from that."""
    stream = keyed(*keys)
    rows = rows.with_columns(stream=stream).drop_nulls("sequence")
    rows = together(rows, "stream")
    reached = (pl.col("next_sequence") - 1).fill_null(NUMBER) if "next_sequence" in rows.columns else NUMBER
    rows = rows.with_columns(
        before=pl.when(STREAM.shift() == STREAM).then(reached.shift()), earlier=pl.col("rank").shift()
    )
    first = pl.col("first_sequence").fill_null(NUMBER)
    follows = pl.coalesce(pl.col("previous_sequence") == BEFORE, (first <= BEFORE + 1) & (NUMBER >= BEFORE))
    # What was buffered while a snapshot loaded is older than the snapshot, or straddles it.
    buffered = pl.col("refreshes").shift() & (first <= BEFORE + 1)
    fine = follows | (NUMBER == BEFORE) | buffered | pl.col("refreshes")
    return rows.with_columns(
        jumps=BEFORE.is_not_null() & ~fine, counts=BEFORE.is_not_null() & follows & (NUMBER > BEFORE)
    )


def state(book: Book, facts: Witnesses) -> None:
    if not book.records("a stream"):
        return
    refreshed = bool(book.events["refreshes"].any())
    # A new connection starts its numbers again, which only a snapshot makes safe where there are snapshots.
    apart = [
        name
        for name in ("channel", "partition", "market", "venue", *(() if refreshed else ("session",)))
        if book.has(name)
    ]
    columns = ("rank", "place", "time", "sequence", "first_sequence", "previous_sequence", "refreshes", "state")
    rows = book.events.select(*columns, *apart, "label", *filter(book.has, ["next_sequence"]))
    rows = rows if rows["place"].is_sorted() else rows.sort("place")
    highest = NUMBER.cum_max().forward_fill()
    if (rows["state"] == "idle").any():  # a stale message that was recognised and dropped
        rows = rows.filter(
            ~(states("idle") & ((highest.shift().over(apart) if apart else highest.shift()) >= NUMBER)).fill_null(False)
        )
    if refreshed and (rows["state"] == "resync").any():  # asking for a snapshot mends nothing if deltas come instead
        in_vain = (pl.col("place") > pl.col("place").filter("refreshes").max()) & (
            states("delta").cum_sum(reverse=True) > 1
        )
        rows = rows.with_columns(
            state=pl.when(states("resync") & in_vain).then(pl.lit("idle", STATE)).otherwise("state")
        )
    choices = [keys for size in range(len(apart) + 1) for keys in combinations(apart, size)]
    choices += [] if refreshed or "channel" in apart else [("label",)]

    def disorder(keys: tuple[str, ...]) -> tuple[int, int]:
        steps = _steps(rows.head(JUDGED), keys)
        return int(steps["jumps"].sum()), -int(steps["counts"].sum())

    keys = min(choices, key=disorder)
    steps = _steps(rows, keys)
    if steps["jumps"].any():
        _state_jumps(book, _aftermath(steps, rows.with_columns(stream=keyed(*keys))), int(steps["counts"].sum()), facts)


def _refreshes_ahead(steps: pl.DataFrame, unnumbered: pl.DataFrame) -> pl.Expr:
    """How many refreshes without a number are still to come: the stream's own, and those that name no stream."""
    if unnumbered.is_empty():
        return pl.lit(0)
    named = STREAM.is_in(steps["stream"].unique().implode())
    general = unnumbered.filter(~named)["place"]
    own = unnumbered.filter(named).select(
        "stream", "place", ahead=pl.len().over(STREAM) - STREAM.cum_count().over(STREAM) + 1
    )
    found = steps.select("stream", "place").join_asof(
        own, on="place", by="stream", strategy="forward", check_sortedness=False
    )
    return pl.lit(found["ahead"].fill_null(0) + len(general) - general.search_sorted(steps["place"]))


def _aftermath(steps: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """For each jump, how many deltas were applied after it before the stream was refreshed."""
    recovers = pl.col("refreshes") | states("resync")
    steps = steps.with_columns(outside=_refreshes_ahead(steps, rows.filter(recovers & NUMBER.is_null())))
    new = recovers | (STREAM.shift() != STREAM) | (pl.col("outside") != pl.col("outside").shift())
    steps = steps.with_columns(jumps=pl.col("jumps") & ~new.fill_null(False), run=new.fill_null(True).cum_sum())
    steps = steps.with_columns(
        healed=pl.when(recovers.shift(-1) & (STREAM.shift(-1) == STREAM)).then(pl.col("time").shift(-1))
    )
    steps = steps.with_columns(ends=STREAM.ne_missing(STREAM.shift(-1)))
    steps = steps.filter(pl.col("run").is_in(pl.col("run").filter("jumps").implode()))
    applies = ~states("idle")
    steps = steps.with_columns(
        later=applies.cum_sum(reverse=True).over("run") - applies,
        last=pl.col("rank").filter(applies).last().over("run"),
        waited=(pl.col("healed").last().over("run") - pl.col("time")).dt.total_milliseconds() / 1000,
    )
    # A stream's last delta stands unanswered too, if the log goes on without it.
    unanswered = pl.col("ends") & (pl.col("outside") == 0) & (pl.col("place") < rows["place"].max())
    steps = steps.with_columns(later=pl.col("later") + (unanswered & states("delta")))
    return steps.filter("jumps").sort("place")


def _state_jumps(book: Book, jumps: pl.DataFrame, agreements: int, facts: Witnesses) -> None:
    prompt = (pl.col("later") <= PROMPT_DELTAS) & (pl.col("waited") <= PROMPT_SECONDS)
    jumps = jumps.with_columns(later=pl.when(prompt).then(0).otherwise("later"))
    has_deltas = bool(book.events["refreshes"].any() or (book.events["state"] == "delta").any())
    if not has_deltas:  # a log that counts from the start after each restart
        jumps = jumps.filter(NUMBER > 1)
    ignored = jumps.filter(pl.col("later") > 0)
    for each in pl.concat([ignored.head(FIRST), jumps.filter(pl.col("later") == 0).head(FIRST)]).iter_rows(named=True):
        row = book.row(each["rank"])
        facts.summary(
            book,
            "StreamStep",
            each["rank"],
            name=" ".join(filter(None, (row["channel"], row["market"]))) or "the stream",
            fromRow=facts.row(book, each["earlier"]),
            toRow=facts.row(book, each["rank"]),
            lastRow=facts.row(book, each["last"] if each["later"] else each["rank"], "state"),
            deltasAfter=each["later"],
            hasDeltas=has_deltas,
            cases=ignored.height,
            steps=jumps.height,
            agreements=agreements,
        )
