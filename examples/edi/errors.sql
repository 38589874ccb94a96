-- Error bursts: ten or more failed messages from one partner, less than 2 minutes apart.
--
-- Only the failures are sessionized. Steady good traffic would join everything into one
-- long session, in which a burst is lost. The rate counts that traffic again.
CREATE VIEW edi.error_bursts AS
SELECT partner, first_error, last_error - first_error AS duration, message_types,
       errors, messages, round(100.0 * errors / messages) AS percent_failed
FROM (SELECT partner, min(ts) AS first_error, max(ts) AS last_error, count(*) AS errors,
             array_agg(DISTINCT message_type) AS message_types
      FROM edi.messages
      WHERE failed AND ts IS NOT NULL
      GROUP BY partner, session(ts, '2 min')
      HAVING count(*) >= 10) b,
     LATERAL (SELECT count(*) AS messages FROM edi.messages m
              WHERE m.partner = b.partner AND m.ts BETWEEN first_error AND last_error) m;
