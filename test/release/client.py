import json
from datetime import datetime, timedelta, timezone

import psycopg
from psycopg.types.range import Range

START = datetime(2026, 3, 2, 9, tzinfo=timezone.utc)
GAP = timedelta(minutes=30)
LAST = START + timedelta(minutes=10)

with psycopg.connect() as connection:
    for binary in (False, True):
        cursor = connection.cursor(binary=binary)
        cursor.execute("SELECT session(ts, %s), count(*) FROM events GROUP BY 1", [GAP])
        assert cursor.fetchall() == [(Range(START, LAST + GAP), 2)]
        cursor.execute(
            "SELECT * FROM sessions((SELECT session_window(k, ts, %s) FROM events))",
            [GAP],
        )
        assert cursor.fetchall() == [("a", START, LAST, LAST + GAP, 2)]

    text, parsed = connection.execute(
        "SELECT w, w::jsonb FROM (SELECT session_window(ts, %s) AS w FROM events) s",
        [GAP],
    ).fetchone()
    assert json.loads(text) == parsed
    assert datetime.fromisoformat(parsed[0]["last_event"]) == LAST
    back = connection.execute("SELECT num_events(%s::tstzsessions)", [text])
    assert back.fetchone() == (2,)
