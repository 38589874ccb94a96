# Two refreshes take turns, and a session is reported once.

setup
{
    CREATE TABLE t (k text, ts timestamptz);
    CREATE INDEX ON t (k, ts);
    CREATE VIEW v AS SELECT k, session(ts, '30 min') AS b, count(*) FROM t GROUP BY k, b;
    CREATE FUNCTION at(minute int) RETURNS timestamptz RETURN to_timestamp(minute * 60);
    DO $$ BEGIN PERFORM session_stream_create('s', 'v', 'manual'); END $$;
    INSERT INTO t VALUES ('A', at(0)), ('A', at(50));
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
step a_refresh { SELECT session_stream_refresh('s', at(40)); }
step a_rollback { ROLLBACK; }
step a_commit { COMMIT; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_refresh { SELECT session_stream_refresh('s', at(100)); }
step b_commit { COMMIT; }

session checker
step result
{
    SELECT session_stream_refresh('s') AS changes;
    SELECT session_id, count, status, (b, count) IN (SELECT b, count FROM v) AS right FROM s ORDER BY b;
}
step feed { SELECT change_id, change, session_id, count FROM s_feed ORDER BY 1; }

# The second goes on from the first, or fails if its snapshot is older.
permutation a_rc b_rc a_refresh b_refresh a_commit b_commit result feed
permutation a_rr b_rr a_refresh b_refresh a_commit b_commit result feed
permutation a_ser b_ser a_refresh b_refresh a_commit b_commit result feed

# If the first rolls back, the second does its work.
permutation a_rc b_rc a_refresh b_refresh a_rollback b_commit result feed
permutation a_rr b_rr a_refresh b_refresh a_rollback b_commit result feed
permutation a_ser b_ser a_refresh b_refresh a_rollback b_commit result feed
