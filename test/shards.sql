-- What the tests of postgres_fdw and Citus share: events in a local table, and a check.
CREATE TABLE local_events AS
SELECT id, 'site ' || (hashint4(id) & 3) AS site, 'partner ' || (hashint4(-id) & 15) AS partner,
       timestamptz '2026-03-02 00:00Z' + (hashint8(id * 7) & 16383) * interval '1 min' AS ts
FROM generate_series(1, 8000) id;

-- 'right' if a query on "events" gives what it gives on the local table; else the SQLSTATE.
CREATE FUNCTION outcome(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    rows text[];
    answers text[] := '{}';
    source text;
    r record;
BEGIN
    FOREACH source IN ARRAY '{events, local_events}'::text[] LOOP
        rows := '{}';
        FOR r IN EXECUTE format(query, source) LOOP
            rows := rows || r::text;
        END LOOP;
        ASSERT cardinality(rows) > 0;
        answers := answers || ARRAY(SELECT unnest(rows) ORDER BY 1)::text;
    END LOOP;
    RETURN CASE WHEN answers[1] = answers[2] THEN 'right' ELSE 'wrong' END;
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;
