-- Reading only the rows that a period's sessions, or the first or last few, need.
CREATE SCHEMA recent;
SET search_path = recent, public;
SET max_parallel_workers_per_gather = 0;

-- The rows of a query, how many differ when all events are read, and how it was read.
CREATE FUNCTION try(query text, mode text DEFAULT 'always',
                    OUT rows bigint, OUT differences bigint, OUT reads text)
LANGUAGE plpgsql AS $$
DECLARE
    line text;
BEGIN
    PERFORM set_config('sessionwin.read_recent', 'never', true);
    EXECUTE 'CREATE TEMP TABLE in_full AS ' || query;
    PERFORM set_config('sessionwin.read_recent', mode, true);
    SELECT * INTO rows, differences FROM compare(query, 'TABLE in_full');
    FOR line IN EXECUTE 'EXPLAIN ' || query LOOP
        reads := concat_ws('; ', reads, substring(line FROM 'Reads(?: All Rows)?: (.*)'));
        reads := nullif(reads, '');
    END LOOP;
    DROP TABLE in_full;
END $$;

-- What EXPLAIN ANALYZE says of SessionRecent, and how many rows its subplans returned.
CREATE FUNCTION work(query text, OUT returned int, OUT read_from text, OUT read_to text,
                     OUT rounds int, OUT fetched int)
LANGUAGE plpgsql AS $$
DECLARE
    node jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO node;
    node := jsonb_path_query_first(node, 'strict $.** ? (exists (@.Reads))');
    SELECT (node->>'Actual Rows')::numeric, node->>'Read From', node->>'Read To', node->'Rounds',
           round(sum((p->>'Actual Rows')::numeric * (p->>'Actual Loops')::numeric), -2)
    INTO returned, read_from, read_to, rounds, fetched FROM jsonb_array_elements(node->'Plans') p;
END $$;

-- Whether the planner chose SessionRecent, and if so whether that gave up.
CREATE FUNCTION outcome(query text) RETURNS text LANGUAGE sql RETURN CASE
    WHEN NOT plan_has(query, 'SessionRecent') THEN 'planned in full'
    WHEN plan_has(query, 'Full Reads: 0', 'ANALYZE') THEN 'recent' ELSE 'gave up' END;

-- The library is loaded while this statement is planned. The gap is 10.
CREATE TABLE edge (k text, t bigint);
INSERT INTO edge
SELECT k, unnest(times::bigint[]) FROM (VALUES
    ('a gap before', '{80, 90}'), ('just into', '{72, 82, 91}'), ('just out', '{199, 208, 218}'),
    ('at the end', '{200}'), ('inside', '{150, 150, NULL}'), (NULL, '{60, 69, 78, 87, 96, NULL}'),
    ('twice', '{50, 59, 75, 84, 93, 195, 204, 213, 223}')) v (k, times)
UNION ALL SELECT 'throughout', generate_series(-9000, 9000, 9)
UNION ALL SELECT 'k' || i % 500, 1000 + i * 3 FROM generate_series(1, 20000) i;
CREATE INDEX ON edge (t);
CREATE INDEX ON edge (k, t);
ANALYZE edge;
CREATE VIEW spans AS SELECT k, session(t, 10) AS s, count(*) FROM edge GROUP BY k, s;
SELECT plan_has($$SELECT * FROM spans WHERE s && '[100,200)'$$, 'SessionRecent');
SELECT * FROM spans WHERE s && '[100,200)' ORDER BY k, s;

-- The key that is never silent costs its own 2,001 rows, and not the 20,000 of the others.
SELECT * FROM work($$SELECT * FROM spans WHERE s && '[100,200)'$$);
SELECT * FROM work($$SELECT * FROM spans ORDER BY s DESC NULLS LAST LIMIT 3$$);
SELECT * FROM spans ORDER BY s DESC, k LIMIT 4;
SELECT * FROM spans ORDER BY upper(s), k LIMIT 2;

