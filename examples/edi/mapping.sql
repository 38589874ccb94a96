-- The one file to change: it presents a hub's own table to the reports.
CREATE SCHEMA edi;

CREATE VIEW edi.messages AS
SELECT id,                          -- unique and not null; of any type that sorts
       partner,                     -- of any type that sorts
       message_type,                -- ORDERS, ORDRSP, DESADV, RECADV, INVOIC or another
       ts,                          -- timestamptz
       po_number,                   -- NULL if the message belongs to no order
       amount,                      -- of an invoice
       currency,
       status = 'error' AS failed
FROM edi_messages;

-- Only acknowledgements.sql needs this. It defines a stream, so it must read the table
-- itself, with immutable expressions.
CREATE VIEW edi.batches_to_acknowledge AS
SELECT partner, session(ts, '30 min') AS batch, array_agg(id ORDER BY id) AS message_ids
FROM edi_messages
WHERE message_type = 'INVOIC'
GROUP BY partner, batch;
