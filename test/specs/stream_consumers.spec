# Each row of the feed goes to one of two consumers.

setup
{
    CREATE TABLE t (k text, ts timestamptz);
    CREATE INDEX ON t (k, ts);
    CREATE VIEW v AS SELECT k, session(ts, '30 min') AS b, count(*) FROM t GROUP BY k, b;
    CREATE FUNCTION at(minute int) RETURNS timestamptz RETURN to_timestamp(minute * 60);
    DO $$ BEGIN PERFORM session_stream_create('s', 'v', 'manual'); END $$;
    INSERT INTO t VALUES ('A', at(0)), ('A', at(50));
    DO $$ BEGIN PERFORM session_stream_refresh('s', at(40)); END $$;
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
step a_take { WITH f AS (DELETE FROM s_feed RETURNING *) SELECT change_id, session_id FROM f ORDER BY 1; }
step a_rollback { ROLLBACK; }
step a_commit { COMMIT; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_take { WITH f AS (DELETE FROM s_feed RETURNING *) SELECT change_id, session_id FROM f ORDER BY 1; }
step b_commit { COMMIT; }

session refresher
step refresh { SELECT session_stream_refresh('s', at(100)); }

# A refresh waits for neither.
permutation a_rc b_rc a_take refresh b_take a_commit b_commit b_take
permutation a_rr b_rr a_take refresh b_take a_commit b_commit b_take
permutation a_ser b_ser a_take refresh b_take a_commit b_commit b_take

# The rows of a consumer that rolls back go to the other.
permutation a_rc b_rc a_take b_take a_rollback b_commit a_take
permutation a_rr b_rr a_take b_take a_rollback b_commit a_take
permutation a_ser b_ser a_take b_take a_rollback b_commit a_take