-- Cost decides.
SELECT condition, t.* FROM unnest(ARRAY[
    $$s && '[20000,20100)'$$, $$s && '[0,60000)'$$, $$s && '(,)'$$, $$lower(s) > 60000$$
]) condition, try('SELECT * FROM spans WHERE ' || condition, 'auto') t;

SELECT rest, t.* FROM unnest(ARRAY[
    $$WHERE s @> 100::bigint$$, $$WHERE '[96,99)' <@ s$$, $$WHERE s <@ '[50,210)'$$,
    $$WHERE s && 'empty'$$, $$WHERE s @> 'empty'::int8range$$, $$WHERE s && '(,60]'$$,
    $$WHERE upper(s) = 100$$, $$WHERE 91 >= lower(s)$$, $$WHERE lower(s) <@ int8range(75, 92)$$,
    $$WHERE lower(s) < 0 AND upper(s) > 5000$$, $$WHERE upper(s) BETWEEN 101 AND 218$$,
    $$WHERE lower(s) > (SELECT max(t) - 9 FROM edge)$$, $$WHERE lower(s) > (SELECT NULL::int)$$,
    $$WHERE lower(s) >= 9223372036854775807$$, $$WHERE upper(s) <= -9223372036854775808$$,
    $$WHERE lower(s) % 1000 = 0$$, $$WHERE lower(s) < 80 OR count > 4$$,
    $$WHERE lower(s) < 80 + 0 * random()$$,
    $$ORDER BY s, k LIMIT 5 OFFSET 2$$, $$ORDER BY upper(s) DESC, k LIMIT 30$$,
    $$ORDER BY s LIMIT (SELECT NULL::int)$$, $$ORDER BY s LIMIT 0$$,
    $$WHERE k = 'twice' ORDER BY s DESC LIMIT 2$$, $$WHERE k = 'nobody' ORDER BY s LIMIT 2$$,
    $$WHERE count > 2 ORDER BY s DESC LIMIT 2$$,
    $$JOIN (VALUES ('twice'), ('inside')) v (k) USING (k) ORDER BY s DESC LIMIT 2$$,
    $$ORDER BY count DESC LIMIT 1$$
]) rest, try('SELECT * FROM spans ' || rest) t;

-- Each subquery takes only its own conditions, and none that would change its other rows.
SELECT t.* FROM unnest(ARRAY[
    $$SELECT a.s, b.s AS other FROM spans a JOIN spans b USING (k) WHERE b.s @> 93::bigint$$,
    $$SELECT a.s, b.s AS other FROM spans a JOIN spans b USING (k)
      WHERE a.s @> 200::bigint AND b.s @> 93::bigint$$,
    $$SELECT * FROM spans WHERE s @> 93::bigint AND k IN (SELECT k FROM spans WHERE count = 2)$$,
    $$SELECT a.s FROM (TABLE spans UNION ALL TABLE spans) a, spans b WHERE b.s @> 0::bigint$$,
    $$SELECT * FROM (SELECT session(t, 10) s, rank() OVER (ORDER BY session(t, 10))
                     FROM edge GROUP BY k, s) x WHERE s @> 200::bigint$$,
    $$SELECT * FROM (SELECT DISTINCT ON (k) k, session(t, 10) s FROM edge GROUP BY k, s
                     ORDER BY k, s) x WHERE s @> 200::bigint$$,
    $$SELECT * FROM generate_series(0, 300, 50) d, LATERAL (
        SELECT session(t, 10) FROM edge GROUP BY k, 1 HAVING session(t, 10) @> d::bigint) x$$,
    $$SELECT * FROM generate_series(0, 300, 50) d, spans WHERE s @> d::bigint$$,
    $$SELECT * FROM generate_series(0, 300, 50) d, LATERAL (
        SELECT * FROM spans WHERE s @> d::bigint OFFSET 0) x$$,
    $$SELECT * FROM (VALUES ('twice'), ('k7'), ('nobody')) v (name), LATERAL (
        SELECT * FROM spans WHERE k = name ORDER BY s DESC LIMIT 1) x$$
]) query, try(query) t;

