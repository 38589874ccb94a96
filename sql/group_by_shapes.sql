-- GROUP BY session() in every shape of query. Each template is run once on session() and
-- once on the reference, under each strategy.
CREATE SCHEMA shapes;
SET search_path = shapes, public;

CREATE TABLE ev AS SELECT id, k, name, n, g, amount FROM events WHERE id <= 3000;
ALTER TABLE ev ADD PRIMARY KEY (id);
CREATE INDEX ON ev (k, n);
CREATE TABLE settings AS SELECT k::bigint, 20 + k % 50 AS gap, 'partner ' || k AS label FROM generate_series(0, 300) k;
ALTER TABLE settings ADD PRIMARY KEY (k);
CREATE TABLE by_time (LIKE ev) PARTITION BY RANGE (n);
CREATE TABLE by_time_old PARTITION OF by_time FOR VALUES FROM (MINVALUE) TO (5000) PARTITION BY HASH (id);
CREATE TABLE by_time_old_0 PARTITION OF by_time_old FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE by_time_old_1 PARTITION OF by_time_old FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE by_time_new (amount bigint, g bigint, n bigint, name text, k bigint, id int NOT NULL);
ALTER TABLE by_time ATTACH PARTITION by_time_new DEFAULT;
CREATE TABLE by_key (LIKE ev) PARTITION BY HASH (k);
CREATE TABLE by_key_0 PARTITION OF by_key FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE by_key_1 PARTITION OF by_key FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO by_time TABLE ev;
INSERT INTO by_key TABLE ev;
CREATE INDEX ON by_time (k, n);

-- A table with a history: dead rows, a dropped column, and one added since.
CREATE TABLE worn AS SELECT 1::smallint AS gone, id, k, n FROM ev;
ALTER TABLE worn DROP gone, ADD amount bigint DEFAULT 7;
UPDATE worn SET amount = id WHERE id % 3 = 0;
DELETE FROM worn WHERE id % 5 = 0;
CREATE TABLE parent AS SELECT * FROM ev WHERE id % 2 = 0;
CREATE TABLE child () INHERITS (parent);
INSERT INTO child SELECT * FROM ev WHERE id % 2 = 1;
CREATE INDEX ON parent (k, n);
ANALYZE parent, child, ev, settings, by_time, by_key, worn;

-- {source} and {session} stand for the FROM item and the grouping expression.
CREATE TABLE shapes (what text, template text, source text DEFAULT 'ev', gap text DEFAULT '40');
INSERT INTO shapes (what, template) VALUES
    ('having', 'SELECT k, {session} AS s, count(*) FROM {source} GROUP BY k, s HAVING sum(amount) > 0 AND upper({session}) > 900 AND k <> 3'),
    ('order and limit', 'SELECT k, {session} AS s, count(*) FROM {source} GROUP BY k, s ORDER BY k, s LIMIT 70 OFFSET 5'),
    ('other orders', 'SELECT k, {session} AS s FROM {source} GROUP BY s, k ORDER BY k DESC, s DESC LIMIT 700'),
    ('session first', 'SELECT k, {session} AS s FROM {source} GROUP BY k, s ORDER BY s NULLS FIRST, k LIMIT 70'),
    ('expressions', 'SELECT k + 1 AS a, upper({session}) - lower({session}) AS b, grouping(k) AS c FROM {source} GROUP BY k, {session} ORDER BY k'),
    ('computed late', 'SELECT k, lower({session}), count(*) FROM {source} GROUP BY k, {session} ORDER BY count(*), k'),
    ('window above', 'SELECT k, lower({session}) - lag(upper({session})) OVER w AS pause, sum(count(*)) OVER w FROM {source} GROUP BY k, {session} WINDOW w AS (PARTITION BY k ORDER BY {session})'),
    ('distinct', 'SELECT DISTINCT k, count(*) FROM {source} GROUP BY k, {session}'),
    ('set-returning', 'SELECT k, {session} AS s, generate_series(1, count(*)) FROM {source} GROUP BY k, s'),
    ('set-returning key', 'SELECT k, generate_series(1, 2) AS copy, {session} AS s, count(*) FROM {source} GROUP BY k, copy, s'),
    ('constant key', 'SELECT k, 1 AS one, {session} AS s, count(*) FROM {source} WHERE k = 0 GROUP BY k, one, s'),
    ('redundant key', 'SELECT lower(name), {session} AS s, count(*) FROM {source} WHERE lower(name) = ''key 0'' GROUP BY 1, s'),
    ('joined above', 'SELECT label, sum(c) FROM settings JOIN (SELECT k, count(*) AS c FROM {source} GROUP BY k, {session}) b USING (k) GROUP BY label'),
    ('common table', 'WITH b AS (SELECT k, {session} AS s FROM {source} GROUP BY k, s) SELECT x.k, x.s FROM b x JOIN b y ON x.s = y.s AND x.k < y.k'),
    ('union', 'SELECT k, count(*) FROM {source} GROUP BY k, {session} UNION ALL SELECT k, sum(id) FROM {source} GROUP BY k, {session}'),
    ('sub-select above', 'SELECT k, (SELECT label FROM settings WHERE settings.k = e.k), {session} AS s FROM (SELECT * FROM {source}) e GROUP BY k, s'),
    ('correlated', 'SELECT k, (SELECT max(c) FROM (SELECT count(*) AS c FROM {source} WHERE k = p.k GROUP BY {session}) b) FROM settings p WHERE k < 4');
