-- Step by step, the feed and the late list equal what Flink emitted.
CREATE SCHEMA stream_flink;
SET search_path = stream_flink, public;

\set cases `cat test/data/flink/*.json | tr -d '\n' | sed 's/}{/},{/g'`
CREATE TABLE cases AS SELECT value AS c FROM jsonb_array_elements(('[' || :'cases' || ']')::jsonb);

CREATE FUNCTION ms(n bigint) RETURNS timestamptz RETURN to_timestamp(0) + n * interval '1 ms';
CREATE TABLE source (key text, ts timestamptz, gap interval, value bigint);
CREATE INDEX ON source (key, ts);
CREATE VIEW windows AS
SELECT key, session(ts, gap) AS s, count(*), sum(value) FROM source GROUP BY key, s;

CREATE FUNCTION replay(c jsonb, OUT fired int, OUT late int, OUT wrong_steps int[])
LANGUAGE plpgsql AS $$
DECLARE
    step jsonb;
    expected jsonb;
    ours text[];
    theirs text[];
BEGIN
    SELECT 0, 0, '{}' INTO fired, late, wrong_steps;
    DELETE FROM source;
    PERFORM session_stream_create('live', 'windows', 'manual',
        allowed_lateness => (c->>'allowed_lateness_ms')::bigint * interval '1 ms');

    FOR expected IN SELECT jsonb_array_elements(c->'expected') LOOP
        step := c->'steps'->(expected->>'step')::int;
        INSERT INTO source SELECT key, ms(ts_ms), gap_ms * interval '1 ms', value
        FROM jsonb_to_recordset(step->'events') e(key text, ts_ms bigint, gap_ms int, value int);
        PERFORM session_stream_refresh('live'::text, ms((step->>'watermark_ms')::bigint));

        WITH f AS (DELETE FROM live_feed RETURNING *), l AS (DELETE FROM live_late RETURNING *)
        SELECT array_agg(r ORDER BY r) INTO ours FROM (
            SELECT (key, s, count, sum)::text FROM f WHERE change <> 'retracted'
            UNION ALL SELECT (key, event_time)::text FROM l) rows(r);
        SELECT array_agg(r ORDER BY r) INTO theirs FROM (
            SELECT (key, tstzrange(ms(start_ms), ms(end_ms)), count, sum)::text
            FROM jsonb_to_recordset(expected->'fired')
                 f(key text, start_ms bigint, end_ms bigint, count int, sum int)
            UNION ALL SELECT (key, ms(ts_ms))::text
            FROM jsonb_to_recordset(expected->'late') l(key text, ts_ms bigint)) rows(r);

        fired := fired + jsonb_array_length(expected->'fired');
        late := late + jsonb_array_length(expected->'late');
        IF ours IS DISTINCT FROM theirs THEN
            wrong_steps := wrong_steps || (expected->>'step')::int;
        END IF;
    END LOOP;
    PERFORM session_stream_drop('live'::text);
END $$;

SELECT c->>'name' AS name, jsonb_array_length(c->'steps') AS steps, r.*
FROM cases, replay(c) r ORDER BY c->>'name' COLLATE "C";

SET client_min_messages = warning;
DROP SCHEMA stream_flink CASCADE;
