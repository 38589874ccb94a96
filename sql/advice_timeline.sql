-- session_timeline()
CREATE TEMP TABLE drawn AS
SELECT session_window(n, 5) AS n, session_window(at_minute(n), '5 min') AS ts,
       session_window(date '2026-03-01' + n::int, '5 days') AS day
FROM unnest('{2,4,8,20,25,40,41}'::bigint[]) n;

-- One column for each tick, in every time type.
SELECT session_timeline(n, '[0,50)', 50), session_timeline(ts, tstzrange(at_minute(0), at_minute(50)), 50),
       session_timeline(day, '[2026-03-01,2026-04-20)', 50)
FROM drawn \gx

-- Other scales, periods that cut a session or miss them all, and missing bounds.
SELECT during, width, session_timeline(n, during, width)
FROM drawn, (VALUES ('[0,50)'::int8range, 25), ('[0,60)', 4), ('[0,50)', 1), ('[0,15)', 45),
                    ('[4,22)', 18), ('[10,18)', 8), ('[100,200)', 10), ('(,)', 44),
                    ('[20,)', 26), ('[100,)', 10), ('(,0)', 10),
                    ('[-9223372036854775808,9223372036854775807)', 11)) v (during, width);

SELECT session_timeline(ts, '[-infinity,infinity]', 44) = session_timeline(n, '(,)', 44) AS infinite,
       session_timeline(ts, tstzrange(at_minute(20), at_minute(25), '[]'), 5) AS closed,
       session_timeline(ts, tstzrange(at_minute(20), at_minute(25), '()'), 5) AS open,
       length(session_timeline(ts, '(,)')) AS default_width,
       session_timeline('[]'::tstzsessions, '(,)', 5) AS no_sessions
FROM drawn;

-- A digit counts the sessions that start in a column.
SELECT session_timeline(session_window(100 * col + 2 * i, 1::bigint), '[100,1300)', 12)
FROM generate_series(1, 12) col, generate_series(1, col) i;

-- No session is lost, at any width.
SELECT count(*) AS timelines,
       bool_and(length(line) = width AND line ~ '^[-.=|2-9]+$') AS well_formed,
       bool_and(sessions = (SELECT sum(mark::int)
                            FROM string_to_table(translate(line, '|.-=', '1000'), NULL) mark))
           AS complete
FROM (SELECT session_window(ts, '3 days') AS w, num_sessions(session_window(ts, '3 days')) AS sessions
      FROM events GROUP BY k) s,
     unnest('{1,7,60,333}'::int[]) width, session_timeline(w, '(,)', width) line
WHERE w IS NOT NULL;

SELECT error_of(format('SELECT session_timeline(n, %L, %s) FROM drawn', during, width))
FROM (VALUES ('empty', 60), ('(,)', 0), ('(,)', -1), ('(,)', 10001), ('(,)', 10000)) v (during, width);
