-- for each set type
CREATE TYPE @set@;

CREATE FUNCTION @set@_in(cstring) RETURNS @set@
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @set@_in(cstring)
    IS 'I/O';

CREATE FUNCTION @set@_out(@set@) RETURNS cstring
    AS 'MODULE_PATHNAME', 'sessions_out'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @set@_out(@set@)
    IS 'I/O';

CREATE FUNCTION @set@_recv(internal) RETURNS @set@
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @set@_recv(internal)
    IS 'I/O';

CREATE FUNCTION @set@_send(@set@) RETURNS bytea
    AS 'MODULE_PATHNAME', 'sessions_send'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @set@_send(@set@)
    IS 'I/O';

CREATE TYPE @set@ (
    INPUT = @set@_in,
    OUTPUT = @set@_out,
    RECEIVE = @set@_recv,
    SEND = @set@_send,
    ALIGNMENT = double,
    STORAGE = extended
);
COMMENT ON TYPE @set@ IS 'the sessions of one key, with @time@ bounds';

CREATE TYPE @keyed@ AS (key text, sessions @set@);
COMMENT ON TYPE @keyed@ IS 'a key and its sessions';

CREATE FUNCTION sessions_to_json(@set@) RETURNS json
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sessions_to_json(@set@)
    IS 'convert a set of sessions to json';

CREATE CAST (@set@ AS json) WITH FUNCTION sessions_to_json(@set@);
COMMENT ON CAST (@set@ AS json) IS 'an array with an object for each session';

CREATE FUNCTION sessions_to_jsonb(@set@) RETURNS jsonb
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sessions_to_jsonb(@set@)
    IS 'convert a set of sessions to jsonb';

CREATE CAST (@set@ AS jsonb) WITH FUNCTION sessions_to_jsonb(@set@);
COMMENT ON CAST (@set@ AS jsonb) IS 'an array with an object for each session';
-- end for
