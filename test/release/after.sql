-- Checks that the database of before.sql has arrived whole, and still works.
SET search_path = public;
SET enable_seqscan = off;

INSERT INTO events VALUES ('c', '2026-03-02 12:05Z', 128);
SELECT session_stream_refresh('live', '2026-03-02 13:00Z');

DO $$
BEGIN
    ASSERT (SELECT partner FROM sets WHERE w = (SELECT session_window(timestamptz '2026-03-01 09:00Z', '30 min'))) = 'b';
    ASSERT (SELECT num_sessions(session_merge(w)) FROM sets) = 4;
    ASSERT (SELECT string_agg(concat_ws(' ', partner, size, total), ', ' ORDER BY partner) FROM batches)
        = 'a 3 35, b 3 84, c 2 136';
    ASSERT (SELECT string_agg(concat_ws(' ', partner, size, total, status), ', ' ORDER BY partner) FROM live)
        = 'a 3 35 closed, b 1 4 final, c 2 136 closed';
    ASSERT (SELECT string_agg(concat_ws(' ', change, partner, total), ', ' ORDER BY partner, total, change) FROM live_feed)
        = 'closed a 1, closed a 2, retracted a 2, revised a 35, closed b 4, closed c 136';
    ASSERT (SELECT count(*) FROM live_late) = 2;
    ASSERT NOT EXISTS (SELECT FROM session_stream_verify('live'));
END $$;
