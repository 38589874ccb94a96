-- The one view to change: it presents a hub's own table to the reports.
--
-- Keep it to a single table and immutable expressions, so that a stream can follow it.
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
