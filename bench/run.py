"""Times sessionwin beside plain SQL and its peers; tools/bench.sh starts it."""

import argparse
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import postgres as pg
from chart import write_chart
from peers import VERSIONS, Peers
from postgres import Query, Server, Workload
from timing import Formulation, Table, check, fastest, race, ratio

EDI = Workload("edi, bigint key", "edi")
EDI_TEXT = Workload("edi, text key", "edi", "partner")
SHUFFLED = Workload("shuffled", "shuffled")
SAGA = Workload("saga", "saga", gap=timedelta(days=7))

DEFAULT_SETTINGS = ("work_mem = '4MB'", "jit = on", "max_parallel_workers_per_gather = 2")
UNHASHED = "sessionwin.enable_hashed = off"
WINDOW_CALLS = [
    *(f"session_{f}(ts, {{gap}})" for f in ("number", "range", "row_number", "size")),
    *(f"session_{f}_value(amount, ts, {{gap}})" for f in ("first", "last")),
]


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.rows: int = options.rows
        self.server = Server()
        self.headline: dict[str, dict[str, float]] = {}

    def bursts(
        self, name: str, order: str, keys: int = 10000, skew: float = 1, hot: float = 0
    ) -> AbstractContextManager[None]:
        arguments = f"'{name}', {self.rows}, {keys}, {skew}, {hot}, '{order}'"
        return self.server.table(name, f"CALL generate_bursts({arguments})")

    def sagas(self) -> AbstractContextManager[None]:
        return self.server.table("saga", f"CALL generate_sagas('saga', {self.rows}, 'time')")

    def derived(self, name: str, query: str) -> AbstractContextManager[None]:
        return self.server.table(name, f"CREATE UNLOGGED TABLE {name} AS {query}")

    def load_peers(self, workload: Workload) -> Peers:
        csv = self.options.scratch / "events.csv"
        self.server.export(workload, csv)
        return Peers(csv, workload.key, workload.gap)

    def time(self, workload: Workload, *queries: Query) -> list[float]:
        return race(*(self.server.timed(query, workload) for query in queries))

    def each_main_workload(self, measure: Callable[[Workload], None]) -> None:
        with self.bursts("edi", "time"):
            measure(EDI)
            measure(EDI_TEXT)
        with self.bursts("shuffled", "shuffled"):
            measure(SHUFFLED)
        with self.sagas():
            measure(SAGA)

    def peers_table(self, title: str) -> Table:
        spark = ["Spark"] if self.options.spark else []
        ours = ["session()", "session_window()"]
        speedups = [f"{name} is faster by" for name in ours]
        return Table(title, "Workload", "Scan", *ours, "DuckDB", "Polars", *spark, *speedups)

    def against_peers(self, table: Table, workload: Workload) -> None:
        answer = self.server.checksum(pg.TOTALS, workload)
        check(self.server.checksum(pg.SETS, workload)[:4], answer[:4])
        peers = self.load_peers(workload)
        rivals = [peers.duckdb_totals(), peers.polars_totals()]
        if self.options.spark:
            rivals.append(peers.spark_totals(self.options.scratch))
        scan, totals, sets, *theirs = race(
            *(self.server.timed(q, workload) for q in (pg.SCAN, pg.TOTALS, pg.SETS)),
            *(fastest(formulations, answer) for formulations in rivals),
        )
        speedups = ratio(min(theirs), totals), ratio(min(theirs), sets)
        table.add(workload.name, scan, totals, sets, *theirs, *speedups)
        self.headline[workload.name] = {
            "sessionwin": totals,
            "DuckDB": theirs[0],
            "Polars": theirs[1],
        }

    def peers(self) -> None:
        table = self.peers_table("Every session with its count and sum")
        self.headline = {}
        self.each_main_workload(lambda workload: self.against_peers(table, workload))
        table.print()
        if self.options.chart:
            title = f"Seconds to sessionize {self.rows:,} rows on two cores"
            write_chart(self.options.chart, title, self.headline)

    def shapes(self) -> None:
        table = self.peers_table("Other shapes of data")
        for name, order, skew, hot in [
            ("skewed keys", "time", 4, 0),
            ("one key has half the rows, shuffled", "shuffled", 1, 0.5),
            ("almost sorted", "almost", 1, 0),
            ("reversed", "reversed", 1, 0),
        ]:
            with self.bursts("shape", order, skew=skew, hot=hot):
                self.against_peers(table, Workload(name, "shape"))
        with self.bursts("edi", "time"):
            for name, columns, key in [
                ("uuid key", "md5(partner)::uuid AS id, ts, amount", "id"),
                ("two-column key", "key % 7 AS site, ts, amount, partner", "site, partner"),
                ("wide rows, 230 bytes", "repeat(partner, 12) AS note, *", "key"),
            ]:
                with self.derived("shape", f"SELECT {columns} FROM edi"):
                    self.against_peers(table, Workload(name, "shape", key))
        table.print()

    def custom(self) -> None:
        o = self.options
        table = self.peers_table("Your own shape")
        with self.bursts("custom", o.order, o.keys, o.skew, o.hot):
            self.against_peers(table, Workload(f"{o.keys} keys, {o.order}", "custom"))
        table.print()

    def features(self) -> None:
        table = Table("More than count and sum", "Query", "sessionwin", "Plain SQL", "DuckDB")

        def add(name: str, ours: Query, plain: Query, duckdb: list[Formulation]) -> None:
            rival = fastest(duckdb, self.server.checksum(ours, EDI))
            us, *them = race(self.server.timed(ours, EDI), self.server.timed(plain, EDI), rival)
            table.add(name, us, *(f"{t:.3g} ({ratio(t, us)})" for t in them))

        with self.bursts("edi", "time"):
            peers = self.load_peers(EDI)
            add(
                "sum(numeric), ordered array_agg",
                pg.COLLECTED,
                pg.PLAIN_COLLECTED,
                peers.duckdb_collected(),
            )
            # No session is that long, so the rivals get the same answer without a cap.
            add("max_length", pg.grouped("{gap}, '1 day'"), pg.PLAIN_TOTALS, peers.duckdb_totals())
            add(
                "session_number, session_range",
                pg.LABELLED,
                pg.PLAIN_LABELLED,
                peers.duckdb_labelled(),
            )
        table.print()

    def cases(self) -> None:
        table = Table("Special cases", "Case", "sessionwin", "Compared with", "Its time", "Ratio")

        def add(name: str, other: str, ours: float, theirs: float) -> None:
            table.add(name, ours, other, theirs, ratio(ours, theirs))

        tiers = "CASE WHEN key % 2 = 0 THEN {gap} ELSE '5 min' END"
        gaps = tiers.format(gap="interval '30 min'")
        with (
            self.bursts("edi", "time"),
            self.derived("gaps", f"SELECT key, ts, amount, {gaps} AS gap FROM edi"),
        ):
            for name, gap in [("in a column", "gap"), ("from CASE", tiers)]:
                times = self.time(replace(EDI, table="gaps"), pg.grouped(gap), pg.TOTALS)
                add(f"Per-row gaps {name}", "a fixed gap", *times)
        with self.bursts("edi", "time", keys=self.rows // 100):
            self.server.run("CREATE INDEX ON edi (key, ts)")
            one = replace(EDI, table="(SELECT * FROM edi WHERE key = 42) e")
            rivals = (self.server.timed(q, one) for q in (pg.TOTALS, pg.PLAIN_TOTALS))
            add("One key of about 100 rows, by index", "plain SQL", *race(*rivals, rounds=500))
        with self.sagas(), self.server.settings(*DEFAULT_SETTINGS):
            add("saga, default settings", "plain SQL", *self.time(SAGA, pg.TOTALS, pg.PLAIN_TOTALS))
        table.print()

    def aggregate(self) -> None:
        table = Table(
            "session_window() as a multiple of count(*), max(ts) GROUP BY key",
            *("Workload", "Stock query", "Default plan", "Under HashAggregate"),
            *("Keyed aggregate", "lag() and sum()"),
        )

        def measure(workload: Workload) -> None:
            stock, default, keyed, plain = self.time(
                workload, pg.STOCK, pg.SETS, pg.KEYED_SETS, pg.PLAIN_TOTALS
            )
            with self.server.settings(UNHASHED):
                (unhashed,) = self.time(workload, pg.SETS)
            table.add(
                workload.name, stock, *(ratio(t, stock) for t in (default, unhashed, keyed, plain))
            )

        self.each_main_workload(measure)
        # With so short a gap, each message is a session.
        for order in ("time", "reversed", "shuffled"):
            with (
                self.server.table(
                    "few", f"CALL generate_sagas('few', {self.rows // 10}, '{order}')"
                ),
                self.derived("one", "SELECT 0::bigint AS key, ts, amount, 'P' AS partner FROM few"),
            ):
                name = f"one key, {self.rows // 10:,} sessions, {order}"
                measure(Workload(name, "one", gap=timedelta(microseconds=1)))
        table.print()

    def windows(self) -> None:
        table = Table(
            "Window functions as a multiple of row_number(), on a fifth of the rows",
            *("Function", "Default plan", "On the server's sort", "Spilled"),
        )
        queries = [pg.windowed(call) for call in ["row_number()", *WINDOW_CALLS]]
        columns = []
        with (
            self.bursts("edi", "time"),
            self.derived("part", f"SELECT *, key % 4 AS site FROM edi LIMIT {self.rows // 5}"),
        ):
            for key, settings in [
                ("key", []),
                ("key", [UNHASHED]),
                ("site", [UNHASHED, "work_mem = '1MB'"]),
            ]:
                with self.server.settings(*settings):
                    base, *times = self.time(Workload("", "part", key), *queries)
                columns.append([ratio(t, base) for t in times])
        for call, *cells in zip(WINDOW_CALLS, *columns, strict=True):
            table.add(call.partition("(")[0], *cells)
        table.print()

    def scale(self) -> None:
        table = Table("Growth", "Rows", "Scan", "session()", "Per scan")
        rows = self.rows
        for self.rows in (rows // 1000, rows // 100, rows // 10, rows, rows * 10):
            with self.bursts("edi", "time"):
                scan, totals = self.time(EDI, pg.SCAN, pg.TOTALS)
            table.add(f"{self.rows:,}", scan, totals, ratio(totals, scan))
        self.rows = rows
        table.print()


def main() -> None:
    usual = ["peers", "features", "cases", "aggregate", "windows", "shapes"]
    parser = argparse.ArgumentParser(prog="make bench ARGS=")
    parser.add_argument(
        "parts",
        nargs="*",
        help=f"{', '.join(usual)} (the default); scale, custom",
    )
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--keys", type=int, default=10000, help="for custom")
    parser.add_argument("--skew", type=float, default=1, help="for custom; 1 is even")
    parser.add_argument("--hot", type=float, default=0, help="for custom: one key's share")
    parser.add_argument(
        "--order", default="time", choices=["time", "shuffled", "reversed", "almost"]
    )
    parser.add_argument("--spark", action="store_true", help="add Spark as a peer")
    parser.add_argument("--chart", type=Path, help="write an SVG chart of peers here")
    parser.add_argument("--scratch", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()

    bench = Bench(options)
    version = bench.server.run("SHOW server_version")[0].split()[0]
    print(f"Seconds for {options.rows:,} rows; PostgreSQL {version}, {VERSIONS}")
    for part in options.parts or usual:
        if part not in [*usual, "scale", "custom"]:
            parser.error(f"there is no part called {part}")
        print(f"Timing {part} ...", file=sys.stderr)
        getattr(bench, part)()


if __name__ == "__main__":
    main()