-- A limit may be outside a view that has the order.
SELECT rest, t.* FROM unnest(ARRAY[
    'LIMIT 3 OFFSET 1', 'ORDER BY s, k LIMIT 3', 'ORDER BY count DESC, s, k LIMIT 3', 'WHERE count > 2 LIMIT 3']) rest,
    try('SELECT * FROM (SELECT k, session(t, 10) s, count(*) FROM edge GROUP BY k, s ORDER BY s DESC, k) x ' || rest) t;

-- Columns may be equal, as a view's unused ones become, unless each has a value of its own.
SELECT outputs, t.* FROM unnest(ARRAY['k, s', 'a, b, s, again', 'x = y']) outputs,
    try(format($$SELECT %s FROM (SELECT k, session(t, 10) s, session(t, 10) again, count(*) a, count(*) b %s
                                 FROM edge GROUP BY k, s) x WHERE s && '[100,200)'$$,
               outputs, CASE WHEN outputs = 'x = y' THEN ', random() x, random() y' END)) t;

-- A join gives a period to the side that a nested loop could look up.
SELECT source, t.* FROM unnest(ARRAY[
    $$marks, LATERAL (SELECT * FROM spans WHERE s && int8range(d, d + 20)) x$$,
    $$marks LEFT JOIN spans ON lower(s) BETWEEN d AND d + 20$$,
    $$marks JOIN spans ON upper(s) = d$$,
    $$marks WHERE NOT EXISTS (SELECT FROM spans WHERE s @> d AND count < 3)$$,
    $$marks, generate_series(0, 9, 9) more, spans WHERE s @> d + more$$,
    $$marks JOIN (SELECT t, session_range(t, 10) OVER (PARTITION BY k ORDER BY t) s FROM edge) x ON s @> d$$,
    $$marks FULL JOIN spans ON upper(s) = d$$,
    $$marks JOIN (SELECT session(t, 10) s FROM edge GROUP BY k, s ORDER BY k) x ON s @> d$$,
    $$marks JOIN spans ON s @> d + count$$
]) source, try('WITH marks (d) AS (VALUES (60::bigint), (101), (NULL), (101), (2000)) SELECT * FROM ' || source) t;

-- Gaps, rules, times and sources.
CREATE TABLE gaps (k bigint PRIMARY KEY, pause interval, minutes smallint);
INSERT INTO gaps VALUES (0, '3 min', 2), (1, '5 hours', 90), (2, NULL, 7);
SELECT call, source, t.* FROM (VALUES
    ($$ts, coalesce(pause, '20 min')$$, 'events LEFT JOIN gaps USING (k)'),
    ($$ts, CASE WHEN g > 4 THEN interval '1 hour' ELSE '5 min' END$$, 'events'),
    ($$ts, least(gap, '1 hour')$$, 'events'),
    ($$ts, least(gap, (SELECT NULL::interval))$$, 'events'),
    ($$ts, '1 hour', '2 hours', 7, g = 1, g = 2, amount > 0$$, 'events'),
    ($$ts, '1 hour'$$, 'events WHERE k IN (SELECT k FROM gaps)'),
    ($$ts, coalesce(pause * 1.5, '20 min')$$, 'events LEFT JOIN gaps USING (k)'),
    ($$ts, minutes * interval '2 min'$$, 'events JOIN gaps USING (k)'),
    ($$ts, make_interval(mins => coalesce(minutes, 5))$$, 'events LEFT JOIN gaps USING (k)'),
    ($$ts, least(g + 1, 3) * interval '1 hour'$$, 'events'),
    ($$ts, make_interval(hours => 1, mins => minutes)$$, 'events JOIN gaps USING (k)'),
    ($$ts, gap$$, 'events'),
    ($$ts + gap, '1 hour'$$, 'events'),
    ($$ts, '1 hour'$$, 'events WHERE random() < 2'),
    ($$ts, '1 hour'$$, 'events WHERE k NOT IN (SELECT k FROM gaps)'),
    ($$ts, '1 hour'$$, '(TABLE events OFFSET 0) e')) v (call, source),
    try(format($$SELECT * FROM (SELECT k, session(%s) s, count(*) FROM %s GROUP BY k, s) x
                 WHERE s && tstzrange(at_minute(600), at_minute(900))$$, call, source)) t;

