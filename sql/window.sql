-- The window functions
SET timezone = 'UTC';
SET datestyle = 'ISO';

SELECT k, t, session_number(t, 30) OVER w AS number, session_range(t, 30) OVER w AS range,
       session_row_number(t, 30) OVER w AS row, session_size(t, 30) OVER w AS size,
       session_first_value(v, t, 30) OVER w AS first, session_last_value(v, t, 30) OVER w AS last
FROM (VALUES ('a', 9, 'INVOIC'), ('a', 1, 'ORDERS'), ('a', 5, 'DESADV'), ('a', 39, NULL), ('a', NULL, 'x'),
             ('b', 20, 'y'), (NULL, 3, 'z')) e (k, t, v)
WINDOW w AS (PARTITION BY k ORDER BY t) ORDER BY k, t;

-- max_length; NULLS FIRST; the frame is ignored
SELECT t, session_range(t, 30, 60) OVER w AS capped, session_size(t, 30, max_length => NULL) OVER w AS uncapped
FROM unnest('{0, 20, 40, 60, 80, NULL}'::int[]) t WINDOW w AS (ORDER BY t NULLS FIRST ROWS CURRENT ROW);

SELECT session_range(d, '1 day') OVER (ORDER BY d) FROM unnest('{2026-03-01, 2026-03-02}'::date[]) d;
SELECT session_range(t, 9, 9223372036854775807) OVER (ORDER BY t)
FROM unnest('{-9223372036854775808, 9223372036854775798}'::bigint[]) t;

-- A window in any other order is refused before a row gets out.
SELECT session_number(ts, gap) OVER (ORDER BY ts DESC) FROM events LIMIT 1;
SELECT w, error_of(format('SELECT session_last_value(id, ts, gap) OVER (%s) FROM events WHERE false', w))
FROM unnest(ARRAY['', 'PARTITION BY k', 'ORDER BY id, ts', 'ORDER BY local', 'ORDER BY ts, id DESC']) w;

-- The backstop: an implicit cast that does not keep the order
CREATE TYPE pg_temp.step AS ENUM ('30', '20', 'none', '40');
CREATE FUNCTION pg_temp.ticks(pg_temp.step) RETURNS bigint LANGUAGE sql RETURN nullif($1::text, 'none')::bigint;
ALTER FUNCTION pg_temp.ticks SET search_path = '';
CREATE CAST (pg_temp.step AS bigint) WITH FUNCTION pg_temp.ticks AS IMPLICIT;
SELECT error_of(format('SELECT %s(s, 5) OVER (ORDER BY s) FROM unnest(%L::pg_temp.step[]) s', f, steps))
FROM unnest('{session_number, session_size}'::text[]) f, unnest(ARRAY['{30, 20}', '{20, none, 40}']) steps;

-- Against the reference
CREATE FUNCTION pg_temp.actual(ts text, arguments text) RETURNS text LANGUAGE sql RETURN format($$
    SELECT id, session_number(%1$s, %2$s) OVER w, lower(session_range(%1$s, %2$s) OVER w), upper(session_range(%1$s, %2$s) OVER w),
           session_row_number(%1$s, %2$s) OVER w, session_size(%1$s, %2$s) OVER w,
           session_first_value(amount::text, %1$s, %2$s) OVER w, session_last_value(amount::text, %1$s, %2$s) OVER w
    FROM events WINDOW w AS (PARTITION BY name ORDER BY %1$s, id DESC)$$, ts, arguments);
CREATE FUNCTION pg_temp.expected(labelled text) RETURNS text LANGUAGE sql RETURN format($$
    SELECT id, dense_rank() OVER (PARTITION BY name ORDER BY session_start), session_start, session_end,
           row_number() OVER s, count(*) OVER s, first_value(amount::text) OVER s, last_value(amount::text) OVER s
    FROM %s WHERE n IS NOT NULL
    WINDOW s AS (PARTITION BY name, session_start ORDER BY n, id DESC ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
    UNION ALL SELECT id, NULL, NULL, NULL, NULL, NULL, NULL, NULL FROM events WHERE n IS NULL$$, labelled);
CREATE TEMP VIEW checks AS
SELECT ts, arguments, c.*
FROM (VALUES ('ts', 'gap', reference('events', 'name', 'ts', 'gap')),
             ('local', $$'1 hour'$$, reference('events', 'name', 'local', $$interval '1 hour'$$)),
             ('day', $$'9 days'$$, reference('events', 'name', 'day::timestamp', $$interval '9 days'$$)),
             ('n', '10 * g, 120', 'capped_events')) v (ts, arguments, labelled),
     compare(pg_temp.actual(ts, arguments), pg_temp.expected(labelled)) c;

TABLE checks;
SET work_mem = '64kB';
TABLE checks;
CALL force_parallel(true);
TABLE checks;
RESET work_mem;
TABLE checks;
SET sessionwin.enable_hashed = off;
TABLE checks;
SET work_mem = '64kB';
TABLE checks;
RESET ALL;

SELECT * FROM compare(
    $$SELECT DISTINCT name, key, session_range(ts, gap) OVER w, session_last_value(ts, ts, gap) OVER w, session_size(ts, gap) OVER w
      FROM spark_events WINDOW w AS (PARTITION BY name, key ORDER BY ts)$$,
    'SELECT name, key, tstzrange(session_start, session_end), last_event, events FROM spark_sessions');
