# A writer and a refresh never wait for each other, and each row counts once.

setup
{
    CREATE TABLE t (k text, ts timestamptz);
    CREATE INDEX ON t (k, ts);
    CREATE VIEW v AS SELECT k, session(ts, '30 min') AS b, count(*) FROM t GROUP BY k, b;
    CREATE FUNCTION at(minute int) RETURNS timestamptz RETURN to_timestamp(minute * 60);
    INSERT INTO t VALUES ('A', at(0)), ('A', at(5));
    DO $$ BEGIN PERFORM session_stream_create('s', 'v', 'manual'); END $$;
}
teardown
{
    SET client_min_messages = warning;
    DROP TABLE t CASCADE;
    DROP FUNCTION at;
}

session w
step w_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step w_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step w_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step w_write { INSERT INTO t VALUES ('A', at(10)); }
step w_commit { COMMIT; }

session r
step r_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO $$ BEGIN PERFORM FROM v; END $$; }
step r_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM FROM v; END $$; }
step r_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM FROM v; END $$; }
step r_refresh { SELECT session_stream_refresh('s', at(100)); }
step r_commit { COMMIT; }

session checker
step result
{
    SELECT session_stream_refresh('s') AS changes;
    SELECT session_id, count, status, (b, count) IN (SELECT b, count FROM v) AS right FROM s ORDER BY b;
}
step delete { DELETE FROM t WHERE ts = at(5); }
step bypass
{
    ALTER TABLE t DISABLE TRIGGER s_capture;
    INSERT INTO t VALUES ('A', at(10));
    ALTER TABLE t ENABLE ALWAYS TRIGGER s_capture;
}

# The delete makes the refresh reread the session, while the write is open.
permutation delete w_rc w_write r_rc r_refresh w_commit r_commit result
permutation delete w_rr w_write r_rr r_refresh w_commit r_commit result
permutation delete w_ser w_write r_ser r_refresh w_commit r_commit result

# The write commits after the refresh's transaction began.
permutation delete r_rc w_rc w_write w_commit r_refresh r_commit result
permutation delete r_rr w_rr w_write w_commit r_refresh r_commit result
permutation delete r_ser w_ser w_write w_commit r_refresh r_commit result

# The write comes while the refresh is open.
permutation delete r_rc r_refresh w_rc w_write w_commit r_commit result
permutation delete r_rr r_refresh w_rr w_write w_commit r_commit result
permutation delete r_ser r_refresh w_ser w_write w_commit r_commit result

# A snapshot that is too old to catch up with a missed write must not claim to.
permutation r_rc bypass r_refresh r_commit result
permutation r_rr bypass r_refresh r_commit result
permutation r_ser bypass r_refresh r_commit result
