-- Query shapes that depend on how our paths and the server's planner fit together.
CREATE SCHEMA planner;
SET search_path = planner, public;
\pset null NULL

-- 20 keys have 100 events each, at 0, 10, 20 ... with a silence after every tenth.
CREATE TABLE beats AS
SELECT i AS id, i % 20 AS k, (i / 20 * 10 + i / 200 * 1000)::bigint AS n, i % 7 AS v, 'Key' || i % 20 AS name
FROM generate_series(0, 1999) i;
CREATE TABLE config AS SELECT 40::bigint AS gap, 3::bigint AS skew;
ANALYZE beats, config;

-- A subquery offers its parallel paths to the query above, which may prefer others.
CALL force_parallel(true);
CREATE VIEW bursts AS SELECT k, session(n, 40) AS s, count(*), sum(v), max(v) FROM beats GROUP BY k, s;
CREATE FUNCTION rows_at_cost(query text, cost float8) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    found bigint;
BEGIN
    PERFORM set_config('cpu_operator_cost', cost::text, true);
    EXECUTE 'CREATE TEMP TABLE found AS ' || query;
    GET DIAGNOSTICS found = ROW_COUNT;
    DROP TABLE found;
    RETURN found;
END $$;
SELECT plan_has('SELECT * FROM bursts OFFSET 1', 'Parallel Custom Scan');
SELECT DISTINCT rows_at_cost('SELECT * FROM bursts LIMIT 10', 0.1 ^ (i / 4.0)) FROM generate_series(4, 24) i;
SELECT DISTINCT rows_at_cost('SELECT DISTINCT v FROM beats GROUP BY v, session(n, 40) HAVING count(*) > 5 ORDER BY v',
                             0.1 ^ (i / 4.0))
FROM generate_series(4, 24) i;

-- A window's run condition goes to the workers only if they can evaluate it.
CREATE VIEW ranked AS
SELECT session_number(n, 40) OVER w AS s, row_number() OVER w AS place FROM beats WINDOW w AS (PARTITION BY k ORDER BY n);
CREATE TEMP TABLE top AS SELECT 2 AS places;
CREATE FUNCTION places() RETURNS int STABLE PARALLEL RESTRICTED LANGUAGE plpgsql
    AS 'BEGIN RETURN (SELECT places FROM top); END';
SET parallel_leader_participation = off;
SELECT plan_has('SELECT count(s) FROM ranked WHERE place <= 3', 'Parallel Custom Scan');
SELECT count(s) FROM ranked WHERE place <= 3;
SELECT count(s) FROM ranked WHERE place <= (SELECT 3);
SELECT count(s) FROM ranked WHERE place <= places();
SELECT m, (SELECT count(s) FROM ranked WHERE place <= m::bigint) FROM (VALUES (1.0), (2.0)) v (m);
RESET parallel_leader_participation;
CALL force_parallel(false);

-- A key that WHERE fixes may be computed again above the grouping.
SELECT lower(name) AS p, session(n, 5000) AS s, count(*), row_number() OVER ()
FROM beats WHERE lower(name) = 'key3' GROUP BY p, s;
SELECT lower(name) AS p, session(n, 5000) AS s, generate_series(1, 2)
FROM beats WHERE lower(name) = 'key3' GROUP BY p, s;
SELECT lower(name) AS p, num_events(session_window(n, 5000)), row_number() OVER ()
FROM beats WHERE lower(name) = 'key3' GROUP BY p;

-- A gap may hold the time or a key, when those read no column.
SELECT array_agg(i ORDER BY i) FROM generate_series(1, 3) i GROUP BY session(now(), now() - '2020-01-01');
SELECT count(*) FROM beats GROUP BY now(), session(at_minute(n), now() - '2020-01-01', now() - '2019-01-01');
SET plan_cache_mode = force_generic_plan;
PREPARE same(bigint) AS SELECT $1 AS k, session($1, $1, $1 + 1), count(*) FROM beats GROUP BY 1, 2;
EXECUTE same(7);
RESET plan_cache_mode;
SELECT k, session(t, 5) FROM (VALUES (1::bigint, 1::bigint)) v (k, t) GROUP BY 1, 2;
SELECT session_number(t, 5) OVER (ORDER BY t) FROM (VALUES (1)) v (t);

-- Each copy of a sub-select gets a plan of its own, and is still the same argument.
SELECT max(s) FROM (SELECT session_number(t, 40) OVER (PARTITION BY k ORDER BY t) AS s
                    FROM (SELECT k, n - (SELECT skew FROM config) AS t FROM beats) e) w;
