"""Sessions in DuckDB, Polars and Spark, each in every formulation worth timing.

A formulation is a function that does the work and returns a checksum of the result.
None assumes anything about the order of the rows.
"""

from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

Checksum = tuple[int, ...]
Formulation = Callable[[], Checksum]

# As in postgres.py: sessions, their starts and lengths in seconds, and what they hold.
DUCKDB_CHECKSUM = """
    SELECT count(k), sum(epoch_us(first) // 1000000),
           sum((epoch_us(last) - epoch_us(first)) // 1000000), sum(n * n), sum(n * total)
    FROM ({})"""

DUCKDB_STARTS = """
    SELECT {key} AS k, ts, amount, coalesce(ts >= lag(ts) OVER w + {gap}, true) AS starts
    FROM events WINDOW w AS (PARTITION BY {key} ORDER BY ts)"""

DUCKDB_NUMBERED = f"""
    SELECT *, sum(starts::int) OVER (PARTITION BY k ORDER BY ts, starts DESC
                                     ROWS UNBOUNDED PRECEDING) AS number
    FROM ({DUCKDB_STARTS})"""

DUCKDB_GROUPED = f"""
    SELECT k, min(ts) AS first, max(ts) AS last, count(*) AS n, sum(amount) AS total
    FROM ({DUCKDB_NUMBERED}) GROUP BY k, number"""

# One window over all rows; then only each session's last row goes on.
DUCKDB_LAST_ROWS = """
    SELECT k, coalesce(lag(next) OVER w, origin) AS first, ts AS last,
           n - lag(n, 1, 0) OVER w AS n, total - lag(total, 1, 0) OVER w AS total
    FROM (SELECT {key} AS k, ts, lead(ts) OVER w AS next, first_value(ts) OVER w AS origin,
                 row_number() OVER w AS n, sum(amount) OVER w AS total
          FROM events WINDOW w AS (PARTITION BY {key} ORDER BY ts ROWS UNBOUNDED PRECEDING)
          QUALIFY next IS NULL OR next >= ts + {gap})
    WINDOW w AS (PARTITION BY k ORDER BY ts)"""

# The bounds from first rows alone, and then a join to give each row its session.
DUCKDB_JOINED = f"""
    SELECT s.k, s.ts AS first, max(e.ts) AS last, count(*) AS n, sum(e.amount) AS total
    FROM events e ASOF JOIN (SELECT k, ts FROM ({DUCKDB_STARTS}) WHERE starts) s
         ON e.{{key}} = s.k AND e.ts >= s.ts
    GROUP BY s.k, s.ts"""

DUCKDB_COLLECTED = f"""
    SELECT k, min(ts) AS first, max(ts) AS last, len(list(amount ORDER BY ts, amount)) AS n,
           sum(amount::decimal(18, 2)) AS total
    FROM ({DUCKDB_NUMBERED}) GROUP BY k, number"""

DUCKDB_LABELLED = f"""
    SELECT count(k), sum(number), sum((epoch_us(last) - epoch_us(first)) // 1000000)
    FROM (SELECT k, number, min(ts) OVER s AS first, max(ts) OVER s AS last
          FROM ({DUCKDB_NUMBERED}) WINDOW s AS (PARTITION BY k, number))"""

DUCKDB_LABELLED_BY_FRAMES = f"""
    SELECT count(k), sum(number), sum((epoch_us(last) - epoch_us(first)) // 1000000)
    FROM (SELECT k, number, min(ts) OVER s AS first, max(ts) OVER s AS last
          FROM ({DUCKDB_NUMBERED})
          WINDOW s AS (PARTITION BY k ORDER BY number RANGE CURRENT ROW))"""


