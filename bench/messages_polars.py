"""The questions about the table of messages, in Polars.

Every formulation has two steps. The first brings each key's rows together in time order, by
grouping and then sorting each group, which is several times quicker than sorting the table.
The second finds where sessions end, and reads the answer off the ordered columns.

None assumes anything about the order of the rows. They do assume that a key has no two rows
with the same time, which is true of this table and spares Polars some work.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

import polars as pl

from messages import FUNNEL, GAP, MAX_EVENTS

TS, KIND, X, Y = map(pl.col, ("ts", "message_type", "x", "y"))


@dataclass
class Ordered:
    """Rows by key and time. Each key is kept once, with the position of its last row."""

    rows: pl.DataFrame
    keys: pl.Series
    key_ends: pl.Series


def flatten(groups: pl.DataFrame) -> Ordered:
    lists = groups.drop("key")
    rows = lists.select(pl.all().explode(empty_as_null=False, keep_nulls=False))
    return Ordered(rows, groups["key"], lists.to_series().list.len().cum_sum() - 1)


def sort_values(events: pl.DataFrame) -> Ordered:
    others = pl.exclude("key", "ts").sort_by(TS)
    return flatten(events.group_by("key").agg(TS.sort(), others))


def sort_positions(events: pl.DataFrame) -> Ordered:
    """Sorts once however many columns there are, and then fetches them."""
    ordered = flatten(events.with_row_index().group_by("key").agg(pl.col("index").sort_by(TS)))
    ordered.rows = events.drop("key")[ordered.rows["index"]]
    return ordered


class Sessions:
    """The positions of each session's first and last row among the ordered rows."""

    def __init__(self, ordered: Ordered, gap: timedelta, ends_when: pl.Expr | None) -> None:
        self.ordered = ordered
        self.rows = ordered.rows
        ts = self.rows["ts"].to_physical()
        ends = (
            (ts[1:] - ts[:-1] >= gap // timedelta(microseconds=1))
            .append(pl.Series([True]))
            .rechunk()
        )
        if ends_when is not None:
            ends |= self.rows.select(ends_when).to_series()
        self.ends = ends.scatter(ordered.key_ends, True)
        self.end_at(self.ends.arg_true())

    def end_at(self, last: pl.Series) -> None:
        self.last = last
        self.first = (last + 1).shift(fill_value=0)

    def sizes(self) -> pl.Series:
        return self.last + 1 - self.first

    def numbers(self) -> pl.Series:
        return self.ends.shift(fill_value=True).cum_sum().set_sorted()

    def answer(self, values: list[pl.Series]) -> pl.DataFrame:
        ts = self.rows["ts"]
        keys = self.ordered.keys.gather(self.ordered.key_ends.search_sorted(self.last, "left"))
        columns = [keys, ts.gather(self.first), ts.gather(self.last), *values]
        return pl.DataFrame({f"c{i}": column for i, column in enumerate(columns)})


Finish = Callable[[Sessions], pl.DataFrame]


def counted(s: Sessions) -> pl.DataFrame:
    return s.answer([s.sizes()])


def totals(s: Sessions) -> list[pl.Series]:
    """Each column's sum, as the difference of a running total between last rows."""
    running = s.rows.select(pl.exclude("ts").fill_null(0).cum_sum().gather(s.last))
    return [column - column.shift(fill_value=0) for column in running]


def summed(s: Sessions) -> pl.DataFrame:
    return s.answer(totals(s))


def counted_and_summed(s: Sessions) -> pl.DataFrame:
    return s.answer([s.sizes(), *totals(s)])


def grouped(*aggregates: pl.Expr) -> Finish:
    def finish(s: Sessions) -> pl.DataFrame:
        groups = s.rows.group_by(s.numbers().alias("number"), maintain_order=True)
        values = groups.agg(a.alias(f"v{i}") for i, a in enumerate(aggregates))
        return s.answer(values.drop("number").get_columns())

    return finish


def listed(*functions: pl.Expr) -> Finish:
    def finish(s: Sessions) -> pl.DataFrame:
        groups = s.rows.group_by(s.numbers().alias("number"), maintain_order=True)
        values = groups.agg(X).select(f.alias(f"v{i}") for i, f in enumerate(functions))
        return s.answer(values.get_columns())

    return finish


def first_and_last(s: Sessions) -> pl.DataFrame:
    return s.answer([s.rows["x"].gather(s.first), s.rows["x"].gather(s.last)])


def numbered(s: Sessions) -> pl.DataFrame:
    """Numbers the sessions within their keys, and repeats each number for its rows."""
    owner = s.ordered.key_ends.search_sorted(s.last, "left")
    number = pl.int_range(1, len(owner) + 1, eager=True) - owner.search_sorted(owner, "left")
    return s.rows.select("x", number=number.gather(s.numbers() - 1))


def capped(s: Sessions) -> pl.DataFrame:
    bounds = pl.DataFrame({"first": s.first, "last": s.last})
    cuts = pl.int_ranges(pl.col("first") + MAX_EVENTS - 1, "last", MAX_EVENTS, dtype=pl.UInt32)
    positions = bounds.select(cuts.explode(empty_as_null=False)).to_series()
    s.end_at(s.ends.scatter(positions, True).arg_true())
    return counted(s)


def funnel(s: Sessions) -> pl.DataFrame:
    """For each step, a binary search for its first row at or after the step before."""
    reached, times = s.first, []
    for step in FUNNEL:
        candidates = (s.rows["x"] == step).arg_true().extend_constant(s.rows.height, 1)
        reached = candidates.gather(candidates.search_sorted(reached, "left"))
        times.append(s.rows["ts"].gather(reached.set(reached > s.last, None)))
    return s.answer(times)


@dataclass
class Recipe:
    finishes: list[Finish]
    values: list[pl.Expr] = field(default_factory=list)  # known as x and y once ordered
    key: str = "partner"
    where: pl.Expr | None = None
    ends_when: pl.Expr | None = None
    gap: timedelta = GAP

    def run(
        self, table: pl.DataFrame, order: Callable[[pl.DataFrame], Ordered], finish: Finish
    ) -> pl.DataFrame:
        events = table.lazy() if self.where is None else table.lazy().filter(self.where)
        values = dict(zip("xy", self.values, strict=False))
        ordered = order(events.select(TS, key=self.key, **values).collect())
        return finish(Sessions(ordered, self.gap, self.ends_when))

    def formulations(self, table: pl.DataFrame) -> list[Callable[[], pl.DataFrame]]:
        return [
            partial(self.run, table, order, finish)
            for order in (sort_values, sort_positions)
            for finish in self.finishes
        ]


def amount_in(currency: str) -> pl.Expr:
    return pl.when(pl.col("currency") == currency).then("amount")


AMOUNT, LATENCY, FAILED = map(pl.col, ("amount", "latency", "failed"))
RECIPES = {
    "readme": Recipe(
        [counted_and_summed, grouped(pl.len(), X.sum())], [AMOUNT], where=KIND == "INVOIC"
    ),
    "count": Recipe([counted]),
    "count_by_id": Recipe([counted], key="partner_id"),
    "sum_integer": Recipe([summed, grouped(X.sum())], [pl.col("lines")]),
    "sum_numeric": Recipe([summed, grouped(X.sum())], [AMOUNT]),
    "count_filter": Recipe([summed, grouped(X.sum())], [KIND == "INVOIC"]),
    "sum_filter": Recipe([summed, grouped(X.sum(), Y.sum())], [amount_in("EUR"), amount_in("USD")]),
    "avg_max": Recipe([grouped(X.mean(), X.max()), listed(X.list.mean(), X.list.max())], [LATENCY]),
    "distinct": Recipe(
        [grouped(X.drop_nulls().n_unique()), grouped(X.n_unique() - X.has_nulls())], [KIND]
    ),
    "array": Recipe([grouped(X)], [pl.col("id")]),
    "string": Recipe([listed(X.cast(pl.List(pl.String)).list.join(">"))], [KIND]),
    "first_last": Recipe([first_and_last], [KIND]),
    "median": Recipe([grouped(X.median())], [LATENCY]),
    "number": Recipe([numbered], [pl.col("id")]),
    "max_events": Recipe([capped]),
    "starts_when": Recipe([counted], [FAILED], ends_when=X.shift(-1, fill_value=True)),
    "ends_when": Recipe([counted], [FAILED], ends_when=X),
    "split_on": Recipe([counted], [pl.col("currency")], ends_when=X.ne_missing(X.shift(-1))),
    "split_seldom": Recipe([counted], [FAILED], ends_when=X.ne_missing(X.shift(-1))),
    "entry_exit": Recipe([first_and_last], [KIND]),
    "funnel": Recipe([funnel], [KIND]),
}
