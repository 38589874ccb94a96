-- for each set type
CREATE TYPE @set@_gap AS (gap @gap@, low @gap@, high @gap@);
COMMENT ON TYPE @set@_gap IS 'a suggested gap, and the range of those as good';

CREATE TYPE @set@_bin AS (pause_from @gap@, pause_to @gap@, pauses bigint, bar text);
COMMENT ON TYPE @set@_bin IS 'a line of a histogram of pauses';

CREATE FUNCTION @set@_gap_final(internal) RETURNS @set@_gap
    AS 'MODULE_PATHNAME', 'session_suggest_gap_final'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION @set@_gap_final(internal)
    IS 'aggregate final function';

CREATE FUNCTION @set@_bin_final(internal) RETURNS @set@_bin[]
    AS 'MODULE_PATHNAME', 'session_gap_histogram_final'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION @set@_bin_final(internal)
    IS 'aggregate final function';

CREATE FUNCTION session_timeline(sessions @set@, during @range@, width integer DEFAULT 60)
    RETURNS text
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION session_timeline(@set@, @range@, integer)
    IS 'the sessions of a set, drawn as one line of text';
-- end for

-- The two aggregates share a state when they have the same arguments. It holds the
-- events themselves, so there is little to gain from building it in parallel.

-- for each time type
CREATE FUNCTION session_gap_transition(internal, text, @time@) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE
    COST 4 SUPPORT session_window_support;
COMMENT ON FUNCTION session_gap_transition(internal, text, @time@)
    IS 'aggregate transition function';

CREATE AGGREGATE session_suggest_gap(key text, ts @time@) (
    SFUNC = session_gap_transition,
    STYPE = internal,
    SSPACE = 32768,
    FINALFUNC = @set@_gap_final,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE session_suggest_gap(text, @time@)
    IS 'the gap that best tells the pauses within sessions from those between them';

CREATE AGGREGATE session_gap_histogram(key text, ts @time@) (
    SFUNC = session_gap_transition,
    STYPE = internal,
    SSPACE = 32768,
    FINALFUNC = @set@_bin_final,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE session_gap_histogram(text, @time@)
    IS 'a histogram of the pauses between the events of each key';
-- end for