INSERT INTO shapes VALUES
    ('lateral gap', 'SELECT p.gap, b.* FROM settings p, LATERAL (SELECT k, {session} AS s, count(*) FROM {source} GROUP BY k, s) b WHERE p.k < 3', 'ev', 'p.gap'),
    ('joined gap', 'SELECT k, {session} AS s, count(*), max(label) FROM {source} GROUP BY k, s', '(ev LEFT JOIN settings USING (k))', 'coalesce(gap, 9)'),
    ('sub-select gap', 'SELECT k, upper({session}), count(*) FROM {source} GROUP BY k, {session} HAVING lower({session}) > 0', 'ev', '(SELECT max(gap) FROM settings)'),
    ('correlated gap', 'SELECT k, {session} AS s, count(*) FROM {source} GROUP BY k, s', 'ev', '(SELECT coalesce(max(gap), 9) FROM settings WHERE label = ''partner '' || amount)'),
    ('partitioned by time', 'SELECT k, {session} AS s, count(*), sum(amount) FROM {source} GROUP BY k, s', 'by_time', '9 * g'),
    ('pruned', 'SELECT k, {session} AS s, array_agg(id ORDER BY id) FROM {source} GROUP BY k, s', '(SELECT * FROM by_time WHERE n >= 5000) e', '40'),
    ('partitioned by key', 'SELECT k, {session} AS s, count(DISTINCT g) FROM {source} GROUP BY k, s', 'by_key', '9 * g'),
    ('sampled', 'SELECT k, {session} AS s, count(*) FROM {source} GROUP BY k, s ORDER BY k, s LIMIT 9', 'ev TABLESAMPLE bernoulli (20) REPEATABLE (1)', '40'),
    ('inherited', 'SELECT k, {session} AS s, count(*) FROM {source} GROUP BY k, s', 'parent', '40'),
    ('wide filtered rows', 'SELECT k, {session} AS s, max(length(wide)) FROM {source} GROUP BY k, s, wide',
     '(SELECT k, n, repeat(k::text, 900) AS wide FROM worn WHERE id % 7 > 0) e', '40'),
    ('worn table', 'SELECT k, {session} AS s, sum(amount) FROM {source} GROUP BY k, s', 'worn', '40');

CREATE FUNCTION fill(template text, source text, session text) RETURNS text LANGUAGE sql
RETURN replace(replace(template, '{source}', source), '{session}', session);

-- The reference runs once; the differences from it are summed over the strategies.
CREATE FUNCTION try(shape shapes, OUT rows bigint, OUT differences bigint) LANGUAGE plpgsql AS $$
DECLARE
    result record;
BEGIN
    EXECUTE 'CREATE TEMP TABLE answer AS ' || fill(
        shape.template, reference(shape.source, 'k', 'n', shape.gap),
        'CASE WHEN session_start IS NOT NULL THEN int8range(session_start, session_end) END');
    differences := 0;
    FOR mode IN 0..7 LOOP
        PERFORM set_config('sessionwin.enable_hashed', (mode & 1 = 1)::text, true),
                set_config('enable_sort', (mode & 1 = 0)::text, true),
                set_config('work_mem', CASE WHEN mode & 2 = 0 THEN '4MB' ELSE '64kB' END, true);
        CALL force_parallel(mode & 4 > 0);
        result := compare(fill(shape.template, shape.source, format('session(n, %s)', shape.gap)), 'TABLE answer');
        rows := result.rows;
        differences := differences + result.differences;
    END LOOP;
    DROP TABLE answer;
END $$ SET enable_partitionwise_aggregate = on;

SELECT what, t.* FROM shapes s, try(s) t;
RESET ALL;
SET search_path = shapes, public;

-- Columns that depend on a grouped primary key
SELECT * FROM compare('SELECT p.label, session(n, gap) AS s, count(*) FROM settings p JOIN ev USING (k) GROUP BY p.k, s',
                      'SELECT p.label, session(n, gap) AS s, count(*) FROM settings p JOIN ev USING (k) GROUP BY p.label, s');

