CREATE TYPE session_stream_link AS ();
COMMENT ON TYPE session_stream_link
    IS 'internal: marks the view that links the parts of a stream';

CREATE FUNCTION session_stream_capture() RETURNS trigger
    AS 'MODULE_PATHNAME'
    LANGUAGE C VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION session_stream_capture()
    IS 'internal: queues a write to the source of a stream';

CREATE FUNCTION session_stream_is_late(ts timestamptz, key record) RETURNS boolean
    AS 'MODULE_PATHNAME'
    LANGUAGE C STABLE STRICT PARALLEL RESTRICTED COST 100;
COMMENT ON FUNCTION session_stream_is_late(timestamptz, record)
    IS 'internal: is a time before the frontier of its key?';

-- The planner expects 10 rows of unnest(), and the session node sizes its cache by that.
CREATE FUNCTION session_stream_times(timestamptz[]) RETURNS SETOF timestamptz
    AS 'array_unnest'
    LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE ROWS 100000;
COMMENT ON FUNCTION session_stream_times(timestamptz[])
    IS 'internal: the times in a batch of queued events';

CREATE FUNCTION session_stream_create(
        name text,
        view regclass,
        watermark_from text DEFAULT 'clock',
        watermark_delay interval DEFAULT '0',
        allowed_lateness interval DEFAULT NULL,
        retention interval DEFAULT NULL)
    RETURNS regclass
    AS 'MODULE_PATHNAME'
    LANGUAGE C VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION session_stream_create(text, regclass, text, interval, interval, interval)
    IS 'make a table of the sessions of a view, with a feed and a list of late rows';

CREATE FUNCTION session_stream_refresh(stream regclass, watermark timestamptz DEFAULT NULL)
    RETURNS bigint
    AS 'MODULE_PATHNAME'
    LANGUAGE C VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION session_stream_refresh(regclass, timestamptz)
    IS 'bring a stream up to date, and count the rows added to its feed';

CREATE FUNCTION session_stream_verify(stream regclass)
    RETURNS TABLE (problem text, session_id bigint, session jsonb)
    AS 'MODULE_PATHNAME'
    LANGUAGE C VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE ROWS 10;
COMMENT ON FUNCTION session_stream_verify(regclass)
    IS 'the sessions on which a stream and its view disagree';

CREATE FUNCTION session_stream_drop(stream regclass) RETURNS void
    AS 'MODULE_PATHNAME'
    LANGUAGE C VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION session_stream_drop(regclass)
    IS 'remove a stream, with its tables and its trigger';

CREATE FUNCTION session_stream_status() RETURNS TABLE (
        stream regclass, view regclass, owner regrole,
        watermark_from text, watermark_delay interval,
        allowed_lateness interval, retention interval,
        watermark timestamptz, backlog bigint,
        open_sessions bigint, closed_sessions bigint, final_sessions bigint,
        last_refresh timestamptz)
    AS 'MODULE_PATHNAME'
    LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE ROWS 10;
COMMENT ON FUNCTION session_stream_status()
    IS 'internal: the rows of session_streams';

CREATE VIEW session_streams AS SELECT * FROM @extschema@.session_stream_status();
GRANT SELECT ON session_streams TO PUBLIC;
COMMENT ON VIEW session_streams
    IS 'the settings and progress of each stream that you own or may monitor';
