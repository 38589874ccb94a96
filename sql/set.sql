-- Sets as values: text, JSON, operators and functions.
SET datestyle = 'German';
SET timezone = 'Asia/Kathmandu';

-- Output is ISO and UTC under any settings. Input takes any offset and field order.
SELECT '[{"events": 2, "session_end": "2026-03-02T15:00:00.5+05:30",
          "session_start": "2026-03-02T09:00:00Z", "last_event": "2026-03-02 01:00:01-08"}]'::tstzsessions;
SELECT '[]'::tssessions, num_sessions('[]'::tssessions), num_events('[]'::tssessions);

-- The ends of time survive a round trip.
SELECT w, w::text::tstzsessions = w AS same
FROM (SELECT session_window(ts, '1 us') AS w
      FROM unnest('{4714-11-24 00:00:00+00 BC, 0001-01-01 00:00:00+00, 294276-12-31 23:59:59.999998+00}'::timestamptz[]) ts
      GROUP BY ts ORDER BY ts) s;
SELECT w::text::tssessions = w AS same FROM (SELECT session_window(date '0044-03-15 BC', '1 day') AS w) s;

SET datestyle = 'ISO';
SET timezone = 'UTC';
SELECT session_window(t, 30) AS w FROM unnest('{0, 10, 100, 130}'::int[]) t \gset
\set w '''' :w '''::int8sessions'

SELECT (:w)::jsonb -> 0 AS jsonb, to_jsonb(ROW(:w)) #> '{f1, 1, session_start}' AS nested;
SELECT num_sessions(:w), num_events(:w);
SELECT * FROM sessions(:w);
SELECT sessions(:w);
SELECT * FROM sessions(:w) WITH ORDINALITY WHERE events = 1;
SELECT * FROM session_pauses(:w);
SELECT t, session_at(:w, t) FROM unnest('{-1, 0, 39, 40, 129, 130, 160}'::int[]) t;
SELECT :w + '[]' = :w AS empty_adds_nothing, num_events(:w + :w) AS doubled;
SELECT count(*) FROM sessions(NULL::int8sessions);
SELECT * FROM sessions(ARRAY[NULL, ('no set', NULL), ('empty', '[]'), ('a', :w)]::int8keyedsessions[]);
SELECT plan_has(format('SELECT * FROM sessions(%L::int8sessions)', :w), 'rows=3 ', 'COSTS') AS estimated;

-- sessions() of a column, in each way that FROM can use it
CREATE TEMP TABLE two AS SELECT 1 AS k, :w AS w UNION ALL SELECT 2, NULL;
SELECT k, s.events FROM two LEFT JOIN LATERAL sessions(w) s ON s.session_start > k ORDER BY k;
SELECT s FROM two, sessions(w) s WHERE s.events = 2;
SELECT k, (SELECT sum(events) FROM sessions(w) WHERE last_event < 130) FROM two FOR UPDATE;

-- Ranges equal the server's own.
SELECT ROW(session_at(session_window(at_minute(0), '1 min'), at_minute(0)))::record
           *= ROW(tstzrange(at_minute(0), at_minute(1)))::record AS tstzrange,
       ROW(session_at(session_window(date '2026-01-01', '1 day'), '2026-01-01'))::record
           *= ROW(tsrange('2026-01-01', '2026-01-02'))::record AS tsrange,
       ROW(session_at(session_window(1, 2), 1))::record *= ROW(int8range(1, 3))::record AS int8range;

-- Sets order as the arrays of their sessions do.
CREATE TEMP TABLE sets AS
SELECT w, ARRAY(SELECT unnest(ARRAY(SELECT ARRAY[session_start, last_event, session_end, events] FROM sessions(w)))) AS a
FROM (SELECT session_window(pick(i, 1, 4), 1 + pick(i, 2, 2)) AS w
      FROM generate_series(1, 200) i GROUP BY pick(i, 3, 70)) g;
SELECT bool_and((x.w = y.w, x.w <> y.w, x.w < y.w, x.w <= y.w, x.w > y.w, x.w >= y.w)
              = (x.a = y.a, x.a <> y.a, x.a < y.a, x.a <= y.a, x.a > y.a, x.a >= y.a)) AS agree
FROM sets x, sets y;

-- Indexes, hash partitions, and sets large enough to be toasted
CREATE TEMP TABLE kept (w int8sessions) PARTITION BY HASH (w);
CREATE TEMP TABLE kept_0 PARTITION OF kept FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TEMP TABLE kept_1 PARTITION OF kept FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE INDEX ON kept USING hash (w);
INSERT INTO kept SELECT session_window(n, g) FROM events GROUP BY k HAVING count(n) > 0;
CREATE INDEX ON sets (w);
SET enable_seqscan = off;
SELECT count(*) AS sets, count(*) FILTER (WHERE (SELECT count(*) FROM kept WHERE w = g.w) = 1) AS found,
       max(num_sessions(w)) AS largest
FROM (SELECT session_window(n, g) AS w FROM events GROUP BY k HAVING count(n) > 0) g;
SELECT bool_and((SELECT count(*) FROM sets WHERE w < x.w) = (SELECT count(*) FROM sets WHERE a < x.a)) AS agree
FROM sets x;

-- Every object is described.
SELECT pg_describe_object(classid, objid, 0) AS undescribed
FROM pg_depend d
WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'sessionwin') AND deptype = 'e'
  AND classid <> 'pg_opfamily'::regclass
  AND NOT EXISTS (SELECT FROM pg_description WHERE (classoid, objoid) = (classid, objid))
  AND NOT EXISTS (SELECT FROM pg_depend i WHERE (i.classid, i.objid, i.deptype) = (d.classid, d.objid, 'i'));
