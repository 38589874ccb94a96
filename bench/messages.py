"""The questions about the table of messages, as sessionwin asks them."""

from dataclasses import dataclass
from datetime import timedelta

from postgres import Query

GAP = timedelta(minutes=30)
MAX_EVENTS = 10
FUNNEL = ("ORDERS", "ORDRSP", "DESADV", "RECADV", "INVOIC")

COLUMNS = "id, partner, partner_id, message_type, ts, amount, latency, lines, currency, failed"
NULLABLE = ("message_type", "amount", "latency", "lines", "currency")


@dataclass(frozen=True)
class Question:
    """Something to compute for each session.

    The answer to compare has the key, the first and last time in microseconds, and then the
    outputs, or "shown" in their place.
    """

    title: str
    outputs: tuple[str, ...]
    key: str = "partner"
    source: str = "{table}"
    arguments: str = "{gap}"
    shown: str | None = None
    whole_gap: bool = True  # does each range end a gap after its last time?

    def query(self) -> Query:
        names = ", ".join(f"v{i}" for i in range(len(self.outputs)))
        outputs = ", ".join(f"{output} AS v{i}" for i, output in enumerate(self.outputs))
        bounds = f"{microseconds('lower(s)')}, {microseconds('upper(s) - {gap}')}"
        return Query(
            f"""SELECT {self.key}, session(ts, {self.arguments}) AS s, {outputs}
                FROM {self.source} GROUP BY {self.key}, s""",
            f"{self.key}, s, {names}",
            f"{self.key}, {bounds}, {self.shown or names}",
        )


class RowQuestion(Question):
    """Something to compute for each row."""

    def query(self) -> Query:
        return Query(
            f"""SELECT id, {self.outputs[0]} OVER (PARTITION BY {self.key} ORDER BY ts) AS v
                FROM {self.source}""",
            "id, v",
            "id, v",
        )


def microseconds(time: str) -> str:
    return f"(extract(epoch FROM {time}) * 1000000)::bigint"


def in_brief(*outputs: str) -> Question:
    return Question(", ".join(f"`{output}`" for output in outputs), outputs)


COUNT = ("count(*)",)

# The peers' recipes have the same names.
QUESTIONS = {
    "readme": Question(
        "invoices only: `count(*)`, `sum(amount)`",
        ("count(*)", "sum(amount)"),
        source="{table} WHERE message_type = 'INVOIC'",
    ),
    "count": in_brief("count(*)"),
    "count_by_id": Question("`count(*)`, by `partner_id`", COUNT, key="partner_id"),
    "sum_integer": in_brief("sum(lines)"),
    "sum_numeric": in_brief("sum(amount)"),
    "count_filter": Question(
        "`count(*) FILTER`", ("count(*) FILTER (WHERE message_type = 'INVOIC')",)
    ),
    "sum_filter": Question(
        "`sum(amount) FILTER`, twice",
        tuple(f"sum(amount) FILTER (WHERE currency = '{c}')" for c in ("EUR", "USD")),
    ),
    "avg_max": in_brief("avg(latency)", "max(latency)"),
    "distinct": in_brief("count(DISTINCT message_type)"),
    "array": in_brief("array_agg(id ORDER BY ts)"),
    "string": in_brief("string_agg(message_type, '>' ORDER BY ts)"),
    "first_last": Question(
        "first and last `message_type`, by `array_agg`",
        tuple(f"(array_agg(message_type ORDER BY ts {way}))[1]" for way in ("ASC", "DESC")),
    ),
    "median": Question(
        "the median `latency`", ("percentile_cont(0.5) WITHIN GROUP (ORDER BY latency)",)
    ),
    "number": RowQuestion("`session_number()` for each row", ("session_number(ts, {gap})",)),
}


def with_rule(argument: str) -> Question:
    return Question(f"`{argument}`", COUNT, arguments=f"{{gap}}, {argument}", whole_gap=False)


STEPS = ", ".join(f"message_type = '{step}'" for step in FUNNEL)
RULES = {
    "max_events": with_rule(f"max_events => {MAX_EVENTS}"),
    "starts_when": with_rule("starts_when => failed"),
    "ends_when": with_rule("ends_when => failed"),
    "split_on": with_rule("split_on => currency"),
    "split_seldom": with_rule("split_on => failed"),
    "entry_exit": Question(
        "`session_first`, `session_last`",
        ("session_first(message_type, ts)", "session_last(message_type, ts)"),
    ),
    "funnel": Question(
        "`session_funnel` of five steps",
        (f"session_funnel(ts, ARRAY[{STEPS}])",),
        shown=", ".join(microseconds(f"v0[{i + 1}]") for i in range(len(FUNNEL))),
    ),
}
