# Two writers add to one new key. Neither waits, and they make one session.

setup
{
    CREATE TABLE t (k text, ts timestamptz);
    CREATE INDEX ON t (k, ts);
    CREATE VIEW v AS SELECT k, session(ts, '30 min') AS b, count(*) FROM t GROUP BY k, b;
    CREATE FUNCTION at(minute int) RETURNS timestamptz RETURN to_timestamp(minute * 60);
    DO $$ BEGIN PERFORM session_stream_create('s', 'v', 'manual'); END $$;
}
teardown
{
    SET client_min_messages = warning;
    DROP TABLE t CASCADE;
    DROP FUNCTION at;
}

session a
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_write { INSERT INTO t VALUES ('A', at(0)); }
step a_commit { COMMIT; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_write { INSERT INTO t SELECT 'A', at(10) FROM generate_series(1, 20); }
step b_commit { COMMIT; }

session checker
step result
{
    SELECT session_stream_refresh('s') AS changes;
    SELECT session_id, count, status, (b, count) IN (SELECT b, count FROM v) AS right FROM s ORDER BY b;
}

# The later writer commits first, and a refresh comes between the commits.
permutation a_rc b_rc a_write b_write b_commit result a_commit result
permutation a_rr b_rr a_write b_write b_commit result a_commit result
permutation a_ser b_ser a_write b_write b_commit result a_commit result
