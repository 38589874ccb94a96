-- The aggregates that keep every event refuse to keep more than 1 GB. Long keys are the
-- quickest way there.
SELECT error_of($$
    SELECT session_suggest_gap(i || padding, i::bigint)
    FROM generate_series(1, 1000) i, repeat('.', 2000000) padding$$);