-- Views, in the first statement of a connection
CREATE VIEW batches AS SELECT k, session(n, 40) AS s, count(*) AS size, sum(amount) FROM ev GROUP BY k, s;
CREATE FUNCTION batches_of(key bigint) RETURNS SETOF batches LANGUAGE sql STABLE AS 'SELECT * FROM shapes.batches WHERE k = key';
SELECT 'CREATE TABLE answer AS
        SELECT k, CASE WHEN session_start IS NOT NULL THEN int8range(session_start, session_end) END AS s, count(*) AS size, sum(amount)
        FROM ' || reference('ev', 'k', 'n', '40') || ' GROUP BY 1, 2' AS command \gset
:command;
SELECT count(*), count(*) FILTER (WHERE k = 1) AS of_one FROM answer;
\c
SELECT count(*) FROM shapes.batches;
\c
SELECT count(*) FROM shapes.batches_of(1);
SET search_path = shapes, public;

CREATE MATERIALIZED VIEW stored AS TABLE batches;
REFRESH MATERIALIZED VIEW stored;
CREATE TABLE inserted (LIKE batches);
INSERT INTO inserted TABLE batches;
SELECT * FROM compare('TABLE stored UNION ALL TABLE inserted', 'TABLE answer UNION ALL TABLE answer');

-- A generic plan takes each execution's key and gap.
SET plan_cache_mode = force_generic_plan;
PREPARE report (bigint, bigint) AS SELECT count(*) FROM (SELECT FROM ev WHERE k = $1 GROUP BY session(n, $2)) b;
EXECUTE report(1, 40);
EXECUTE report(1, 1000000);
RESET plan_cache_mode;

-- Cursors, also backwards, and PL/pgSQL
BEGIN;
DECLARE scrolling SCROLL CURSOR FOR SELECT s FROM batches WHERE k = 1 ORDER BY s;
FETCH 2 FROM scrolling;
FETCH BACKWARD 1 FROM scrolling;
SET LOCAL enable_sort = off;
SET LOCAL enable_indexscan = off;
DECLARE hashed NO SCROLL CURSOR FOR TABLE batches;
MOVE 100 IN hashed;
MOVE ALL IN hashed;
SELECT 100 + :ROW_COUNT AS moved;
DO $$
DECLARE
    batch record;
    events bigint := 0;
BEGIN
    FOR batch IN SELECT k, count(*) FROM ev GROUP BY k, session(n, 40) LOOP
        events := events + batch.count;
    END LOOP;
    RAISE NOTICE '% events', events;
END $$;
COMMIT;

-- JIT, where the server has it
SET jit = on;
SET jit_above_cost = 0;
SELECT * FROM compare('SELECT k, session(n, 40) AS s, count(*) AS size, sum(amount::numeric) FROM ev GROUP BY k, s', 'TABLE answer');
SELECT * FROM compare('TABLE batches', 'TABLE answer');
RESET jit;

-- Row-level security hides rows before they are sessionized.
CREATE ROLE regress_session_reader;
GRANT USAGE ON SCHEMA shapes TO regress_session_reader;
GRANT SELECT ON worn TO regress_session_reader;
ALTER TABLE worn ENABLE ROW LEVEL SECURITY;
CREATE POLICY even ON worn USING (id % 2 = 0);
SELECT count(*) AS visible FROM worn WHERE id % 2 = 0;
SET ROLE regress_session_reader;
SELECT sum(count) FROM (SELECT count(*) FROM worn GROUP BY k, session(n, 40)) b;
RESET ROLE;

-- With an index nothing is sorted, LIMIT stops early, and keys reach the scan.
SET enable_bitmapscan = off;
SELECT query, plan_has(query, 'Sort\)?$|Hash') AS sorts, plan_has(query, 'Index Cond') AS seeks
FROM unnest(ARRAY['SELECT * FROM batches WHERE k = 200', 'SELECT * FROM batches LIMIT 3',
                  'SELECT k, session(n, 40) AS s FROM ev GROUP BY k, s ORDER BY k, s LIMIT 3',
                  'SELECT k, session(n, 40) AS s FROM by_time GROUP BY k, s LIMIT 3']) query;
SELECT plan_has('SELECT * FROM batches LIMIT 3', 'Index.*rows=\d(\.00)? ', 'ANALYZE, COSTS OFF, TIMING OFF') AS stops_early;

-- A rescan of a parallel node
CALL force_parallel(true);
SET enable_material = off;
SET enable_sort = off;
SET enable_indexscan = off;
\set rescan 'SELECT i, events FROM generate_series(1, 3) i LEFT JOIN (SELECT sum(size) AS events FROM batches) b ON true'
SELECT plan_has(:'rescan', 'Parallel Custom');
:rescan;
SET work_mem = '64kB';
:rescan;

RESET ALL;
SET client_min_messages = warning;
DROP SCHEMA shapes CASCADE;
DROP ROLE regress_session_reader;