-- A comparison that converts the session's bound, and not the value, gives no period.
SET timezone = 'America/New_York';
SELECT time, value, t.* FROM (VALUES
    ('ts', $$date '2026-03-13'$$), ('local', $$date '2026-03-13'$$),
    ('local', $$timestamptz '2026-03-13'$$), ('day', $$date '2045-01-01'$$),
    ('ts', $$date '300000-01-01'$$), ('local', $$date '300000-01-01'$$),
    ('ts', $$timestamp '294276-12-31 23:00'$$)) v (time, value),
    try(format($$SELECT k, session(%s, '2 days') s FROM events GROUP BY k, s
                 HAVING upper(session(%1$s, '2 days')) >= %s$$, time, value)) t;
RESET timezone;

-- A time that is converted from a column is found by that column's index.
CREATE TABLE clocks AS
SELECT i / 3 % 50 AS k, 1772409600000 + i * 700::bigint AS ms, (1772409600 + i * 0.7) AS exact,
       1772409600 + i * 0.7::float8 AS rough, timestamp '2026-03-02' + i * interval '0.7 s' AS local
FROM generate_series(1, 20000) i;
CREATE INDEX ON clocks (ms);
CREATE INDEX ON clocks (exact);
CREATE INDEX ON clocks (rough);
CREATE INDEX ON clocks (local);
ANALYZE clocks;
SELECT time, outcome(query), t.rows, t.differences FROM unnest(ARRAY[
    'to_timestamp(ms / 1000)', 'to_timestamp(ms / 1000.0)', 'to_timestamp(exact)', 'to_timestamp(rough::bigint)',
    $$local AT TIME ZONE 'UTC'$$, $$local::timestamp(0) AT TIME ZONE 'UTC'$$, $$local AT TIME ZONE 'Asia/Tokyo'$$]) time,
    unnest(ARRAY[$$WHERE s && '[2026-03-02 01:00Z,2026-03-02 01:01Z]'$$, 'ORDER BY s DESC, k LIMIT 2']) wanted,
    format($$SELECT * FROM (SELECT k, session(%s, '1.2 s') s, count(*) FROM clocks GROUP BY k, s) x %s$$, time, wanted) query,
    try(query, 'auto') t;
SELECT * FROM try($$SELECT * FROM (SELECT ms, session_range(to_timestamp(ms / 1000), '2 s') OVER (PARTITION BY k ORDER BY ms) s
                                   FROM clocks) x WHERE s @> timestamptz '2026-03-02 01:00Z'$$, 'auto');

-- The session of each row.
SELECT call, t.* FROM unnest(ARRAY[
    'session_range(t, 10)', 'session_size(t, 10) OVER w AS n, session_range(t, 200)',
    'session_number(t, 10)', 'lag(t) OVER w, session_range(t, 10)']) call,
    try(format($$SELECT * FROM (SELECT k, t, %s OVER w FROM edge
                                WINDOW w AS (PARTITION BY k ORDER BY t)) x
                 WHERE t >= 90 AND t < 200$$, call)) t;

-- A BRIN index serves as well, and so does a WITH query.
CREATE TABLE blocks AS SELECT i % 7 AS k, i * 2::bigint AS t FROM generate_series(1, 50000) i;
CREATE INDEX blocks_brin ON blocks USING brin (t) WITH (pages_per_range = 2);
ANALYZE blocks;
SELECT plan_has(query, 'blocks_brin') AS brin, t.* FROM (VALUES (
    $$WITH q AS (SELECT k, session(t, 10) s FROM blocks GROUP BY k, s)
      SELECT * FROM q WHERE s && '[5000,5100)'$$)) v (query), try(query, 'auto') t;

