"""Times sessionwin beside plain SQL and its peers; tools/bench.sh starts it."""

import argparse
import sys
from collections.abc import Callable, Collection
from pathlib import Path

from messages import QUESTIONS, RULES
from messages_parts import VARIANTS, MessagesParts
from messages_peers import VERSIONS
from narrow_parts import NarrowParts
from postgres import Server
from recent_parts import RecentParts
from timing import once

PARTS = {
    "real": "14 queries on a ten-column table of messages, against DuckDB and Polars",
    "extras": "messages with a join, a gap from CASE, and an aggregate that the server computes",
    "defaults": "the 14 queries under the server's default settings",
    "growth": "the 14 queries on ten times the messages",
    "narrow": "count and sum on narrow tables, against DuckDB and Polars",
    "shapes": "the same with other keys and orders",
    "cases": "per-row gaps, max_length, one key by index, and plain SQL",
    "aggregate": "session_window() against a stock aggregate",
    "windows": "the window functions against row_number()",
    "recent": "one day's sessions and the latest few, through an index and through partitions",
    "rules": "max_events and its kin, first and last values, and funnels (only if named)",
    "custom": "a narrow table of your own shape (only if named)",
}
USUAL = [part for part in PARTS if part not in ("rules", "custom")]


def some_of(names: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        for name in text.split(","):
            if name not in names:
                raise argparse.ArgumentTypeError(f"{name} is not one of {', '.join(names)}")
        return text.split(",")

    return parse


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="make bench ARGS=",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="parts:\n" + "\n".join(f"  {part:10} {what}" for part, what in PARTS.items()),
    )
    add = parser.add_argument
    queries = [*QUESTIONS, *RULES]
    add("parts", nargs="*", type=some_of(PARTS), help="see below")
    add("--rows", type=int, help="by default 5 million messages, and 10 million narrow rows")
    add("--variants", type=some_of(VARIANTS), default=[*VARIANTS], help=", ".join(VARIANTS))
    add("--queries", type=some_of(queries), help=", ".join(queries))
    add("--chart", type=Path, help="for real: write an SVG chart of the first variant here")
    add("--spark", action="store_true", help="for narrow tables: add Spark as a peer")
    add("--clickhouse", action="store_true", help="for rules: add ClickHouse's windowFunnel")
    add("--huge-pages", action="store_true", help="for us and Polars; needs vm.nr_hugepages=1100")
    add("--keys", type=int, default=10000, help="for custom")
    add("--skew", type=float, default=1, help="for custom; 1 is even")
    add("--hot", type=float, default=0, help="for custom: one key's share")
    add("--order", default="time", choices=["time", "shuffled", "reversed", "almost"])
    add("--scratch", type=Path, help=argparse.SUPPRESS)
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    server = Server()
    messages = MessagesParts(server, options)
    owners = [messages, NarrowParts(server, options), RecentParts(server, options)]
    version = server.run("SHOW server_version")[0].split()[0]
    print(f"Times are seconds; PostgreSQL {version}, {VERSIONS}")
    with messages.tables:
        for part in [part for parts in options.parts for part in parts] or USUAL:
            print(f"Timing {part} ...", file=sys.stderr)
            taken, _ = once(next(getattr(o, part) for o in owners if hasattr(o, part)))
            print(f"... that took {taken:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