SELECT k, lower(session(n, (SELECT gap * 100 FROM config))) FROM beats
GROUP BY k, session(n, (SELECT gap * 100 FROM config))
HAVING upper(session(n, (SELECT gap * 100 FROM config))) > 0 ORDER BY k LIMIT 2;
CREATE TABLE partners (k int PRIMARY KEY, label text, since bigint);
INSERT INTO partners VALUES (1, 'one', 777);
SELECT label, upper(session(n, (SELECT gap * 100 FROM config))) FROM partners JOIN beats USING (k)
GROUP BY partners.k, session(n, (SELECT gap * 100 FROM config));
SELECT error_of($$SELECT session(since, (SELECT 5::bigint)) FROM partners JOIN beats USING (k)
                  GROUP BY partners.k, since, session(n, 5000)$$);
SELECT error_of('SELECT session(1, (SELECT 5)) FROM beats GROUP BY session(1, (SELECT 6))');

SELECT session(n, (SELECT 30)), generate_series(1, 2), rank() OVER (ORDER BY count(*)) FROM (VALUES (5::bigint)) v (n)
GROUP BY lower(session(n, (SELECT 30))), session(n, (SELECT 30));

-- ROLLUP can make a constant NULL.
\set rolled 'SELECT ''x'' AS c, session_number(n, 40) OVER (PARTITION BY k ORDER BY n) AS s FROM beats GROUP BY k, n, ROLLUP (c)'
SELECT plan_has(:'rolled', 'SessionSort|SessionWindow');
SELECT c, count(s) FROM (:rolled) r GROUP BY c ORDER BY c;

-- Each volatile expression is evaluated once for each row, however it is spelt.
CREATE SEQUENCE counter;
CREATE FUNCTION calls(query text, OUT rows bigint, OUT calls bigint) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM setval('counter', 1, false);
    rows := rows_at_cost(replace(query, '#', 'nextval(''counter'')'), 0.0025);
    calls := currval('counter');
END $$;
SELECT hashed, query, c.*
FROM unnest('{on, off}'::text[]) hashed,
     unnest(ARRAY['SELECT * FROM (SELECT # % 2 AS a, # % 2 AS b FROM beats GROUP BY a, b, session(n, 5000) OFFSET 0) s WHERE a - b <> 0 * random()',
                  'SELECT * FROM (SELECT # % 2 AS a, # % 2 AS b, session_window(n, 9) FROM beats GROUP BY a, b OFFSET 0) s WHERE a - b <> 0 * random()',
                  'SELECT max(#) FROM beats GROUP BY session(#, #)',
                  'SELECT session_window(n, v + 1) FILTER (WHERE (SELECT # % 2 = 0 WHERE id = id)) FROM beats GROUP BY k']) query,
     calls(query || repeat(' ', length(set_config('sessionwin.enable_hashed', hashed, true)))) c;

-- The cheaper condition of HAVING comes first.
SELECT count(*) FROM (SELECT FROM beats WHERE id < 30 GROUP BY k, session(n, 40)
                      HAVING 100 / (count(*) - 1) > 0 AND count(*) > 1) s;

-- A cursor over sessions() can go back.
BEGIN;
DECLARE back CURSOR FOR SELECT * FROM sessions((SELECT session_window(n, 40) FROM beats WHERE k = 1));
MOVE 3 IN back;
FETCH BACKWARD 1 FROM back;
ROLLBACK;
SELECT plan_has('SELECT (SELECT max(events) FROM sessions(w)) FROM (SELECT session_window(n, 40) AS w FROM beats) s', 'SessionRows');

