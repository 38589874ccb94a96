-- A query that fails while it has spilled leaves no temporary file behind.
CREATE TABLE spilling AS SELECT i, i % 1000 AS k, pick(i, 1, 1000000) AS n FROM generate_series(1, 60000) i;
ANALYZE spilling;
CREATE FUNCTION cancel_at(i int, at int) RETURNS int LANGUAGE plpgsql PARALLEL SAFE STABLE AS $$
BEGIN
    IF i = at THEN
        PERFORM pg_cancel_backend(pg_backend_pid()), pg_sleep(10);
    END IF;
    RETURN i;
END $$;
CREATE TEMP VIEW temporary_files AS SELECT count(*) FROM pg_ls_dir('base/pgsql_tmp', true, false);
SET work_mem = '64kB';
\set VERBOSITY sqlstate

-- While reading the input, and while returning sessions
\set reading 'SELECT max(c) FROM (SELECT sum(cancel_at(i, 50000)) AS c FROM spilling GROUP BY k, session(n, 2)) s'
\set returning 'SELECT max(cancel_at(c, 50000)) FROM (SELECT max(i::numeric)::int AS c FROM spilling GROUP BY k, session(n, 1)) s'
:reading;
:returning;
TABLE temporary_files;
CALL force_parallel(true);
:reading;
:returning;
TABLE temporary_files;

-- Nor does one that stops early.
SELECT count(*) FROM (SELECT FROM spilling GROUP BY k, session(n, 2) LIMIT 5) s;
TABLE temporary_files;

DROP TABLE spilling;
DROP FUNCTION cancel_at;
