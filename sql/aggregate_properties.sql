-- The aggregates against the reference, whatever the order, split, plan and memory.
CREATE FUNCTION pg_temp.expected(keys text, ts text, gap text) RETURNS text LANGUAGE sql
RETURN format('SELECT %s, session_start, max(%s) AS last_event, session_end, count(*)
               FROM %s WHERE session_start IS NOT NULL GROUP BY 1, 2, 4',
              keys, ts, reference('events', keys, ts, gap));

-- Every time type
SELECT ts, c.*
FROM (VALUES ('ts', 'ts', 'gap'), ('local', 'local', 'gap'), ('n', 'n', 'g'),
             ('day', 'day::timestamp', $$g * interval '1 day'$$)) v (ts, as_bound, gap),
     compare(format('SELECT k, s.* FROM (SELECT k, session_window(%s, %s) AS w FROM events GROUP BY k) g,
                     sessions(w) s', ts, gap),
             pg_temp.expected('k', as_bound, gap)) c;

-- Any order
SELECT ordering, c.*
FROM unnest(ARRAY['n', 'n DESC', 'n + pick(id, 1, 50)', 'id % 3, n', 'abs(n - 7000)',
                  'pick(id, 11, 1000000)', 'pick(id, 12, 1000000)']) ordering,
     compare(format('SELECT k, s.* FROM (SELECT k, session_window(n, g ORDER BY %s) AS w
                                         FROM events GROUP BY k) g, sessions(w) s', ordering),
             pg_temp.expected('k', 'n', 'g')) c;

-- Any split into parts, which pass through text and are then merged in a random tree
CREATE TEMP TABLE whole AS SELECT k, session_window(ts, gap) AS w FROM events GROUP BY k;
SELECT seed, c.*
FROM generate_series(1, 4) seed,
     compare(format($$
         SELECT k, session_merge(w ORDER BY pick(branch, %1$s, 100))
         FROM (SELECT k, pick(part, %1$s, 4) AS branch, session_merge(w::text::tstzsessions) AS w
               FROM (SELECT k, pick(id, 20 + %1$s, 3 * %1$s * %1$s) AS part, session_window(ts, gap) AS w
                     FROM events GROUP BY 1, 2) parts
               GROUP BY 1, 2) branches
         GROUP BY k$$, seed), 'TABLE whole') c;
SELECT * FROM compare($$
    SELECT k, session_window(ts, gap) FILTER (WHERE id % 2 = 0) + session_window(ts, gap) FILTER (WHERE id % 2 = 1)
    FROM events WHERE k < 20 GROUP BY k$$, 'SELECT * FROM whole WHERE k < 20');

-- The server's own serial and parallel plans, with ample and with the least memory
SET sessionwin.enable_hashed = off;
CREATE TABLE spaced AS SELECT 31 * n AS n FROM generate_series(1, 10000) n ORDER BY pick(n, 1, 99999);
CREATE TABLE stored AS SELECT k, session_window(n, g) AS w FROM events GROUP BY k, id % 50;
CREATE TEMP VIEW checks AS
SELECT what, plan_has(query, 'Partial .*Aggregate') AS partial, c.*
FROM (VALUES ('plain', 'SELECT k, s.* FROM (SELECT k, session_window(n, g) AS w FROM events GROUP BY k) g, sessions(w) s',
              pg_temp.expected('k', 'n', 'g')),
             ('keyed', 'SELECT s.* FROM (SELECT session_window(name, ts, gap) AS w FROM events) g, sessions(w) s',
              pg_temp.expected('name', 'ts', 'gap')),
             ('merged', 'SELECT s.* FROM (SELECT session_merge(w) AS w FROM stored WHERE k = 0) g, sessions(w) s',
              'SELECT session_start, last_event, session_end, count FROM (' || pg_temp.expected('k', 'n', 'g') || ') e WHERE k = 0'),
             ('apart', 'SELECT num_sessions(session_window(n, 30)) FROM spaced', 'SELECT 10000')
     ) v (what, query, expected), compare(query, expected) c;

TABLE checks;
CALL force_parallel(true);
SELECT * FROM checks;
SET work_mem = '64kB';
SELECT what, rows, differences FROM checks;
CALL force_parallel(false);
TABLE checks;

-- Times that span the whole of bigint, in clusters at several scales
CREATE TEMP TABLE wide AS
SELECT 0 AS k, (pick(i, 1, 7) - 3) * 3000000000000000000 + pick(i, 2, 3) * 1000000000000 + pick(i, 3, 3000) AS n
FROM generate_series(1, 20000) i;
SELECT * FROM compare('SELECT s.session_start, s.session_end, s.events FROM sessions((SELECT session_window(n, 2) FROM wide)) s',
                      'SELECT session_start, session_end, count(*) FROM ' || reference('wide', 'k', 'n', '2') || ' GROUP BY 1, 2');

DROP TABLE spaced, stored;
