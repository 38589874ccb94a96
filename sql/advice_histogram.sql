-- session_gap_histogram()
SET IntervalStyle = postgres;

-- A bin holds its lower edge but not its upper one, and ties have their own.
SELECT (unnest(session_gap_histogram(key, at_minute(minute)))).*
FROM (VALUES ('a', 0), ('a', 0), ('a', 1), ('a', 2), ('a', 3.5), ('a', 4.5), ('a', 34.5),
             ('b', 0.5), ('b', 2.5), ('c', 7), ('c', NULL)) e (key, minute);

-- Every count equals that of lag(), bins touch, and bars are ASCII.
CREATE TEMP VIEW pauses AS
SELECT ts - lag(ts) OVER w AS ts, local - lag(local) OVER w AS local,
       (day - lag(day) OVER w) * interval '1 day' AS day, n - lag(n) OVER w AS n
FROM events WHERE n IS NOT NULL WINDOW w AS (PARTITION BY name ORDER BY n);

SELECT format($$
    SELECT %1$L AS time, sum(pauses) = (SELECT count(%1$I) FROM pauses) AS complete,
           bool_and(pauses = expected) AS counted, bool_and(pause_to = next) AS touching,
           bool_and(bar ~ '^#{0,40}$' AND (bar = '') = (pauses = 0)) AS drawn
    FROM (SELECT *, lead(pause_from) OVER () AS next,
                 (SELECT count(*) FROM pauses WHERE %1$I >= pause_from AND %1$I < pause_to) AS expected
          FROM unnest((SELECT session_gap_histogram(name, %1$I) FROM events))) h$$, time)
       AS query
FROM unnest('{ts,local,day,n}'::text[]) time \gexec

-- No events, no pauses, and only ties.
SELECT events, (SELECT session_gap_histogram('a', 5::bigint) FROM generate_series(1, events))
FROM generate_series(0, 2) events;

-- The shortest and the longest pauses.
SELECT * FROM unnest((
    SELECT session_gap_histogram('a', n)
    FROM unnest('{-9223372036854775808,9223372036854775806,9223372036854775807}'::bigint[]) n))
WHERE pauses > 0;
SELECT * FROM unnest((
    SELECT session_gap_histogram('a', ts)
    FROM unnest('{4714-11-24 BC,4714-11-24 00:00:00.000001 BC,294276-12-31}'::timestamp[]) ts))
WHERE pauses > 0;
