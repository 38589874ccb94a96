-- Processing time is a column like any other. Use clock_timestamp(): now() stands still
-- throughout a transaction.
CREATE TEMP TABLE readings (
    device     text,
    taken_at   timestamptz,
    arrived_at timestamptz NOT NULL DEFAULT clock_timestamp()
);

-- A synthetic device takes a reading every hour, and uploads them in two lots.
INSERT INTO readings (device, taken_at)
SELECT 'meter', generate_series(timestamptz '2026-03-02 00:00+00', '2026-03-02 05:00+00', '1 hour');
DO 'BEGIN PERFORM pg_sleep(1.1); END';
INSERT INTO readings (device, taken_at)
SELECT 'meter', generate_series(timestamptz '2026-03-02 06:00+00', '2026-03-02 08:00+00', '1 hour');

-- By event time the device was never down: one session.
SELECT device, count(*) AS readings, min(taken_at) AS first, max(taken_at) AS last
FROM readings GROUP BY device, session(taken_at, '90 min');

-- By processing time there is a session for each upload.
SELECT device, count(*) AS readings, min(taken_at) AS first, max(taken_at) AS last
FROM readings GROUP BY device, session(arrived_at, '1 s') ORDER BY min(arrived_at);
