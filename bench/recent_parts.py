"""The part of the benchmark that asks for recent sessions of a long history."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from postgres import Server
from timing import Table, Work, check, race, ratio

SESSIONS = """SELECT partner, session(ts, '30 min') AS batch, count(*), sum(amount)
              FROM {table} {events} GROUP BY partner, batch"""
CUT = "WHERE ts >= {day} AND ts < {day} + '1 day'"
ONE_DAY = "WHERE batch && tstzrange({day}, {day} + '1 day')"
LATEST = "WHERE partner = '{}' ORDER BY batch DESC LIMIT 1"
QUERIES = {
    "one day": ONE_DAY,
    "latest 20": "ORDER BY batch DESC, partner LIMIT 20",
    "a busy partner's latest": LATEST.format("partner-1"),
    "a rare partner's latest": LATEST.format("partner-4000"),
    "an unknown partner's latest": LATEST.format("nobody"),
    "seven days, by a join": """JOIN generate_series({day} - interval '6 days', {day}, '1 day') d
                                ON batch && tstzrange(d, d + '1 day')""",
    "20 messages' sessions, by a join": """JOIN (SELECT partner, ts FROM by_time_tenth ORDER BY ts LIMIT 20) m
                                USING (partner) WHERE batch @> ts""",
    "all time, from a sub-select": "WHERE upper(batch) > (SELECT timestamptz '2026-01-01Z')",
}
HEARTBEAT = """INSERT INTO {table} (partner, ts, amount)
               SELECT 'heartbeat', generate_series(min(ts), max(ts), '20 min'), 0 FROM {table}"""
LAYOUTS = {
    "by_time": "an index on the time",
    "by_month": "monthly partitions, an index on (partner, time)",
}
MONTH = timedelta(days=30.5)


class RecentParts:
    def __init__(self, server: Server, options: argparse.Namespace) -> None:
        self.server = server
        self.rows: int = options.rows or 5_000_000
        self.day = ""

    @contextmanager
    def partitions(self, name: str, source: str, start: datetime) -> Iterator[None]:
        first, last = self.server.run(f"SELECT min(ts), max(ts) FROM {source}")
        script = [f"CREATE TABLE {name} (LIKE {source}) PARTITION BY RANGE (ts)"]
        script += [
            f"""CREATE UNLOGGED TABLE {name}_{i} PARTITION OF {name}
                FOR VALUES FROM ('{start + i * MONTH}') TO ('{start + (i + 1) * MONTH}')"""
            for i in range((first - start) // MONTH, (last - start) // MONTH + 1)
        ]
        script += [f"INSERT INTO {name} TABLE {source}", f"CREATE INDEX ON {name} (partner, ts)"]
        with self.server.table(name, ";".join(script)):
            yield

    @contextmanager
    def histories(self) -> Iterator[None]:
        """The short history is the last tenth of the long one, so both have the same recent rows."""
        generate = f"CALL generate_messages('by_time', {self.rows}); CREATE INDEX ON by_time (ts)"
        with self.server.table("by_time", generate):
            start, last = self.server.run("SELECT min(ts), max(ts) FROM by_time")
            self.day = f"timestamptz '{last - (last - start) / 30}'"
            tenth = f"""CREATE UNLOGGED TABLE by_time_tenth AS
                        SELECT * FROM by_time WHERE ts > '{last - (last - start) / 10}' ORDER BY ts;
                        CREATE INDEX ON by_time_tenth (ts)"""
            with (
                self.server.table("by_time_tenth", tenth),
                self.partitions("by_month", "by_time", start),
                self.partitions("by_month_tenth", "by_time_tenth", start),
            ):
                yield

    def ask(self, table: str, rest: str = "", events: str = "") -> Work:
        sessions = SESSIONS.format(table=table, events=events)
        sql = f"""SELECT count(partner), sum(count), sum(sum), max(upper(batch))
                  FROM (SELECT * FROM ({sessions}) s {rest}) q""".format(day=self.day)
        return lambda: self.server.run(sql)

    def compare(self, table: str, rest: str) -> list[float]:
        """The times as planned, in full, and with a tenth of the history."""
        work = self.ask(table, rest)
        in_full = self.server.under(("sessionwin.read_recent = never",), work)
        check((hash(work()),), (hash(in_full()),))
        return list(race(work, in_full, self.ask(f"{table}_tenth", rest)))

    def measure(self, table: str, title: str) -> None:
        results = Table(title, "Query", "Time", "In full", "To the cut", "To a tenth the history")
        (cut,) = race(self.ask(table, events=CUT))
        results.add("one day, cut out with `WHERE`", cut, "", "", "")

        def add(name: str, rest: str) -> None:
            ours, full, tenth = self.compare(table, rest)
            results.add(name, ours, full, ratio(ours, cut), ratio(ours, tenth))

        for name, rest in QUERIES.items():
            add(name, rest)
        for target in table, f"{table}_tenth":
            self.server.run(HEARTBEAT.format(table=target))
            self.server.run(f"VACUUM ANALYZE {target}")
        add("one day, with a key that is never silent", ONE_DAY)
        results.print()

    def recent(self) -> None:
        with self.histories():
            for table, layout in LAYOUTS.items():
                self.measure(table, f"Recent sessions of {self.rows:,} messages, with {layout}")
