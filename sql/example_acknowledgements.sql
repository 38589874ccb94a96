-- The EDI example over a table with other names and types, through to acknowledgements.
SET TimeZone = 'UTC';
SET DateStyle = ISO;
CREATE TABLE inbox (
    ref text PRIMARY KEY, sender int, doc varchar(3), received timestamp, po bigint,
    cents bigint, ccy char(3), rejected boolean);
CREATE INDEX ON inbox (sender, (received AT TIME ZONE 'UTC'));

CREATE SCHEMA edi;
CREATE VIEW edi.messages AS
SELECT ref AS id, sender AS partner,
       CASE doc WHEN '850' THEN 'ORDERS' WHEN '810' THEN 'INVOIC' END AS message_type,
       received AT TIME ZONE 'UTC' AS ts, po AS po_number, cents / 100.0 AS amount,
       ccy AS currency, rejected AS failed
FROM inbox;
CREATE VIEW edi.batches_to_acknowledge AS
SELECT sender AS partner, session(received AT TIME ZONE 'UTC', '30 min') AS batch,
       array_agg(ref ORDER BY ref) AS message_ids
FROM inbox WHERE doc = '810' GROUP BY partner, batch;

CREATE FUNCTION pg_temp.receive(ref text, sender int, minute int) RETURNS void LANGUAGE sql AS $$
    INSERT INTO inbox VALUES (ref, sender, '810', at_minute(minute), 1, 250, 'EUR', false) $$;

SELECT FROM pg_temp.receive('old 1', 1, 0), pg_temp.receive('old 2', 1, 5) b;
INSERT INTO inbox (ref, sender, doc, received) VALUES ('open', 3, '810', '2999-01-01');
\set ECHO none
\i examples/edi/reports.sql
\i examples/edi/acknowledgements.sql
\set ECHO all

CREATE FUNCTION pg_temp.acknowledge() RETURNS TABLE (partner int, message_ids text[], follow_up boolean)
LANGUAGE sql AS $$
    SELECT edi.queue_acknowledgements();
    WITH sent AS (UPDATE edi.acknowledgements SET sent_at = now() WHERE sent_at IS NULL RETURNING *)
    SELECT partner, message_ids, follow_up FROM sent ORDER BY partner, batch $$;

-- History is not acknowledged again, and an open batch waits.
SELECT * FROM pg_temp.acknowledge();

-- One for each closed batch, once. Other messages get none.
SELECT FROM (VALUES ('a', 1, 100), ('b', 1, 110), ('c', 1, 160), ('d', 2, 105)) v (ref, sender, minute),
            pg_temp.receive(ref, sender, minute);
INSERT INTO inbox VALUES ('order', 1, '850', at_minute(105), 1);
SELECT * FROM pg_temp.acknowledge();
SELECT * FROM pg_temp.acknowledge();

-- A late invoice gets a follow-up of its own, also in a batch from before the installation.
SELECT FROM pg_temp.receive('late', 2, 100), pg_temp.receive('older', 1, 3) b;
SELECT * FROM pg_temp.acknowledge();

-- So does one that joins two batches. Parting them again needs none.
SELECT FROM pg_temp.receive('bridge', 1, 135);
SELECT * FROM pg_temp.acknowledge();
DELETE FROM inbox WHERE ref = 'bridge';
SELECT * FROM pg_temp.acknowledge();

-- A consumer that fails loses nothing, and it does not matter who refreshes the stream.
SELECT FROM pg_temp.receive('e', 2, 500);
BEGIN;
SELECT * FROM pg_temp.acknowledge();
ROLLBACK;
SELECT session_stream_refresh('edi.live_batches');
SELECT FROM pg_temp.receive('f', 2, 510);
SELECT * FROM pg_temp.acknowledge();

-- Every new invoice of a closed batch was acknowledged exactly once.
SELECT * FROM compare(
    $$SELECT unnest(message_ids) FROM edi.acknowledgements$$,
    $$SELECT ref FROM inbox WHERE doc = '810' AND ref NOT IN ('old 1', 'old 2', 'open')
      UNION ALL SELECT 'bridge'$$);

-- The other reports accept these types too.
INSERT INTO inbox (ref, sender, doc, received, rejected)
SELECT i, 4, '850', at_minute(i), true FROM generate_series(1, 10) i;
SELECT partner, invoices, totals -> 'EUR' = '5' AS five_euros, message_ids
FROM edi.batches_by_settings WHERE partner = 2 ORDER BY batch;
SELECT partner, po_number, verdict, missing FROM edi.orders ORDER BY partner;
SELECT partner, errors, percent_failed FROM edi.error_bursts;

SET client_min_messages = warning;
SELECT session_stream_drop('edi.live_batches');
DROP SCHEMA edi CASCADE;
DROP TABLE inbox;
