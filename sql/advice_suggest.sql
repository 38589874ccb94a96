-- session_suggest_gap()
\set ECHO none
\i test/data/pauses.sql
\set ECHO all
SET IntervalStyle = postgres;

-- It misplaces at most 1% more of the pauses than the best gap would, and from low to high the
-- number of sessions changes by at most 5%.
SELECT name, bool_and(suggested AND excess <= 1) AS near_best, bool_and(drift <= 5) AS steady
FROM pg_temp.trials(5000, 2, true) GROUP BY name ORDER BY name COLLATE "C";

-- Traffic without sessions gets no suggestion, however much of it there is. Each reason is given
-- once in a query.
SELECT events, count(*) AS samples, count(*) FILTER (WHERE suggested) AS suggestions
FROM (VALUES (40, 20), (300, 10), (5000, 1)) size (events, samples),
     pg_temp.trials(events, samples, false)
GROUP BY events ORDER BY events;

-- Nor does scanty traffic, even with sessions.
SELECT count(*) AS samples, count(*) FILTER (WHERE suggested) AS suggestions
FROM pg_temp.trials(25, 5, true);

SELECT events, (SELECT session_suggest_gap('a', at_minute(0)) FROM generate_series(1, events))
FROM unnest('{0,1,2,1000}'::int[]) events;

-- Nor do a fast and a slow key, each of them steady, nor random events sent twice.
SELECT session_suggest_gap(period::text, i * period + pick(i, period, period / 10))
FROM generate_series(1, 1000) i, unnest('{100,1000000}'::bigint[]) period;

SELECT session_suggest_gap(key, ts)
FROM traffic t, pg_temp.events(t, 3000, 1), generate_series(1, 2) WHERE name = 'random';

CREATE TEMP TABLE visits AS
SELECT key, ts FROM traffic t, pg_temp.events(t, 5000, 1) e WHERE name = '30 s, 4 h';
SELECT (session_suggest_gap(key, ts)).* FROM visits;

-- Row order, the time zone, the time type, ties, NULL times and a NULL key change nothing,
-- and nor do a few times that are wildly wrong.
SET TimeZone = 'Australia/Lord_Howe';
SELECT session_suggest_gap(key, ts ORDER BY ts DESC) AS reversed,
       session_suggest_gap(key, ts ORDER BY md5(ts::text)) AS shuffled,
       session_suggest_gap(nullif(key, '3'), ts AT TIME ZONE 'UTC') AS without_zone,
       session_suggest_gap(key, (extract(epoch FROM ts) * 1000)::bigint) AS milliseconds
FROM visits \gx
SELECT session_suggest_gap(key, ts) AS with_ties
FROM (TABLE visits UNION ALL TABLE visits UNION ALL SELECT key, NULL FROM visits) v;
SELECT (session_suggest_gap(key, ts)).gap BETWEEN '12 min' AND '20 min' AS with_strays
FROM (TABLE visits UNION ALL SELECT DISTINCT key, timestamptz 'epoch' FROM visits
      UNION ALL SELECT DISTINCT key, timestamptz '2099-01-01 00:00+00' FROM visits) v;

-- The sessions themselves keep the promise about low and high. A shallow valley has a narrow
-- floor.
SELECT name, round(extract(epoch FROM high) / extract(epoch FROM low)) AS high_over_low,
       round(100.0 * at_low / at_gap) AS percent_at_low,
       round(100.0 * at_high / at_gap) AS percent_at_high
FROM traffic t,
     LATERAL (SELECT (session_suggest_gap(key, ts)).* FROM pg_temp.events(t, 5000, 1)) s,
     LATERAL (SELECT sum(num_sessions(l)), sum(num_sessions(g)), sum(num_sessions(h))
              FROM (SELECT session_window(ts, low) AS l, session_window(ts, gap) AS g,
                           session_window(ts, high) AS h
                    FROM pg_temp.events(t, 5000, 1) GROUP BY key) k) n (at_low, at_gap, at_high)
WHERE name IN ('10 s, 10 min', '30 s, 4 h', '50 ms, 1 min') ORDER BY 2;

-- However wide the valley, the gap is about twice the longest pause within a batch, 2 minutes.
SELECT hours, (session_suggest_gap('a', at_minute(batch * hours * 60 + i + pick(batch, i, 60) / 60.0))).*
FROM unnest('{2,24,2400}'::int[]) hours, generate_series(1, 30) batch, generate_series(1, 10) i
GROUP BY hours ORDER BY hours;

