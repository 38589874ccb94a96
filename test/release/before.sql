-- A database to carry into a later release or major; after.sql checks it there.
-- test/data/dump-1.sql is a dump of it.
CREATE EXTENSION sessionwin;

CREATE TABLE events (partner text, ts timestamptz, amount numeric);
CREATE INDEX ON events (partner, ts);
INSERT INTO events VALUES ('a', '2026-03-02 09:00Z', 1), ('a', '2026-03-02 09:50Z', 2),
                          ('b', '2026-03-01 09:00Z', 4), ('c', '2026-03-02 11:50Z', 8);

CREATE TABLE sets AS SELECT partner, session_window(ts, '30 min') AS w FROM events GROUP BY partner;
CREATE INDEX ON sets USING hash (w);

CREATE VIEW batches AS
SELECT partner, session(ts, '30 min') AS batch, count(*) AS size, sum(amount) AS total
FROM events GROUP BY partner, batch;

-- This leaves open, closed and final sessions, an unread feed, a late row and queued changes.
SELECT session_stream_create('live', 'batches', 'manual', allowed_lateness => '6 hours');
SELECT session_stream_refresh('live', '2026-03-02 12:00Z');
INSERT INTO events VALUES ('b', '2026-03-01 09:05Z', 16);
SELECT session_stream_refresh('live');
INSERT INTO events VALUES ('a', '2026-03-02 09:25Z', 32), ('b', '2026-03-01 09:10Z', 64);
