"""Queries that want only a period's sessions, or the first or last few."""

from interfaces import aggregate_outputs, key_outputs, window_calls
from query import Column, clause, either, select
from sessions import Sessions

# A time in each column, from which the tables' ticks count.
ORIGINS = {
    "n": "0::bigint",
    "n4": "0::bigint",
    "ts": "timestamptz '2026-03-02Z'",
    "local": "timestamp '2000-01-01'",
    "day": "timestamp '2000-01-01'",
}
# Times that are converted from a column, by the column whose ticks they roughly have.
CONVERSIONS = {
    "n": ["(n / 3)", "(n4 * 2)", "(n4 / 2)::bigint", "(n * 0.7)::bigint", "(n / 1.5::float8)::bigint",
          "(f4 * 4::float8)::bigint", "price::bigint"],
    "ts": ["to_timestamp(epoch)", "to_timestamp(epoch / 1.000001)", "to_timestamp(epoch * 1000 / 1000.0)",
           "ts::timestamptz(0)"],
    "local": ["local::timestamp(0)", "((local AT TIME ZONE 'UTC') AT TIME ZONE 'GMT')"],
    "day": ["local::date", "day::timestamp::date"],
}  # fmt: skip


class NearSessions(Sessions):
    """Mostly such as SessionRecent can read: the time comes from a column, and the gap has a bound."""

    # The outer row that the period depends on, if it is to be a join's.
    outer = None

    def choose_time(self, needs_column):
        choose = self.scope.choose
        column = choose.one_of(*[c for c in self.type.columns if c in ORIGINS])
        self.origin = ORIGINS[column]
        if column in CONVERSIONS and choose.chance(0.35):
            return choose.one_of(*CONVERSIONS[column])
        return column

    def choose_gap(self):
        choose = self.scope.choose
        if choose.chance(0.1):
            return super().choose_gap()
        usual = self.length(30, 1, 5, 2, 700)
        forms = [usual] * 3
        forms += [f"least({self.in_units('g')}, {usual})"]
        forms += [f"CASE WHEN {self.scope.condition(1)} THEN {self.length(40)} ELSE {usual} END"]
        number = self.scope.number(8, 1, 90)
        forms += [self.in_units(f"CASE WHEN flag THEN {number} ELSE 3 END")]
        forms += [self.in_units(f"(least(g, {number}) * 2)")]
        stable = f"({number} + 0 * length(current_setting('port')))"
        failing = "current_setting('no.such_setting')::int"
        forms += [self.in_units(f"CASE WHEN flag THEN {stable} ELSE 3 END")]
        forms += [self.in_units(f"CASE WHEN id < -1 THEN {failing} ELSE {number} END")]
        if self.join:
            forms += [self.in_units(f"coalesce(width, {number})")] * 6
            forms += [self.in_units(f"coalesce(width, (SELECT {number}))")] * 2
        if self.join and self.type.unit:
            forms += [f"make_interval({self.type.unit}s => coalesce(width, 4))"] * 3
            forms += [f"(coalesce(width * interval '1 {self.type.unit}', {usual}) * 1.5)"] * 3
        return choose.one_of(*forms)

    def moment(self):
        choose = self.scope.choose
        ticks = choose.below(choose.one_of(60, 400, 3000)) - 20
        value = f"({self.origin} + {self.in_units(ticks)})"
        if choose.chance(0.03):
            value = f"NULL::{self.type.bound}"
        if self.outer and choose.chance(0.8):
            return f"({value} + {self.in_units(self.outer)})"
        if self.scope.correlated and choose.chance(0.5):
            return f"({value} + {self.in_units('again.m::int * 9')})"
        return self.scope.constant(value, self.type.bound)

    def period(self):
        choose = self.scope.choose
        ends = choose.one_of("[)", "[]", "()", "(]")
        start = self.moment()
        end = f"{start} + {self.in_units(choose.one_of(30, 0, 1, 200))}"
        start, end = choose.one_of(*[(start, end)] * 6, ("NULL", end), (start, "NULL"))
        return f"{self.type.range}({start}, {end}, '{ends}')"

    def about_point(self, point):
        choose = self.scope.choose
        form = choose.one_of("compare", "compare", "between", "between", "in range")
        if form == "compare":
            sides = choose.shuffled([point, self.moment()])
            return f" {choose.one_of('>=', '>', '<', '<=', '=')} ".join(sides)
        if form == "in range":
            return f"{point} <@ {self.period()}"
        start = self.moment()
        return f"{point} BETWEEN {start} AND {start} + {self.in_units(choose.one_of(40, 3))}"

    def about_session(self, session):
        choose = self.scope.choose
        form = choose.one_of("range", "range", "bound", "bound", "moment")
        if form == "bound":
            return self.about_point(f"{choose.one_of('lower', 'upper')}({session})")
        if form == "moment":
            return f"{session} @> {self.moment()}"
        sides = choose.shuffled([session, self.period()])
        return f" {choose.one_of('&&', '&&', '@>', '<@')} ".join(sides)


