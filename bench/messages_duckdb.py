"""The questions about the table of messages, in DuckDB.

As in Polars, none assumes an order of rows, and all assume that a key's times differ.
Each has one formulation, because DuckDB takes most of the benchmark's time. These were no
quicker: an ASOF join to the sessions' first rows, grouping over two partitioned windows,
running totals, and slicing a sorted list of each key's rows.
"""

from collections.abc import Callable
from dataclasses import dataclass

from messages import FUNNEL, GAP, MAX_EVENTS

MICROSECONDS = GAP.seconds * 1_000_000
BY_TIME = "WINDOW w AS (PARTITION BY key ORDER BY t ROWS UNBOUNDED PRECEDING)"

# A group's values in time order, without an ordered aggregate's sort of all rows.
IN_ORDER = "list_select(list(x), list_grade_up(list(t)))"


@dataclass
class Recipe:
    shape: Callable[["Recipe"], str]
    outputs: str
    values: tuple[str, ...] = ()  # known as x and y in the outputs, as the time is t
    key: str = "partner"
    where: str = "true"
    ends_when: str = "false"

    def names(self) -> list[str]:
        return ["x", "y"][: len(self.values)]

    def events(self) -> str:
        values = "".join(f", {v} AS {n}" for v, n in zip(self.values, self.names(), strict=True))
        return f"""(SELECT {self.key} AS key, epoch_us(ts) AS t {values}
                    FROM messages WHERE {self.where})"""


def last_rows(r: Recipe, carried: str, outputs: str) -> str:
    """One window over all rows; then only each session's last row goes on."""
    return f"""
        SELECT key, coalesce(lag(next) OVER w, origin) AS first, t, {outputs}
        FROM (SELECT key, t, lead(t) OVER w AS next, first_value(t) OVER w AS origin,
                     row_number() OVER w AS n{carried}
              FROM {r.events()} {BY_TIME}
              QUALIFY next IS NULL OR next - t >= {MICROSECONDS} OR {r.ends_when})
        {BY_TIME}"""


def counted(r: Recipe) -> str:
    return last_rows(r, "", "n - lag(n, 1, 0) OVER w")


def edges(r: Recipe) -> str:
    return last_rows(
        r,
        ", x, lead(x) OVER w AS next_x, first_value(x) OVER w AS first_x",
        "CASE WHEN lag(t) OVER w IS NULL THEN first_x ELSE lag(next_x) OVER w END, x",
    )


def streamed_rows(r: Recipe) -> str:
    """One sort. Windows without an order of their own then stream over it, in that order."""
    return f"""(
        SELECT *, sum(starts::int) OVER (ROWS UNBOUNDED PRECEDING) AS number
        FROM (SELECT *, key IS DISTINCT FROM lag(key) OVER () AS new_key,
                     new_key OR t - lag(t) OVER () >= {MICROSECONDS} AS starts
              FROM (FROM {r.events()} ORDER BY key, t)))"""


def grouped(r: Recipe) -> str:
    return f"SELECT key, min(t), max(t), {r.outputs} FROM {streamed_rows(r)} GROUP BY key, number"


def labelled(r: Recipe) -> str:
    return f"""SELECT x, number + 1 - max(number * new_key::int) OVER (ROWS UNBOUNDED PRECEDING)
               FROM {streamed_rows(r)}"""


def capped(r: Recipe) -> str:
    return f"""
        SELECT key, min(t), max(t), {r.outputs}
        FROM (SELECT *, n - max(n * starts::int) OVER (ROWS UNBOUNDED PRECEDING) AS position
              FROM (SELECT *, row_number() OVER () AS n FROM {streamed_rows(r)}))
        GROUP BY key, n - position % {MAX_EVENTS}"""


def funnel(r: Recipe) -> str:
    """Searches a session's ordered list for each step, from where the step before was found."""
    found = f"""SELECT key, list_sort(list(t)) AS times, {IN_ORDER} AS kinds, 0 AS p0
                FROM {streamed_rows(r)} GROUP BY key, number"""
    for i, step in enumerate(FUNNEL):
        position = f"p{i} + list_position(kinds[p{i} + 1:], '{step}')"
        found = f"SELECT *, {position} AS p{i + 1} FROM ({found})"
    times = ", ".join(f"times[p{i + 1}] AS t{i + 1}" for i in range(len(FUNNEL)))
    return f"SELECT key, times[1] AS first, times[-1] AS last, {times} FROM ({found})"


KIND = ("message_type",)
RECIPES = {
    "readme": Recipe(grouped, "count(*), sum(x)", ("amount",), where="message_type = 'INVOIC'"),
    "count": Recipe(counted, ""),
    "count_by_id": Recipe(counted, "", key="partner_id"),
    "sum_integer": Recipe(grouped, "sum(x)", ("lines",)),
    "sum_numeric": Recipe(grouped, "sum(x)", ("amount",)),
    "count_filter": Recipe(grouped, "sum(x)", ("(message_type = 'INVOIC')::int",)),
    "sum_filter": Recipe(
        grouped, "sum(x), sum(y)", tuple(f"if(currency = '{c}', amount, 0)" for c in ("EUR", "USD"))
    ),
    "avg_max": Recipe(grouped, "avg(x), max(x)", ("latency",)),
    "distinct": Recipe(grouped, "count(DISTINCT x)", KIND),
    "array": Recipe(grouped, IN_ORDER, ("id",)),
    "string": Recipe(
        grouped,
        f"list_aggregate({IN_ORDER}, 'string_agg', '>')",
        KIND,
    ),
    "first_last": Recipe(edges, "", KIND),
    "median": Recipe(grouped, "median(x)", ("latency",)),
    "number": Recipe(labelled, "", ("id",)),
    "max_events": Recipe(capped, "count(*)"),
    "starts_when": Recipe(counted, "", ("failed",), ends_when="lead(x) OVER w"),
    "ends_when": Recipe(counted, "", ("failed",), ends_when="x"),
    "split_on": Recipe(counted, "", ("currency",), ends_when="x <> lead(x) OVER w"),
    "split_seldom": Recipe(counted, "", ("failed",), ends_when="x <> lead(x) OVER w"),
    "entry_exit": Recipe(edges, "", KIND),
    "funnel": Recipe(funnel, "", KIND),
}


def formulation(question: str) -> str:
    recipe = RECIPES[question]
    return recipe.shape(recipe)
