-- A late invoice joins two batches that were already closed. The data is synthetic, and
-- nothing is left behind.
\pset footer off
BEGIN;
SET LOCAL TimeZone = 'UTC';

CREATE TABLE late_demo_invoices (partner text, ts timestamptz, amount numeric);
CREATE INDEX ON late_demo_invoices (partner, ts);
CREATE VIEW late_demo_batches AS
SELECT partner, session(ts, '30 min') AS batch, count(*) AS invoices, sum(amount) AS total
FROM late_demo_invoices GROUP BY partner, batch;
SELECT session_stream_create('late_demo', 'late_demo_batches', watermark_from => 'manual',
                             allowed_lateness => '1 day') \gset

CREATE VIEW late_demo_changes AS
SELECT change_id, change, session_id, merged_into, partner,
       lower(batch)::time AS began, upper(batch)::time AS ended, invoices, total
FROM late_demo_feed ORDER BY change_id;

\qecho '== A stream: by 11:00 two batches have closed, and the feed reports each once'
\qecho
INSERT INTO late_demo_invoices
VALUES ('ACME', '2026-03-17 09:00', 120.00), ('ACME', '2026-03-17 09:10', 80.50),
       ('ACME', '2026-03-17 09:55', 310.00), ('ACME', '2026-03-17 10:05', 45.25);
SELECT session_stream_refresh('late_demo', watermark => '2026-03-17 11:00') \gset
TABLE late_demo_changes;
DELETE FROM late_demo_feed;

\qecho '== An invoice of 09:30 arrives late and joins them'
\qecho
INSERT INTO late_demo_invoices VALUES ('ACME', '2026-03-17 09:30', 99.00);
SELECT session_stream_refresh('late_demo') \gset
TABLE late_demo_changes;

ROLLBACK;