-- Partitions that the period does not reach are not read, also in a generic plan.
CREATE TABLE parted (LIKE edge) PARTITION BY RANGE (t);
CREATE TABLE parted_0 PARTITION OF parted FOR VALUES FROM (MINVALUE) TO (150);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES FROM (150) TO (10000);
CREATE TABLE parted_2 PARTITION OF parted FOR VALUES FROM (10000) TO (MAXVALUE);
INSERT INTO parted SELECT * FROM edge WHERE t IS NOT NULL AND k IS DISTINCT FROM 'throughout';
CREATE INDEX ON parted (k, t);
ANALYZE parted;
SET plan_cache_mode = force_generic_plan;
SET sessionwin.read_recent = always;
PREPARE of_period (int8range, bigint) AS
SELECT k, session(t, $2) s, count(*) FROM parted GROUP BY k, s HAVING session(t, $2) && $1 ORDER BY k, s;
EXECUTE of_period ('[100,200)', 10);
EXECUTE of_period ('[100,101)', 30);
EXECUTE of_period (NULL, 10);
SELECT plan_has($$EXECUTE of_period ('[100,200)', 10)$$, 'on parted_2.*actual', 'ANALYZE') AS far,
       plan_has($$EXECUTE of_period ('[100,200)', 10)$$, 'on parted_1.*actual', 'ANALYZE') AS near;
SELECT error_of($$EXECUTE of_period ('[100,200)', -1)$$);

-- Reading everything is chosen for keys that are never silent.
RESET ALL;
SET search_path = recent, public;
CREATE TABLE beats AS SELECT k, i::bigint AS t FROM generate_series(1, 4000) i, generate_series(1, 10) k;
CREATE TABLE sparse AS SELECT (i / 3) % 500 AS k, i::bigint AS t FROM generate_series(1, 40000) i;
CREATE TABLE gaps_by_key AS SELECT k, 5::bigint AS gap FROM generate_series(0, 499) k;
ALTER TABLE gaps_by_key ADD PRIMARY KEY (k);
CREATE INDEX ON beats (t);
CREATE INDEX ON sparse (t);
ANALYZE beats, sparse, gaps_by_key;
SELECT source, wanted,
       plan_has(format('SELECT * FROM (SELECT k, session(t, 5) s FROM %s GROUP BY k, s) b %s', source, wanted), 'SessionRecent')
FROM unnest('{beats, sparse}'::text[]) source,
     unnest(ARRAY['ORDER BY s DESC LIMIT 2', 'WHERE s @> 900::bigint', 'WHERE lower(s) >= (SELECT 0::bigint)']) wanted;

SELECT source, plan_has(format('SELECT k, session(t, gap) s FROM %s JOIN gaps_by_key USING (k) GROUP BY k, s ORDER BY s DESC LIMIT 2', source),
                        'SessionRecent')
FROM unnest('{beats, sparse}'::text[]) source;

-- The node gives up on what the planner could not see: a wide period, one key that is never
-- silent, or one that has no rows nearby.
INSERT INTO sparse SELECT -1, generate_series(20000, 40000, 4);
ANALYZE sparse;
CREATE VIEW bursts AS SELECT k, session(t, 5) s, count(*) FROM sparse GROUP BY k, s;
SELECT rest, outcome(query), t.rows, t.differences FROM unnest(ARRAY[
    'WHERE lower(s) >= (SELECT 0)', 'WHERE upper(s) <= (SELECT 90)', 'WHERE s @> 900::bigint',
    'WHERE s @> 30000::bigint', 'WHERE s @> 30000::bigint AND 1 / (count - 5000) IS NOT NULL',
    'WHERE k = -1 ORDER BY s LIMIT 1', 'WHERE k < 0 ORDER BY s DESC LIMIT 1',
    'JOIN generate_series(100, 900, 100) d ON s @> d::bigint',
    'JOIN unnest(ARRAY[100, 30000, 200]) d ON s @> d::bigint',
    'b, LATERAL (SELECT count(*) n FROM bursts WHERE s @> lower(b.s) * 10000) x WHERE lower(b.s) < 9'
]) rest, concat('SELECT * FROM bursts ', rest) query, try(query, 'auto') t;

