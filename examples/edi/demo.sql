-- make demo: the EDI reports on the synthetic sample. Needs an otherwise empty database
-- that has the extension.
SET TimeZone = 'UTC';
\ir sample.sql
\ir mapping.sql
\ir reports.sql
\pset footer off

SELECT count(*) AS messages, count(DISTINCT partner) AS partners FROM edi.messages \gset
\qecho A synthetic sample of :messages EDI messages from :partners partners. Times are UTC.
\qecho
\qecho '== 17 March, with a gap of 30 minutes'
\qecho '   | a session starts   = it is active   - it waits out its gap'
\qecho
SELECT partner,
       session_timeline(session_window(ts, '30 min'), '[2026-03-17,2026-03-18)', 60)
           AS "00:00          06:00          12:00          18:00          "
FROM edi.messages GROUP BY partner ORDER BY partner;

\qecho '== Which gap suits invoices?'
\qecho
SELECT coalesce(partner, 'all') AS partner, (session_suggest_gap(partner, ts)).*
FROM edi.messages m WHERE message_type = 'INVOIC' GROUP BY ROLLUP (partner) ORDER BY m.partner;

\qecho '== Invoice batches that began on 17 March; the last crosses midnight'
\qecho
SELECT partner, lower(batch)::time AS began, duration, invoices, totals
FROM edi.batches_on('2026-03-17') ORDER BY batch;

\qecho '== Invoice batches by partner'
\qecho
SELECT partner, batches, avg_size AS size, avg_duration AS duration, avg_interval AS every,
       acks_saved || ' (' || percent_saved || '%)' AS "APERAKs saved"
FROM edi.partner_summary ORDER BY partner;

\qecho '== DELTA sends slowly: the same day with its own gap of one hour'
\qecho
INSERT INTO edi.partner_settings VALUES ('DELTA', '1 hour');
SELECT partner, lower(batch)::time AS began, duration, invoices, totals
FROM edi.batches_by_settings WHERE partner = 'DELTA' AND lower(batch)::date = '2026-03-17';

\qecho '== Purchase orders, with a gap of 7 days'
\qecho
SELECT verdict, count(*) AS orders FROM edi.orders GROUP BY verdict ORDER BY 2 DESC, 1;

\qecho '== The orders of EMBER; the first paused for 10 days'
\qecho
SELECT po_number, verdict, array_to_string(missing, ' ') AS missing,
       session_timeline(sessions, '[2026-02-24,2026-03-23)', 27) AS "24 Feb               22 Mar"
FROM edi.orders WHERE partner = 'EMBER' ORDER BY po_number;

\qecho '== Error bursts'
\qecho
SELECT partner, first_error::timestamp, duration, array_to_string(message_types, ' ') AS type,
       errors, percent_failed || '%' AS rate
FROM edi.error_bursts ORDER BY first_error;

\qecho '== Grouped APERAK: three new invoices from ACME, and then a late one'
\qecho
\ir acknowledgements.sql
INSERT INTO edi_messages (partner, message_type, ts)
SELECT 'ACME', 'INVOIC', date '2026-03-23' + unnest('{09:00,09:04,09:11}'::time[]);
SELECT edi.queue_acknowledgements() \gset
INSERT INTO edi_messages (partner, message_type, ts) VALUES ('ACME', 'INVOIC', '2026-03-23 09:07');
SELECT edi.queue_acknowledgements() \gset
SELECT id AS aperak, partner, lower(batch)::timestamp AS batch, message_ids, follow_up
FROM edi.acknowledgements ORDER BY id;

\ir late_invoice.sql