-- A slope that trails off into a wide, level floor, as people's pauses do: the quarters of the
-- keys agree, though the floor's lowest point is anywhere.
SELECT count(gap) AS suggestions, max(gap) <= 2 * min(gap) AS agree, max(gap) < '1 hour' AS low_end
FROM (SELECT (session_suggest_gap(key::text, to_timestamp(seconds))).gap
      FROM (SELECT i % 40, sum(pause) OVER (PARTITION BY i % 40 ORDER BY i)
            FROM generate_series(1, 20000) i, pg_temp.uniform(i, 1) u,
                 pg_temp.pause(CASE WHEN u < 0.88 THEN '(lognormal,15,1.2)'
                                    WHEN u < 0.9 THEN '(loguniform,60,8)'
                                    ELSE '(lognormal,400000,1)' END::pg_temp.law,
                               pg_temp.uniform(i, 2), pg_temp.uniform(i, 3)) pause) e (key, seconds)
      GROUP BY key % 4) q;

-- Work that shades into the next day's, as commits do. The counts fall nowhere below the day's
-- peak, so the valley is only a step in its side.
SELECT count(gap) AS suggestions, max(gap) <= 2 * min(gap) AS agree,
       bool_and(gap BETWEEN '2 hours' AND '8 hours') AS before_the_step
FROM (SELECT (session_suggest_gap(key::text, to_timestamp(seconds))).gap
      FROM (SELECT i % 40, sum(pause) OVER (PARTITION BY i % 40 ORDER BY i)
            FROM generate_series(1, 12000) i,
                 pg_temp.pause(CASE WHEN pg_temp.uniform(i, 1) < 0.6 THEN '(loguniform,60,7)'
                                    ELSE '(lognormal,86400,0.4)' END::pg_temp.law,
                               pg_temp.uniform(i, 2), pg_temp.uniform(i, 3)) pause) e (key, seconds)
      GROUP BY key % 4) q;

-- An echo after one event in twenty does not make sessions of random traffic.
SELECT session_suggest_gap(key, ts + echo * interval '1 ms')
FROM traffic t, pg_temp.events(t, 5000, 1) WITH ORDINALITY e (key, ts, begins, i),
     generate_series(0, (i % 20 = 0)::int) echo
WHERE name = 'random';

-- Of two valleys, one that only sets apart the rows of a click is not taken for being wider.
SELECT (session_suggest_gap('a', at_minute(visit * 600 + click) + echo * interval '1 us')).gap
FROM generate_series(1, 50) visit, generate_series(1, 20) click,
     generate_series(0, (click % 5 = 0)::int) echo;

-- Dates get whole days: five days running, every four weeks.
SELECT (session_suggest_gap('a', date '2020-01-06' + 28 * month + day)).*
FROM generate_series(0, 39) month, generate_series(0, 4) day;

-- A minute between events, and only a few between batches.  Two might be a missed heartbeat.
SELECT apart, (session_suggest_gap('a', at_minute(batch * (9 + apart) + i))).*
FROM unnest('{2,5,8}'::int[]) apart, generate_series(1, 100) batch, generate_series(1, 10) i
GROUP BY apart ORDER BY apart;

-- Batches 2 to 6 hours apart, and so fast that rounding to minutes leaves mostly ties.
SELECT *
FROM (SELECT (session_suggest_gap('a', date_trunc('minute', at_minute(minutes), 'UTC'))).*
      FROM generate_series(1, 500) batch, generate_series(1, 10) i,
           LATERAL (SELECT batch * 240 + pick(batch, 1, 7200) / 60.0 + i / 100.0) m (minutes)) s;

-- Pauses that a bigint cannot hold.
SELECT low <= gap AND gap <= high AND low > 1 AS in_order
FROM (SELECT (session_suggest_gap(key::text, edge + i)).*
      FROM generate_series(1, 9) key, generate_series(0, 7) i,
           unnest('{-9223372036854775808,9223372036854775800}'::bigint[]) edge) s;

-- The final function leaves its state fit for more rows, and for the other aggregate.
SELECT running = (SELECT session_suggest_gap(key, ts) FROM visits) AS same
FROM (SELECT key, session_suggest_gap(key, ts) OVER (ORDER BY key) AS running FROM visits) w
WHERE key = '9' LIMIT 1;
SELECT (session_suggest_gap(key, ts)).gap, cardinality(session_gap_histogram(key, ts))
FROM visits;

-- A hashed aggregation would hold the events of all its groups at once.
SELECT plan_has('SELECT session_suggest_gap(key, ts) FROM visits GROUP BY key', 'HashAggregate');

SELECT error_of($$SELECT session_suggest_gap('a', timestamptz 'infinity')$$);
SELECT error_of($$SELECT session_gap_histogram('a', date '-infinity')$$);
