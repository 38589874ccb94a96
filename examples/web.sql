-- Web visits, with a gap that depends on the row: 30 minutes for premium users, 5 for others.
-- Both of these synthetic users view pages at the same times.
CREATE TEMP TABLE page_views AS
SELECT visitor, premium, page, timestamptz '2026-03-02 09:00+00' + minute * interval '1 min' AS ts
FROM (VALUES ('premium user', true), ('free user', false)) v (visitor, premium),
     (VALUES (0, '/'), (2, '/search'), (14, '/item'), (17, '/cart'), (70, '/orders')) p (minute, page);

-- One branch must say "interval", or CASE would give text.
SELECT visitor,
       session(ts, CASE WHEN premium THEN interval '30 min' ELSE '5 min' END) AS visit,
       string_agg(page, ' ' ORDER BY ts) AS pages
FROM page_views
GROUP BY visitor, visit
ORDER BY visitor, visit;
