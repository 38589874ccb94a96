# No row is lost or counted twice when a stream is created or dropped beside a writer.

setup
{
    CREATE TABLE t (k text, ts timestamptz);
    CREATE INDEX ON t (k, ts);
    CREATE VIEW v AS SELECT k, session(ts, '30 min') AS b, count(*) FROM t GROUP BY k, b;
    CREATE FUNCTION at(minute int) RETURNS timestamptz RETURN to_timestamp(minute * 60);
}
teardown
{
    SET client_min_messages = warning;
    DROP TABLE t CASCADE;
    DROP FUNCTION at;
}

session w
step w_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO $$ BEGIN PERFORM FROM v; END $$; }
step w_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM FROM v; END $$; }
step w_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM FROM v; END $$; }
step w_write { INSERT INTO t VALUES ('A', at(0)); }
step w_commit { COMMIT; }

session c
step c_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step c_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step c_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step c_create { SELECT session_stream_create('s', 'v', 'manual'); }
step c_drop { SELECT session_stream_drop('s'); }
step c_commit { COMMIT; }

session checker
step result
{
    SELECT session_stream_refresh('s') AS changes;
    SELECT session_id, count, status, (b, count) IN (SELECT b, count FROM v) AS right FROM s ORDER BY b;
}

# Create waits for an open write.
permutation w_rc w_write c_create w_commit result
permutation w_rr w_write c_create w_commit result
permutation w_ser w_write c_create w_commit result

# A write waits for create, and is captured though its snapshot is older.
permutation w_rc c_rc c_create w_write c_commit w_commit result
permutation w_rr c_rc c_create w_write c_commit w_commit result
permutation w_ser c_rc c_create w_write c_commit w_commit result

# Create refuses a transaction snapshot.
permutation c_rc c_create c_commit
permutation c_rr c_create c_commit
permutation c_ser c_create c_commit

# Drop waits for a writer, who can go on.
permutation c_create w_rc w_write c_drop w_write w_commit w_write
permutation c_create w_rr w_write c_drop w_write w_commit w_write
permutation c_create w_ser w_write c_drop w_write w_commit w_write