def first_or_last(scope, query, ordered):
    """With ties, the rows are the same whatever the plan."""
    choose = scope.choose
    direction = choose.one_of(" DESC", "", " DESC NULLS LAST", " NULLS FIRST")
    offset = choose.one_of("", "", " OFFSET 3")
    # Which of the rows that tie an OFFSET skips is not defined.
    rest = [column.name for column in query.columns if offset and not column.loose]
    count = scope.number(5, 1, 20, 300)
    limit = f"{clause('ORDER BY', [ordered + direction, *rest])}{offset}"
    limit += f" FETCH FIRST ({count}) ROWS WITH TIES"
    outputs = [(c.name, c) for c in query.columns if not (offset and c.loose)]
    if ordered.isidentifier() and choose.chance(0.4):
        return select(outputs, f"FROM ({query.sql}{limit}) x")
    return select(outputs, f"FROM (SELECT * FROM ({query.sql}) x{limit}) x")


def filtered(query, conditions):
    outputs = [(column.name, column) for column in query.columns]
    return select(outputs, f"FROM ({query.sql}) x{clause('WHERE', conditions, ' AND ')}")


def key_equalities(sessions, columns):
    """Join conditions on some keys, which are the first of these columns."""
    choose = sessions.scope.choose
    equalities = []
    for key, column in zip(sessions.keys, columns, strict=False):
        if key.example.isdigit():
            value = choose.one_of("o.width % 4", "(o.width % 3)::bigint")
        elif key.example == "'c1'":
            value = "'c' || o.width % 3"
        elif key.example in ("true", "false"):
            value = "(o.width > 5)"
        else:
            continue
        equalities.append(" = ".join(choose.shuffled([column.name, value])))
    return choose.some_of(equalities, 0.7)


