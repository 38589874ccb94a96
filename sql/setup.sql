-- What the other tests share. Each of them runs after this one, and needs no other.
CREATE EXTENSION sessionwin;

SELECT format('ALTER DATABASE %I SET jit = off', current_database()) AS command \gset
:command;

-- A seeded random integer in [0, n) that is the same on every server.
CREATE FUNCTION pick(seed bigint, salt bigint, n bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (hashint8extended(seed, salt) & 9223372036854775807) % n;

-- Minutes after a fixed midnight.
CREATE FUNCTION at_minute(minutes float8) RETURNS timestamptz
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN to_timestamp(1772409600 + minutes * 60);

-- The number of rows in the first result, and of those that only one result has.
CREATE FUNCTION compare(a text, b text, OUT rows bigint, OUT differences bigint)
LANGUAGE plpgsql AS $$
BEGIN
    -- Stored first, because only a whole query gets a parallel plan.
    EXECUTE 'CREATE TEMP TABLE result_a AS ' || a;
    EXECUTE 'CREATE TEMP TABLE result_b AS ' || b;
    SELECT count(*) INTO rows FROM result_a;
    SELECT count(*) INTO differences
    FROM ((TABLE result_a EXCEPT ALL TABLE result_b)
          UNION ALL (TABLE result_b EXCEPT ALL TABLE result_a)) d;
    DROP TABLE result_a, result_b;
END $$;

-- The SQLSTATE and message with which a statement fails.
CREATE FUNCTION error_of(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statement;
    RETURN 'no error';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;

-- Does a line of the plan match the pattern?
CREATE FUNCTION plan_has(query text, pattern text, options text DEFAULT 'COSTS OFF')
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    line text;
BEGIN
    FOR line IN EXECUTE format('EXPLAIN (%s) %s', options, query) LOOP
        IF line ~ pattern THEN
            RETURN true;
        END IF;
    END LOOP;
    RETURN false;
END $$;

-- Makes parallel plans free, or not, for the rest of the connection.
CREATE PROCEDURE force_parallel(force boolean) LANGUAGE sql AS $$
    SELECT set_config('parallel_setup_cost', '0', false),
           set_config('parallel_tuple_cost', '0', false),
           set_config('min_parallel_table_scan_size', '0', false),
           set_config('max_parallel_workers_per_gather', (3 * force::int)::text, false)
$$;

-- The reference: plain SQL that adds to each row of "source" the bounds of its session,
-- as session_start and session_end. A row starts a session when no earlier row of its
-- key reaches past it.
CREATE FUNCTION reference(source text, keys text, ts text, gap text) RETURNS text
LANGUAGE sql IMMUTABLE RETURN format($$(
    SELECT *, min(%3$s) OVER s AS session_start, max(%3$s + %4$s) OVER s AS session_end
    FROM (SELECT *, max(starts) OVER (PARTITION BY %2$s, %3$s IS NULL ORDER BY %3$s) AS began
          FROM (SELECT *, CASE WHEN max(%3$s + %4$s) OVER earlier > %3$s THEN NULL
                               ELSE %3$s END AS starts
                FROM %1$s
                WINDOW earlier AS (PARTITION BY %2$s ORDER BY %3$s
                                   ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)) a) b
    WINDOW s AS (PARTITION BY %2$s, began)) reference$$, source, keys, ts, gap);

-- Random events: hot and rare keys, ties, touching claims, long gaps, and NULLs.
CREATE TABLE events AS
SELECT id, k, 'key ' || k || repeat('.', k::int % 40) AS name,
       n, at_minute(n) AS ts, at_minute(n) AT TIME ZONE 'UTC' AS local, date '1999-06-01' + n::int AS day,
       g, g * interval '1 min' AS gap,
       nullif(pick(id, 6, 1000), 7) - 300 AS amount
FROM generate_series(1, 12000) id,
     LATERAL (SELECT nullif(pick(id, 1, 1 + pick(id, 2, 4) * pick(id, 3, 100)), 5) AS k,
                     CASE WHEN pick(id, 7, 100) > 0 THEN pick(id, 4, 20000) - 3000 END AS n,
                     CASE WHEN pick(id, 8, 200) = 0 THEN 300 ELSE 1 + pick(id, 5, 8) END AS g) r;
ANALYZE events;

-- Their sessions with gap 10 * g and max_length 120, found by walking each key.
CREATE TABLE capped (id int, session_start bigint, session_end bigint);
DO $$
DECLARE
    e record;
    current_key bigint := -1;
    first bigint;
    reach bigint;
BEGIN
    FOR e IN SELECT * FROM events WHERE n IS NOT NULL ORDER BY k, n LOOP
        IF e.k IS DISTINCT FROM current_key OR e.n >= reach THEN
            SELECT e.k, e.n, e.n INTO current_key, first, reach;
        END IF;
        reach := least(greatest(reach, e.n + 10 * e.g), first + 120);
        INSERT INTO capped VALUES (e.id, first, reach);
    END LOOP;
END $$;
CREATE VIEW capped_events AS
SELECT e.*, session_start,
       max(session_end) OVER (PARTITION BY k, session_start) AS session_end
FROM events e LEFT JOIN capped USING (id);

CREATE TABLE spark_events (name text, key text, ts timestamptz, gap_us bigint, value bigint);
CREATE TABLE spark_sessions (
    name text, key text, session_start timestamptz, last_event timestamptz,
    session_end timestamptz, events bigint, value_sum numeric, value_min bigint, value_max bigint);
\copy spark_events FROM 'test/data/spark-events.csv' CSV HEADER
\copy spark_sessions FROM 'test/data/spark-sessions.csv' CSV HEADER

-- Spark joins claims that touch, as we do with a gap that is longer by a microsecond.
UPDATE spark_events SET gap_us = gap_us + 1 WHERE name = 'touching-1';
UPDATE spark_sessions SET session_end = session_end + '1 us' WHERE name = 'touching-1';
ALTER TABLE spark_events ADD gap interval GENERATED ALWAYS AS (gap_us * interval '1 us') STORED;
