CREATE FUNCTION sessions_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sessions_support(internal)
    IS 'planner support for sessions()';

-- for each set type
CREATE FUNCTION sessions(@set@) RETURNS TABLE (
        session_start @time@, last_event @time@, session_end @time@, events bigint)
    AS 'MODULE_PATHNAME', 'sessions_rows'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE ROWS 10 SUPPORT sessions_support;
COMMENT ON FUNCTION sessions(@set@)
    IS 'the sessions of a set, in time order';

CREATE FUNCTION sessions(@keyed@[]) RETURNS TABLE (
        key text,
        session_start @time@, last_event @time@, session_end @time@, events bigint)
    AS 'MODULE_PATHNAME', 'sessions_keyed_rows'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE ROWS 1000 SUPPORT sessions_support;
COMMENT ON FUNCTION sessions(@keyed@[])
    IS 'the sessions of each key, in time order';

CREATE FUNCTION session_pauses(@set@) RETURNS TABLE (pause_start @time@, pause_end @time@)
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE ROWS 10;
COMMENT ON FUNCTION session_pauses(@set@)
    IS 'the silences between the sessions of a set';
-- end for
