-- Rows on their way to the spool and back, as the keys that are active at once become many and few
-- again, against the server's own sort.
CREATE SCHEMA bundles;
SET search_path = bundles, public;

-- Times rise, but for a few rows that are late. Keys and values are long or NULL only in places.
CREATE TABLE events AS
SELECT id, k, n,
       k + CASE WHEN k % 50 = 7 AND id % 9000 < 300 THEN 1::bigint << 40 ELSE 0 END AS wide,
       CASE WHEN id % 7000 < 200 THEN repeat('k', 10 + id / 7000 * 5) ELSE '' END || nullif(k, id / 100) AS name,
       CASE WHEN id % 5000 < 100 THEN nullif(repeat('v', id % 20 * (1 + id / 1000)), '') ELSE (id / 700 % 3)::text END AS label,
       pick(id, 43, 60) = 0 AS marked
FROM generate_series(1, 36000) id,
     LATERAL (SELECT pick(id, 41, ('{3, 200, 3000, 3}'::int[])[1 + id / 9001]) AS k,
                     id::bigint / 4 + id / 2000 * 100 - CASE WHEN pick(id, 42, 400) = 0 THEN 70 ELSE 0 END AS n) e;
ANALYZE events;

CREATE FUNCTION sorted(query text) RETURNS SETOF text LANGUAGE plpgsql
SET sessionwin.enable_hashed = off SET work_mem = '16MB' AS $$
BEGIN
    RETURN QUERY EXECUTE query;
END $$;

CREATE TABLE queries AS
SELECT format('SELECT g::text FROM (SELECT %s, session(n, 50%s), %s FROM events GROUP BY 1, 2) g', key, rule, aggregate) AS query
FROM (VALUES ('k', '', 'array_agg(id ORDER BY n, id)'),
             ('name', '', 'array_agg(label ORDER BY n, id)'),
             ('wide', ', max_events => 40', 'count(*)'),
             ('name', ', starts_when => marked', 'sum(id)'),
             ('k', ', ends_when => marked, split_on => label', 'count(DISTINCT label)'),
             ('k', ', split_on => nullif(id / 500 % 3, 1), max_events => 100', 'count(*)')) v (key, rule, aggregate);
CREATE TABLE answers AS SELECT query, sorted(query) AS answer FROM queries;

CREATE VIEW checks AS
SELECT bool_and(plan_has(query, 'SessionHashAggregate')) AS hashed, sum(c.rows) AS rows, sum(c.differences) AS differences
FROM queries, compare(query, format('SELECT answer FROM answers WHERE query = %L', query)) c;

SET enable_sort = off;
TABLE checks;
SET work_mem = '64kB';
TABLE checks;
SET work_mem = '1MB';
CALL force_parallel(true);
TABLE checks;

-- One process reads nearly all rows, and spills. The others keep their own partitions in memory, and
-- add to them from its file. The join runs all of this three times.
CREATE TABLE few AS SELECT id, k, n, label FROM events WHERE id % 30 = 0;
CREATE TABLE most () INHERITS (few) WITH (parallel_workers = 0);
INSERT INTO most SELECT id, k, n, label FROM events WHERE id % 30 > 0;
ANALYZE few, most;
SET work_mem = '256kB';
SET enable_material = off;
SELECT 'SELECT g::text FROM generate_series(1, 3) LEFT JOIN
        (SELECT k, session(n, 50), array_agg(label ORDER BY n, id) FROM few GROUP BY 1, 2) g ON true' AS query \gset
SELECT plan_has(:'query', 'Parallel Custom Scan \(SessionHashAggregate') AS shared,
       plan_has(:'query', 'Gather.*loops=3', 'ANALYZE') AS rescanned,
       plan_has(:'query', 'Disk Usage: [1-9]', 'ANALYZE') AS spills, *
FROM compare(:'query', format('SELECT sorted(%L)', :'query'));
