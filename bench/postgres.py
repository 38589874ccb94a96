"""The same questions asked of PostgreSQL, with sessionwin and without."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import psycopg

from timing import Checksum, Formulation


@dataclass(frozen=True)
class Workload:
    name: str
    table: str
    key: str = "key"
    gap: timedelta = timedelta(minutes=30)


@dataclass(frozen=True)
class Query:
    """A template for a subquery, with what is timed and what is compared.

    Counting each column makes the server produce every value and then drop it, as the
    peers do. The checksum, which here costs more than the sessions, is not timed.
    """

    subquery: str
    columns: str
    checksum: str = "count(*)"


def seconds(value: str) -> str:
    return f"sum(floor(extract(epoch FROM {value})))"


def session_checksum(first: str, last: str, n: str = "n", total: str = "total") -> str:
    return (
        f"count(*), {seconds(first)}, {seconds(f'{last} - {first}')},"
        f" sum({n}::bigint * {n}), sum({n} * {total})"
    )


def grouped(arguments: str, n: str = "count(*)", total: str = "sum(amount)") -> Query:
    size = "n" if n == "count(*)" else "cardinality(n)"
    return Query(
        f"""SELECT {{key}}, session(ts, {arguments}) AS s, {n} AS n, {total} AS total
            FROM {{table}} GROUP BY {{key}}, s""",
        "{key}, s, n, total",
        session_checksum("lower(s)", "upper(s) - {gap}", size),
    )


def expanded(sessions: str) -> Query:
    return Query(
        sessions,
        "key, session_start, last_event, session_end, events",
        session_checksum("session_start", "last_event", "events", "0"),
    )


def windowed(call: str) -> Query:
    return Query(f"SELECT {call} OVER (PARTITION BY {{key}} ORDER BY ts) AS v FROM {{table}}", "v")


COLLECT = "array_agg(amount ORDER BY ts, amount)", "sum(amount::numeric)"

SCAN = Query("SELECT {key}, ts FROM {table}", "{key}, ts")
STOCK = Query(
    "SELECT {key}, count(*) AS n, max(ts) AS last FROM {table} GROUP BY {key}",
    "{key}, n, last",
)
TOTALS = grouped("{gap}")
COLLECTED = grouped("{gap}", *COLLECT)
SETS = expanded(
    """SELECT g.k AS key, s.*
       FROM (SELECT ({key}) AS k, session_window(ts, {gap}) AS w FROM {table}
             GROUP BY {key}) g, sessions(w) s"""
)
KEYED_SETS = expanded(
    "SELECT * FROM sessions((SELECT session_window(partner, ts, {gap}) FROM {table}))"
)
LABELLED = Query(
    """SELECT session_number(ts, {gap}) OVER w AS number, session_range(ts, {gap}) OVER w AS s
       FROM {table} WINDOW w AS (PARTITION BY {key} ORDER BY ts)""",
    "number, s",
    f"count(*), sum(number), {seconds('upper(s) - {gap} - lower(s)')}",
)

PLAIN_NUMBERED = """(
    SELECT *, sum(starts) OVER (PARTITION BY {key} ORDER BY ts) AS number
    FROM (SELECT {key}, ts, amount,
                 (ts >= lag(ts) OVER (PARTITION BY {key} ORDER BY ts) + {gap}
                  IS NOT FALSE)::int AS starts
          FROM {table}) marked) numbered"""


def plain(n: str = "count(*)", total: str = "sum(amount)") -> Query:
    size = "n" if n == "count(*)" else "cardinality(n)"
    return Query(
        f"""SELECT {{key}}, min(ts) AS first, max(ts) AS last, {n} AS n, {total} AS total
            FROM {PLAIN_NUMBERED} GROUP BY {{key}}, number""",
        "{key}, first, last, n, total",
        session_checksum("first", "last", size),
    )


PLAIN_TOTALS = plain()
PLAIN_COLLECTED = plain(*COLLECT)
PLAIN_LABELLED = Query(
    f"""SELECT number, min(ts) OVER s AS first, max(ts) OVER s AS last
        FROM {PLAIN_NUMBERED} WINDOW s AS (PARTITION BY {{key}}, number)""",
    "number, first, last",
)


class Server:
    def __init__(self) -> None:
        self.connection = psycopg.connect(autocommit=True, prepare_threshold=None)

    def run(self, sql: str) -> Any:
        cursor = self.connection.execute(sql)
        return cursor.fetchone() if cursor.description else None

    @contextmanager
    def settings(self, *assignments: str) -> Iterator[None]:
        for assignment in assignments:
            self.run(f"SET {assignment}")
        yield
        self.run("RESET ALL")

    @contextmanager
    def table(self, name: str, statement: str) -> Iterator[None]:
        """Runs a statement that creates a table, and drops that afterwards."""
        self.run(statement)
        self.run(f"VACUUM (FREEZE, ANALYZE) {name}")
        self.run(f"SELECT pg_prewarm('{name}')")
        self.run("CHECKPOINT")
        yield
        self.run(f"DROP TABLE {name}")

    def export(self, workload: Workload, csv: Path) -> None:
        sql = f"""COPY (SELECT {workload.key}, ts AT TIME ZONE 'UTC' AS ts, amount
                        FROM {workload.table}) TO STDOUT (FORMAT csv, HEADER)"""
        with csv.open("wb") as file, self.connection.cursor().copy(sql) as copy:
            file.writelines(copy)

    def _select(self, outputs: str, query: Query, workload: Workload) -> str:
        return f"SELECT {outputs} FROM ({query.subquery}) q".format(
            key=workload.key,
            table=workload.table,
            gap=f"interval '{workload.gap.total_seconds():f} s'",
        )

    def timed(self, query: Query, workload: Workload) -> Formulation:
        columns = query.columns.format(key=workload.key).split(", ")
        sql = self._select(", ".join(f"count({c})" for c in columns), query, workload)
        return lambda: tuple(self.run(sql))

    def checksum(self, query: Query, workload: Workload) -> Checksum:
        row = self.run(self._select(query.checksum, query, workload))
        return tuple(map(int, row))