def joined(sessions, query):
    """The period comes from the other side of a join, which the server may have flattened."""
    choose = sessions.scope.choose
    sessions.outer = choose.one_of("o.width", "o.width", "(o.width + p.step)")
    periods = [sessions.about_session("span") for _ in range(choose.one_of(1, 1, 2))]
    condition = " AND ".join(periods + key_equalities(sessions, query.columns))
    rows = choose.one_of(
        "(VALUES (3), (40), (NULL), (3), (900)) o (width)",
        "generate_series(0, 120, 40) o (width)",
        "(SELECT width FROM settings WHERE width < 9) o",
        "(VALUES (1), (7)) v (w) LEFT JOIN settings o ON width = w",
        "(VALUES (1), (7)) v (w) LEFT JOIN (SELECT tag, 7 AS width FROM settings) o ON tag = 'c' || w",
    )
    if "p.step" in sessions.outer:
        rows += " CROSS JOIN (VALUES (0), (25)) p (step)"
    outputs = [("o.width", Column("outer_width"))]
    if choose.chance(0.2):
        exists = (
            f"{choose.one_of('', 'NOT ')}EXISTS (SELECT FROM ({query.sql}) x WHERE {condition})"
        )
        return select(outputs, f"FROM {rows} WHERE {exists}")
    form = choose.one_of(
        "{rows} JOIN ({q}) x ON {c}",
        "{rows} LEFT JOIN ({q}) x ON {c}",
        "{rows} LEFT JOIN ({q}) x ON true WHERE {c}",
        "({q}) x LEFT JOIN ({rows} CROSS JOIN (SELECT) one) ON {c}",
        "{rows}, LATERAL (SELECT * FROM ({q}) x WHERE {c}) x",
        "{rows} LEFT JOIN LATERAL (SELECT * FROM ({q}) x WHERE {c}) x ON true",
    )
    outputs += [(f"x.{column.name}", column) for column in query.columns]
    return select(outputs, "FROM " + form.format(rows=rows, q=query.sql, c=condition))


def choose_mode(scope):
    """By default the planner may decline, and the node may give up."""
    mode = scope.choose.one_of("always", "always", "auto")
    scope.settings += [f"sessionwin.read_recent = {mode}"]
    if mode == "auto" and scope.choose.chance(0.8):
        scope.settings += ["random_page_cost = 0.1", "seq_page_cost = 50"]
        scope.true_size = True


def recent_sessions(scope, table):
    choose = scope.choose
    choose_mode(scope)
    sessions = NearSessions(scope, table)
    call = either(f"session({sessions.arguments()})", "ref_range")
    outputs = [*key_outputs(scope, sessions.keys), (call, Column("span"))]
    outputs += aggregate_outputs(scope, sessions.time)
    rest = f"FROM {either(sessions.rows, sessions.annotated())}"
    rest += clause("GROUP BY", [*sessions.key_sql(), call])

    form = choose.one_of("outside", "outside", "having", "limit", "limit", "join", "join")
    if form == "having":
        return select(outputs, f"{rest} HAVING {sessions.about_session(call)}")
    query = select(outputs, rest + choose.one_of(*[""] * 7, " HAVING count(*) > 1"))
    if form == "join" and not table.is_large():
        return joined(sessions, query)
    if form == "limit":
        ordered = choose.one_of("span", "span", "lower(span)", "upper(span)")
        return first_or_last(scope, query, ordered)
    return filtered(query, [sessions.about_session("span") for _ in range(choose.one_of(1, 1, 2))])


def recent_rows(scope, table):
    choose = scope.choose
    choose_mode(scope)
    sessions = NearSessions(scope, table)
    outputs = key_outputs(scope, sessions.keys)
    outputs += [("id", Column("id")), (sessions.time, Column("moment"))]
    span = either(f"session_range({sessions.arguments()}) OVER w", "ref_range")
    outputs += [(span, Column("span"))]
    if choose.chance(0.5):
        outputs += window_calls(scope, sessions, "w", "id")
    order = sessions.time
    if order.startswith("to_timestamp") and choose.chance(0.5):
        order = "epoch"
    window = f"{clause('PARTITION BY', sessions.key_sql())} ORDER BY {order}, id"
    rows = either(sessions.rows, sessions.annotated())
    query = select(outputs, f"FROM {rows} WINDOW w AS ({window})")

    form = choose.one_of("time", "time", "session", "limit", "join")
    if form == "join" and not table.is_large():
        return joined(sessions, query)
    if form == "limit":
        return first_or_last(scope, query, choose.one_of("moment", "span"))
    if form == "time":
        return filtered(query, [sessions.about_point(f"moment::{sessions.type.bound}")])
    return filtered(query, [sessions.about_session("span")])


# Repeats are weights.
RECENT = [recent_sessions] * 4 + [recent_rows]
