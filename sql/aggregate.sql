-- session_window() and session_merge()
SET timezone = 'UTC';
SET datestyle = 'ISO';

-- An event at session_end starts a new session, and NULL times are skipped.
SELECT s.* FROM sessions((SELECT session_window(at_minute(m), '30 min')
                          FROM unnest('{0, 4, NULL, 34, 63.99, 200}'::float8[]) m)) s;

-- An early long gap outlasts later short ones.
SELECT session_window(t, g) FROM (VALUES (10, 5), (0, 60), (30, 5)) v (t, g);

-- Every time type; a day is 24 hours even where the clocks change.
SET timezone = 'Europe/Paris';
SELECT session_window(timestamptz '2026-03-28 12:00', '1 day');
SELECT session_window(timestamp '2026-03-28 12:00', '1 day -1 hour');
SELECT session_window(date '2026-03-28', '36 hours');
SELECT session_window(-9223372036854775808, 9223372036854775807);
SET timezone = 'UTC';

-- No events give NULL, and the gap of a row without a time is not checked.
SELECT session_window(1, 1) IS NULL AS no_rows WHERE false;
SELECT session_window(NULL::bigint, -1) IS NULL AS plain,
       session_window('a', NULL::bigint, NULL) IS NULL AS keyed,
       session_merge(NULL::int8sessions) IS NULL AS merged;

-- Keys do not mix. They come in byte order, with NULL last.
SELECT * FROM sessions((SELECT session_window(k, t, 30)
    FROM (VALUES ('a', 0), ('B', 20), (NULL, 1), ('a', 40), ('', 7), ('é', 1), ('ab', 2), (NULL, 2)) v (k, t)));
SELECT pg_typeof(session_window('a', now(), '1 s')), pg_typeof(session_window('a', current_date, '1 s'));

-- Two gaps in one query
SELECT num_sessions(session_window(t, 10)), num_sessions(session_window(t, 30))
FROM unnest('{0, 20}'::int[]) t;

-- FILTER, DISTINCT, ROLLUP and OVER
CREATE TEMP TABLE few (k text, t bigint);
INSERT INTO few VALUES ('a', 0), ('a', 0), ('a', 50), ('b', 25), ('b', 100);
SELECT k, num_sessions(session_window(t, 30)) AS sessions,
       num_events(session_window(t, 30) FILTER (WHERE t > 0)) AS filtered,
       num_events(session_window(DISTINCT t, 30)) AS distinct
FROM few GROUP BY ROLLUP (k) ORDER BY k;
SELECT t, num_sessions(session_window(t, 30) OVER (ORDER BY k, t ROWS UNBOUNDED PRECEDING)) AS so_far,
       num_sessions(session_window(t, 30) OVER (ORDER BY k, t ROWS 1 PRECEDING)) AS last_two,
       cardinality(session_window(k, t, 30) OVER (ORDER BY k, t)) AS keys
FROM few;

-- A rollup in two steps is the same in every order and bracketing.
WITH parts AS (SELECT k, session_window(t, 30) AS s
               FROM (VALUES (1, 0), (1, 50), (2, 25), (3, 100)) v (k, t) GROUP BY k)
SELECT count(*), v.s
FROM parts a, parts b, parts c,
     LATERAL (VALUES ((a.s + b.s) + c.s), (a.s + (b.s + c.s)),
                     ((SELECT session_merge(x) FROM unnest(ARRAY[a.s, b.s, c.s]) x))) v (s)
WHERE a.k <> b.k AND b.k <> c.k AND a.k <> c.k GROUP BY v.s;

-- A rollup does not cut at midnight.
SELECT session_merge(s)
FROM (SELECT session_window(ts, '30 min') AS s
      FROM (VALUES (at_minute(-10)), (at_minute(10))) v (ts) GROUP BY ts::date) daily;

-- A time in the far future does not disturb the others.
SELECT s.* FROM sessions((SELECT session_window(ts, '30 min')
    FROM (VALUES (at_minute(0)), ('2099-01-01'), (at_minute(10))) v (ts))) s;

-- A gap chosen by CASE must be typed as an interval.
SELECT session_window(now(), CASE WHEN true THEN interval '30 min' ELSE '5 min' END) IS NOT NULL AS works;
SELECT error_of($$SELECT session_window(now(), CASE WHEN true THEN '30 min' ELSE '5 min' END)$$);

-- Spark's answers
SELECT * FROM compare(
    $$SELECT name, key, s.* FROM (SELECT name, key, session_window(ts, gap) AS w
                                  FROM spark_events GROUP BY name, key) g, sessions(w) s$$,
    'SELECT name, key, session_start, last_event, session_end, events FROM spark_sessions');
SELECT * FROM compare(
    $$SELECT name, s.* FROM (SELECT name, session_window(key, ts, gap) AS w
                             FROM spark_events GROUP BY name) g, sessions(w) s$$,
    'SELECT name, key, session_start, last_event, session_end, events FROM spark_sessions');