-- EXPLAIN names the index that the search lacked. One on the key alone will do.
CREATE FUNCTION lacked(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    RETURN jsonb_path_query_first(plan, 'strict $.**."Missing Index"', silent => true) #>> '{}';
END $$;
CREATE TABLE "One Beat" AS SELECT k AS "Key", t FROM sparse WHERE k >= 0 UNION ALL SELECT -1, generate_series(1, 40000, 50) ORDER BY t;
CREATE INDEX ON "One Beat" (t);
ANALYZE "One Beat";
CREATE VIEW searches AS SELECT rest, outcome(query), lacked(query), t.rows, t.differences FROM unnest(ARRAY[
    'WHERE s @> 20000::bigint', 'WHERE lower(s) >= (SELECT 0)']) rest,
    concat('SELECT * FROM (SELECT "Key", session(t, 51) s, count(*) FROM "One Beat" GROUP BY 1, 2) b ', rest) query,
    try(query, 'auto') t;
TABLE searches;
CREATE INDEX ON "One Beat" ("Key");
TABLE searches;

-- That index also finds the key's rows without a time, which must not be counted twice.
INSERT INTO "One Beat" VALUES (-1, NULL), (-1, NULL), (-1, 40001);
SELECT plan_has(query, 'Key_idx.*actual.* rows=80', 'ANALYZE') AS by_key, t.rows, t.differences
FROM format('SELECT "Key", session(t, 51) s, count(*) FROM "One Beat" GROUP BY 1, 2 ORDER BY s DESC LIMIT 1') query,
     try(query, 'auto') t;

-- A join's equality on the key confines the reads to it, so the key that is never silent does no
-- harm. After giving up, the join's equalities hash the sessions, in memory or in a file.
CREATE FUNCTION asked(keys int[], times bigint[]) RETURNS TABLE (key bigint, at bigint) STABLE ROWS 2
LANGUAGE plpgsql AS $$ BEGIN RETURN QUERY SELECT k::bigint, t FROM unnest(keys, times) u (k, t); END $$;
CREATE VIEW joins AS SELECT source, outcome(query), t.rows, t.differences FROM unnest(ARRAY[
    $$asked('{0, 1}', '{30000, 30003}') JOIN bursts ON k = key AND s @> at$$,
    $$asked('{0, -1, 1, NULL, 7, 8}', '{30000, 30000, 30003, 5, 21, 21}') LEFT JOIN bursts ON k = key AND s @> at$$,
    $$asked('{-1, 1, 2}', '{30000, 3, 3}') WHERE NOT EXISTS (SELECT FROM bursts WHERE k = key AND s @> at)$$,
    $$asked('{3, 3, 2}', '{30000, 3, 1}') JOIN bursts ON count = key AND lower(s) = at$$,
    $$generate_series(4, 5) gap, LATERAL (SELECT count(*) FROM asked('{-1, 1}', '{30000, 3}')
      JOIN (SELECT k, session(t, gap + 0) s FROM sparse GROUP BY k, s) b ON k = key AND upper(s) >= at) x$$,
    $$asked('{-1, 1}', '{30000, 3}') JOIN (SELECT k, k::oid AS relabeled, session(t, 5) s FROM sparse GROUP BY k, s) b
      ON relabeled = key::int::oid AND s @> at$$
]) source, concat('SELECT * FROM ', source) query, try(query, 'auto') t;
SELECT outcome, rows, differences FROM joins;
BEGIN;
SET LOCAL work_mem = '64kB';
SELECT outcome, rows, differences FROM joins;
COMMIT;

-- So one generic plan serves short periods and wide ones.
SET plan_cache_mode = force_generic_plan;
PREPARE until (bigint) AS SELECT count(*) FROM bursts WHERE upper(s) <= $1;
SELECT outcome('EXECUTE until (90)') AS short, outcome('EXECUTE until (30000)') AS wide;
RESET plan_cache_mode;

-- One time far from the others does not make a wide period look short.
INSERT INTO sparse VALUES (1, 1000000000);
ALTER TABLE sparse ALTER t SET STATISTICS 200;
ANALYZE sparse;
SELECT outcome('SELECT * FROM bursts WHERE upper(s) <= (SELECT 19000)');
DELETE FROM sparse WHERE t > 40000;

-- Of many partitions, the subplans have only those nearby. Only the full read has the others.
CREATE FUNCTION scans_of(query text, name text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN count(*) FROM jsonb_path_query(plan, 'strict $.**."Relation Name"', silent => true) n WHERE n #>> '{}' = name;
END $$;
CREATE TABLE daily (LIKE sparse) PARTITION BY RANGE (t);
SELECT format('CREATE TABLE daily_%s PARTITION OF daily FOR VALUES FROM (%s) TO (%s)', i, i * 380, i * 380 + 380)
       AS statement INTO TEMP partitions FROM generate_series(0, 105) i;
DO $$ BEGIN EXECUTE (SELECT string_agg(statement, ';') FROM partitions); END $$;
INSERT INTO daily TABLE sparse;
ANALYZE daily;
SELECT rest, outcome(query), scans_of(query, 'daily_50') AS far, t.rows, t.differences
FROM unnest(ARRAY['WHERE s @> 900::bigint', 'WHERE s @> 30000::bigint', 'ORDER BY s LIMIT 2', 'ORDER BY s DESC LIMIT 2']) rest,
     concat('SELECT * FROM (SELECT k, session(t, 5) s, count(*) FROM daily GROUP BY k, s) b ', rest) query, try(query, 'auto') t;

-- Without an index, a limit starts where the statistics end, however old they are.
DELETE FROM daily WHERE k = -1 OR t > 38000;
ANALYZE daily;
INSERT INTO daily SELECT * FROM sparse WHERE k >= 0 AND t > 38000;
SELECT * FROM work('SELECT k, session(t, 5) s FROM daily GROUP BY k, s ORDER BY s DESC LIMIT 1');
SELECT k, session(t, 5) s FROM daily GROUP BY k, s ORDER BY s DESC LIMIT 2;

-- Everything is read if the keys of two gaps would not fit in memory.
SET work_mem = '64kB';
SELECT gap, plan_has(format('SELECT * FROM (SELECT session(t, %s) s FROM sparse GROUP BY t + 0, s) b WHERE s @> 900::bigint', gap), 'SessionRecent')
FROM unnest('{5, 2000}'::int[]) gap;

-- If the planner cannot see that, the node gives up, whatever the setting.
SET sessionwin.read_recent = always;
SELECT rest, outcome(query), t.rows, t.differences FROM (VALUES
    (5, 'WHERE s @> 9000::bigint'), (4000, 'WHERE s @> 9000::bigint'),
    (5, 'ORDER BY s DESC LIMIT 5'), (5, 'ORDER BY s DESC LIMIT 4000')) v (gap, rest),
    format('SELECT * FROM (SELECT session(t, (SELECT %s)) s FROM sparse GROUP BY t + 0, s) b %s', gap, rest) query,
    try(query) t;
RESET work_mem;

-- A LATERAL subquery that the server flattens, and a branch of the gap that no row takes.
SELECT e.k, session(t, x.gap) s FROM sparse e, LATERAL (SELECT gap FROM gaps_by_key g WHERE g.k = e.k) x
GROUP BY 1, 2 ORDER BY s DESC LIMIT 2;
SELECT k, session(t, CASE WHEN k = 999 THEN (SELECT gap FROM gaps_by_key) ELSE 5 END) s FROM sparse
GROUP BY 1, 2 ORDER BY s DESC LIMIT 2;

-- A sub-select may be a branch if it is run anyway: as the first, or for parallel workers.
CREATE VIEW fallbacks AS SELECT branches, t.* FROM unnest(ARRAY['(SELECT 7), gap', 'gap, (SELECT 7)']) branches,
    try(format($$SELECT k, session(t, coalesce(%s)) s, count(*) FROM sparse LEFT JOIN gaps_by_key USING (k)
                 GROUP BY k, s ORDER BY s DESC, k LIMIT 3$$, branches)) t;
TABLE fallbacks;
BEGIN;
SET LOCAL max_parallel_workers_per_gather = 2;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
TABLE fallbacks;

-- After giving up, workers test the period, and send only its rows.
SELECT outcome(query), plan_has(query, 'Gather .*actual.* rows=[0-9]{1,3}\M', 'ANALYZE') AS few_sent, t.rows, t.differences
FROM unnest(ARRAY[
    'SELECT * FROM bursts WHERE s @> 30000::bigint',
    'SELECT * FROM (SELECT t, session_range(t, 5) OVER (PARTITION BY k ORDER BY t) FROM sparse) x WHERE t = (SELECT 30000)'
]) query, try(query, 'auto') t;

-- For a wide period they do not, and none is started if it would have to send every row.
SET LOCAL parallel_tuple_cost = 0.02;
SELECT outcome(query), plan_has(query, 'Filter: .*(session|sparse)', 'ANALYZE') AS tested_twice,
       plan_has(query, 'Workers Planned: 0', 'ANALYZE') AS serial, t.rows, t.differences
FROM unnest(ARRAY[
    'SELECT * FROM bursts WHERE upper(s) > (SELECT 900)',
    'SELECT * FROM bursts WHERE upper(s) > (SELECT 900) AND count > 1',
    'SELECT * FROM (SELECT t, session_range(t, 5) OVER (PARTITION BY k ORDER BY t) FROM sparse) x WHERE t > (SELECT 900)'
]) query, try(query, 'auto') t;

-- An outer aggregate cannot run in those workers. So the plan cache keeps to custom plans for
-- it, but a generic plan that is asked for still reads only a short period.
SET LOCAL plan_cache_mode = auto;
PREPARE total (bigint, bigint) AS SELECT count(*) FROM bursts WHERE s && int8range($1, $2);
SELECT outcome('EXECUTE total (0, 40000)'), count(*) FROM generate_series(1, 8) GROUP BY 1;
SET LOCAL plan_cache_mode = force_generic_plan;
SELECT outcome('EXECUTE total (0, 90)') AS short, outcome('EXECUTE total (0, 40000)') AS wide;
COMMIT;

-- A stable function may be a branch. If it fails, only a row that takes it fails the query.
CREATE VIEW by_setting AS SELECT key, format($$
    SELECT k, session(t, CASE WHEN k = %s THEN current_setting('recent.gap')::int ELSE 5 END) s, count(*)
    FROM sparse GROUP BY k, s ORDER BY s, k LIMIT 9$$, key) AS query FROM unnest('{1, 999}'::int[]) key;
SET recent.gap = 1600;
SELECT key, outcome(query), t.rows, t.differences FROM by_setting, try(query) t;
SET recent.gap = 'none';
SELECT key, outcome(query), t.rows, t.differences FROM by_setting, try(query) t WHERE key = 999;
SELECT error_of(query) FROM by_setting WHERE key = 1;

-- Rows that a policy hides bridge no silence, and privileges are checked as ever.
CREATE ROLE regress_recent;
GRANT USAGE ON SCHEMA recent TO regress_recent;
GRANT SELECT ON edge TO regress_recent;
ALTER TABLE edge ENABLE ROW LEVEL SECURITY;
CREATE POLICY some_rows ON edge USING (t NOT IN (0, 84, 297) AND k IN ('twice', 'throughout'));
SET ROLE regress_recent;
SELECT k, session(t, 10) s, count(*) FROM edge
GROUP BY k, s HAVING session(t, 10) && '[100,200)' ORDER BY k, s;
SELECT k, session(t, 10) s FROM edge GROUP BY k, s ORDER BY s DESC LIMIT 1;
SELECT error_of($$EXECUTE of_period ('[100,200)', 10)$$);
RESET ROLE;

SET client_min_messages = warning;
DROP SCHEMA recent CASCADE;
DROP ROLE regress_recent;
