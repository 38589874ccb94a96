-- Seeded random queries, under random settings, against the reference.
CREATE FUNCTION pg_temp.one_of(seed int, salt int, VARIADIC choices text[]) RETURNS text LANGUAGE sql
RETURN choices[1 + pick(seed, salt, cardinality(choices))];

-- Rows in time order, which the cache of runs folds; a copy with an index; wide rows.
CREATE TABLE in_order AS SELECT * FROM events WHERE id <= 6000 ORDER BY n;
CREATE TABLE indexed AS SELECT * FROM events WHERE id <= 6000;
CREATE INDEX ON indexed (k, ts);
CREATE INDEX ON indexed (name, n);
CREATE TABLE no_nulls AS SELECT * FROM events WHERE id <= 6000 AND events IS NOT NULL;
ANALYZE in_order, indexed, no_nulls;

CREATE FUNCTION pg_temp.try(seed int, OUT query text, OUT strategy text, OUT rows bigint, OUT differences bigint)
LANGUAGE plpgsql AS $$
DECLARE
    source text := pg_temp.one_of(seed, 1, 'in_order', 'indexed', 'no_nulls', '(SELECT * FROM indexed WHERE k < 30) e');
    keys text := pg_temp.one_of(seed, 2, 'k', 'k', 'name', 'k % 3, name', 'k::int % 2', 'md5(name)::uuid', 'round(k % 9, id % 3)',
                                'k IS NULL', 'id', '(k - 100) * 40000000', $k$CASE WHEN k = 9 THEN repeat(name, 400) ELSE name END$k$);
    ts text := pg_temp.one_of(seed, 3, 'ts', 'ts', 'n', 'local', 'day');
    gap text := pg_temp.one_of(seed, 4, '1', '25', '700', 'g', '9 * g')
                || CASE ts WHEN 'n' THEN '' WHEN 'day' THEN $g$ * interval '1 day'$g$ ELSE $g$ * interval '1 min'$g$ END;
    aggregates text := 'count(*) AS size';
    outputs text := CASE WHEN keys LIKE 'k %, %' THEN 'k % 3 AS a, name' ELSE keys || ' AS a' END;
    filter text := pg_temp.one_of(seed, 5, '', '', ' HAVING count(*) > 1');
    bounds text := format('CASE WHEN session_start IS NOT NULL THEN %s(session_start, session_end) END',
                          CASE ts WHEN 'n' THEN 'int8range' WHEN 'ts' THEN 'tstzrange' ELSE 'tsrange' END);
BEGIN
    FOR i IN 1..pick(seed, 6, 4) LOOP
        aggregates := format('%s, %s%s AS a%s', aggregates, CASE WHEN pick(seed, 7, 2) = 0
            THEN pg_temp.one_of(seed, 10 + i, 'sum(amount)', 'sum(id)', 'avg(amount)', 'min(amount)', 'max(ts)', 'min(day)',
                                'count(name)', 'count(*)', 'bool_and(amount > -250)', 'bool_or(g > 7)', 'max(amount::smallint)')
            ELSE pg_temp.one_of(seed, 10 + i, 'sum(amount / 8.0)', 'count(DISTINCT g)', 'max(name)', 'array_agg(g ORDER BY g)',
                                format('array_agg(id ORDER BY %s, id)', ts), format('array_agg(amount ORDER BY %s, name DESC, id DESC)', ts),
                                format('array_agg(%1$s ORDER BY %1$s)', ts), 'mode() WITHIN GROUP (ORDER BY g)', 'session_window(n, 3)')
            END, pg_temp.one_of(seed, 20 + i, '', '', ' FILTER (WHERE id % 3 > 0)'), i);
    END LOOP;
    query := format('SELECT %s, session(%s, %s) AS s, %s FROM %s GROUP BY %s, s%s', outputs, ts, gap, aggregates, source, keys, filter);
    EXECUTE format('CREATE TEMP TABLE answer AS SELECT %s, %s AS s, %s FROM %s GROUP BY %s, s%s', outputs, bounds, aggregates,
                   reference(source, keys, ts || CASE WHEN ts = 'day' THEN '::timestamp' ELSE '' END, gap), keys, filter);

    PERFORM set_config('work_mem', pg_temp.one_of(seed, 30, '64kB', '256kB', '16MB'), true),
            set_config('sessionwin.enable_hashed', pg_temp.one_of(seed, 31, 'on', 'on', 'on', 'off'), true),
            set_config('enable_seqscan', pg_temp.one_of(seed, 32, 'on', 'on', 'off'), true),
            set_config('parallel_leader_participation', pg_temp.one_of(seed, 33, 'on', 'on', 'off'), true);
    CALL force_parallel(pick(seed, 34, 2) = 0);
    strategy := CASE WHEN plan_has(query, 'SessionHashAggregate') THEN 'hash aggregate'
                     WHEN plan_has(query, 'SessionSort') THEN 'hashed sort' ELSE 'ordered' END
                || CASE WHEN plan_has(query, 'Parallel') THEN ', parallel' ELSE '' END;
    SELECT * INTO rows, differences FROM compare(query, 'TABLE answer');
    DROP TABLE answer;
    RESET ALL;
END $$;

CREATE TEMP TABLE results AS SELECT seed, t.* FROM generate_series(1, 150) seed, pg_temp.try(seed) t;
SELECT seed, query FROM results WHERE differences > 0;
SELECT count(*), sum(rows) FROM results;
SELECT strategy FROM results GROUP BY strategy HAVING count(*) >= 5 ORDER BY strategy COLLATE "C";

-- max_length and session_window() under each strategy
CREATE FUNCTION pg_temp.under(hashed boolean, parallel boolean, memory text, query text, expected text) RETURNS bigint
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('sessionwin.enable_hashed', hashed::text, true), set_config('work_mem', memory, true);
    CALL force_parallel(parallel);
    RETURN (compare(query, expected)).differences;
END $$;
CREATE TEMP TABLE capped_answer AS
SELECT k, CASE WHEN session_start IS NOT NULL THEN int8range(session_start, session_end) END, count(*), sum(amount)
FROM capped_events GROUP BY 1, 2;
SET sessionwin.enable_hashed = off;
\set windows 'SELECT name, session_window(n, g) FILTER (WHERE id % 3 > 0), count(*), max(ts) FROM events GROUP BY name'
CREATE TEMP TABLE windows_answer AS :windows;

SELECT sum(pg_temp.under(hashed, parallel, memory, query, expected)) AS differences
FROM unnest('{t, f}'::bool[]) hashed, unnest('{t, f}'::bool[]) parallel, unnest('{64kB, 16MB}'::text[]) memory,
     (VALUES ('SELECT k, session(n, 10 * g, 120), count(*), sum(amount) FROM events GROUP BY 1, 2', 'TABLE capped_answer'),
             ('SELECT k, session(n, 10 * g, coalesce(120 + 0 * k, 120)), count(*), sum(amount) FROM events GROUP BY 1, 2', 'TABLE capped_answer'),
             ('SELECT k, session(n, 10 * g, 120), count(*), sum(amount::numeric) FROM events GROUP BY 1, 2', 'TABLE capped_answer'),
             (:'windows', 'TABLE windows_answer')) v (query, expected);

DROP TABLE in_order, indexed, no_nulls;