-- EXPLAIN names the fields of a record.
SELECT plan_has(query, '\.k\M', 'VERBOSE') AS named, plan_has(query, '\.f\d', 'VERBOSE') AS numbered
FROM unnest('{count(*), max((r).v), array_agg(DISTINCT (r).v)}'::text[]) aggregate,
     format('WITH e AS MATERIALIZED (SELECT r FROM (SELECT k, n, v FROM beats) r)
             SELECT (r).k, session((r).n, 5), %s FROM e GROUP BY 1, 2', aggregate) query;

-- No aggregate that builds sets is left to the server's hashing.
SELECT query, plan_has(query, '(?<!Session)HashAggregate|MixedAggregate') AS hashed
FROM unnest(ARRAY['SELECT session_window(n, 1), var_pop(DISTINCT v) FROM beats GROUP BY k',
                  'SELECT session_window(n, 1), sum(1.0), bit_or(v) FROM beats GROUP BY k',
                  'SELECT session_window(n, 1) FROM beats GROUP BY ROLLUP (k)',
                  'SELECT session_window(name, n, 1) FROM beats GROUP BY k',
                  'SELECT session_merge(w) FROM (SELECT k, session_window(n, 1) AS w FROM beats GROUP BY k, v) s GROUP BY k',
                  'SELECT bit_or(v) FROM beats GROUP BY k']) query;

-- A SET clause does not hide session().
BEGIN;
SELECT format('ALTER FUNCTION %s SET search_path = ''''', oid::regprocedure) FROM pg_proc
WHERE proname = 'session' AND proargtypes[0] = 'bigint'::regtype \gset alter_
:alter_format;
SELECT count(*) FROM bursts;
ROLLBACK;

-- Whatever a node stands in for needs its EXECUTE privilege, also in a cached plan.
CREATE ROLE regress_reader;
GRANT USAGE ON SCHEMA planner TO regress_reader;
CREATE TABLE sets AS SELECT k, session_window(n, 40) AS w FROM beats GROUP BY k;
GRANT SELECT ON beats, sets TO regress_reader;
CREATE FUNCTION without(function text, query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    signature regprocedure;
BEGIN
    FOR signature IN SELECT oid FROM pg_proc WHERE proname = function LOOP
        EXECUTE format('REVOKE EXECUTE ON FUNCTION %s FROM PUBLIC', signature);
    END LOOP;
    SET LOCAL ROLE regress_reader;
    RAISE '%', error_of(query);
EXCEPTION WHEN raise_exception THEN
    RETURN SQLERRM;
END $$;
SELECT plan_has(query, node) AS planned, without(function, query) FROM (VALUES
    ('session', 'SessionHashAggregate', 'SELECT count(*) FROM beats GROUP BY k, session(n, 40)'),
    ('session', 'SessionSplit', 'SELECT var_pop(DISTINCT v) FROM beats GROUP BY k, session(n, 40)'),
    ('sum', 'SessionHashAggregate', 'SELECT sum(v) FROM beats GROUP BY k, session(n, 40)'),
    ('int4eq', 'SessionHashAggregate', 'SELECT sum(v) FROM beats GROUP BY k, session(n, 40)'),
    ('int4lt', 'SessionHashAggregate', 'SELECT count(*) FILTER (WHERE v < 3) FROM beats GROUP BY k, session(n, 40)'),
    ('session_window', 'SessionHashAggregate', 'SELECT session_window(n, 40) FROM beats GROUP BY k'),
    ('session_number', 'Session', 'SELECT session_number(n, 40) OVER (PARTITION BY k ORDER BY n) FROM beats'),
    ('sessions', 'SessionRows', 'SELECT count(*) FROM sets, sessions(w)'),
    ('max', 'SessionHashAggregate', 'SELECT sum(v) FROM beats GROUP BY k, session(n, 40)')) t (function, node, query);

-- Not even the node's own projection is compiled if the scan is all of the cost.
SET jit = on;
SET jit_above_cost = 1;
SELECT plan_has(query, 'SessionHashAggregate') AS hashed, plan_has(query, 'JIT', 'COSTS') AS compiled
FROM format('SELECT k + 1, sum(v) FROM beats GROUP BY k, session(n, 40)') query;

-- Nor is a plan that expects to read few rows, unless another of its scans is costly.
CREATE TABLE lately AS SELECT i / 3 AS k, i::bigint AS n FROM generate_series(1, 20000) i;
CREATE INDEX ON lately (n);
ANALYZE lately;
SET jit_above_cost = 200;
SELECT plan_has(query, 'SessionRecent') AS recent, plan_has(query, 'JIT', 'COSTS') = (costly AND pg_jit_available()) AS as_expected
FROM (VALUES ('', false), (', (SELECT sum(k) FROM lately) other', true)) v (other, costly), concat(
    'SELECT * FROM (SELECT n, session_range(n, 5) OVER (PARTITION BY k ORDER BY n) FROM lately) w', other, ' WHERE n < 9') query;

-- Deciding that leaves nothing behind in a SQL function, which starts its plan for every call.
SET jit_above_cost = 0;
SET jit_expressions = off;
CREATE FUNCTION first_of(int) RETURNS int LANGUAGE sql AS 'SELECT $1 UNION ALL SELECT 0 UNION ALL SELECT 1';
CREATE FUNCTION function_bytes(after bigint) RETURNS numeric LANGUAGE sql
AS $$ SELECT sum(total_bytes) FROM pg_backend_memory_contexts WHERE name LIKE 'SQL function%' $$;
SELECT function_bytes(sum(first_of(i))) < 500000 AS bounded FROM generate_series(1, 5000) i;
RESET jit;

SET client_min_messages = warning;
DROP SCHEMA planner CASCADE;
DROP ROLE regress_reader;