class Peers:
    """One table of events, held in memory by each peer."""

    def __init__(self, csv: Path) -> None:
        self.duckdb = duckdb.connect(config={"threads": 2})
        self.duckdb.execute(
            "CREATE TABLE events AS FROM read_csv(?, header = true)", [str(csv)]
        )
        self.frame = self.duckdb.execute("FROM events").pl().rechunk()

    def _duckdb(self, key: str, gap: timedelta, *queries: str) -> list[Formulation]:
        def formulation(query: str) -> Formulation:
            sql = query.format(key=key, gap=f"to_seconds({gap.total_seconds()})")
            return lambda: tuple(map(int, self.duckdb.execute(sql).fetchall()[0]))

        return [formulation(query) for query in queries]

    def duckdb_totals(self, key: str, gap: timedelta) -> list[Formulation]:
        queries = (DUCKDB_GROUPED, DUCKDB_LAST_ROWS, DUCKDB_JOINED)
        return self._duckdb(key, gap, *map(DUCKDB_CHECKSUM.format, queries))

    def duckdb_collected(self, key: str, gap: timedelta) -> list[Formulation]:
        return self._duckdb(key, gap, DUCKDB_CHECKSUM.format(DUCKDB_COLLECTED))

    def duckdb_labelled(self, key: str, gap: timedelta) -> list[Formulation]:
        return self._duckdb(key, gap, DUCKDB_LABELLED, DUCKDB_LABELLED_BY_FRAMES)

    def polars_totals(self, key: str, gap: timedelta) -> list[Formulation]:
        k, ts, amount = pl.col(key), pl.col("ts"), pl.col("amount")
        events = self.frame.lazy().select(k, ts, amount)
        starts = ((k != k.shift()) | (ts.diff() >= gap)).fill_null(True)

        def grouped(ordered: Any) -> Any:
            return ordered.group_by(starts.cum_sum().set_sorted().alias("number")).agg(
                k.first(), first=ts.first(), last=ts.last(), n=pl.len(), total=amount.sum()
            )

        def last_rows(ordered: Any) -> Any:
            n, total = pl.col("n"), pl.col("total")
            return (
                ordered.with_row_index("n", 1)
                .with_columns(total=amount.cum_sum(), next=ts.shift(-1), origin=ts.first())
                .filter(starts.shift(-1, fill_value=True))
                .select(
                    k,
                    first=pl.coalesce(pl.col("next").shift(), "origin"),
                    last=ts,
                    n=n.diff().fill_null(n),
                    total=total.diff().fill_null(total),
                )
            )

        def formulation(sessions: Any) -> Formulation:
            first, last = (pl.col(name).dt.epoch("us") for name in ("first", "last"))
            n = pl.col("n").cast(pl.Int64)
            checksum = sessions.select(
                k.count(),
                (first // 1000000).sum(),
                ((last - first) // 1000000).sum(),
                (n * n).sum(),
                (pl.col("total") * n).sum(),
            )
            return lambda: tuple(checksum.collect().row(0))

        by_sort = events.sort(k, ts)
        by_hash = events.group_by(k).agg(pl.all().sort_by(ts)).explode("ts", "amount")
        return [
            formulation(finish(ordered))
            for ordered in (by_sort, by_hash)
            for finish in (grouped, last_rows)
        ]

    def spark_totals(self, key: str, gap: timedelta, folder: Path) -> list[Formulation]:
        from pyspark.sql import SparkSession

        spark = (
            SparkSession.builder.master("local[2]")
            .config("spark.driver.bindAddress", "127.0.0.1")
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.driver.memory", "6g")
            .config("spark.ui.enabled", "false")
            .config("spark.ui.showConsoleProgress", "false")
            .config("spark.sql.shuffle.partitions", "8")
            .config("spark.sql.session.timeZone", "UTC")
            .getOrCreate()
        )
        spark.sparkContext.setLogLevel("ERROR")
        parquet = folder / "events.parquet"
        self.frame.with_columns(pl.col("ts").dt.replace_time_zone("UTC")).write_parquet(parquet)
        spark.read.parquet(str(parquet)).createOrReplaceTempView("events")
        sql = f"""
            SELECT count(k), sum(first DIV 1000000), sum((last - first) DIV 1000000),
                   sum(n * n), sum(n * total)
            FROM (SELECT {key} AS k, unix_micros(min(ts)) AS first,
                         unix_micros(max(ts)) AS last, count(*) AS n, sum(amount) AS total
                  FROM events
                  GROUP BY {key}, session_window(ts, '{gap.total_seconds():.0f} seconds'))"""
        return [lambda: tuple(spark.sql(sql).first())]
