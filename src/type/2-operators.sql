-- for each set type
CREATE FUNCTION sessions_eq(@set@, @set@) RETURNS boolean
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sessions_eq(@set@, @set@)
    IS 'implementation of = operator';

CREATE OPERATOR = (
    FUNCTION = sessions_eq, LEFTARG = @set@, RIGHTARG = @set@,
    COMMUTATOR = =, NEGATOR = <>, RESTRICT = eqsel, JOIN = eqjoinsel, HASHES, MERGES
);
COMMENT ON OPERATOR = (@set@, @set@) IS 'equal';

CREATE FUNCTION sessions_ne(@set@, @set@) RETURNS boolean
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sessions_ne(@set@, @set@)
    IS 'implementation of <> operator';

CREATE OPERATOR <> (
    FUNCTION = sessions_ne, LEFTARG = @set@, RIGHTARG = @set@,
    COMMUTATOR = <>, NEGATOR = =, RESTRICT = neqsel, JOIN = neqjoinsel
);
COMMENT ON OPERATOR <> (@set@, @set@) IS 'not equal';

CREATE FUNCTION sessions_lt(@set@, @set@) RETURNS boolean
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sessions_lt(@set@, @set@)
    IS 'implementation of < operator';

CREATE OPERATOR < (
    FUNCTION = sessions_lt, LEFTARG = @set@, RIGHTARG = @set@,
    COMMUTATOR = >, NEGATOR = >=, RESTRICT = scalarltsel, JOIN = scalarltjoinsel
);
COMMENT ON OPERATOR < (@set@, @set@) IS 'less than';

CREATE FUNCTION sessions_le(@set@, @set@) RETURNS boolean
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sessions_le(@set@, @set@)
    IS 'implementation of <= operator';

CREATE OPERATOR <= (
    FUNCTION = sessions_le, LEFTARG = @set@, RIGHTARG = @set@,
    COMMUTATOR = >=, NEGATOR = >, RESTRICT = scalarlesel, JOIN = scalarlejoinsel
);
COMMENT ON OPERATOR <= (@set@, @set@) IS 'less than or equal';

CREATE FUNCTION sessions_gt(@set@, @set@) RETURNS boolean
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sessions_gt(@set@, @set@)
    IS 'implementation of > operator';

CREATE OPERATOR > (
    FUNCTION = sessions_gt, LEFTARG = @set@, RIGHTARG = @set@,
    COMMUTATOR = <, NEGATOR = <=, RESTRICT = scalargtsel, JOIN = scalargtjoinsel
);
COMMENT ON OPERATOR > (@set@, @set@) IS 'greater than';

CREATE FUNCTION sessions_ge(@set@, @set@) RETURNS boolean
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sessions_ge(@set@, @set@)
    IS 'implementation of >= operator';

CREATE OPERATOR >= (
    FUNCTION = sessions_ge, LEFTARG = @set@, RIGHTARG = @set@,
    COMMUTATOR = <=, NEGATOR = <, RESTRICT = scalargesel, JOIN = scalargejoinsel
);
COMMENT ON OPERATOR >= (@set@, @set@) IS 'greater than or equal';

CREATE FUNCTION sessions_cmp(@set@, @set@) RETURNS integer
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sessions_cmp(@set@, @set@)
    IS 'less-equal-greater';

CREATE OPERATOR CLASS @set@_ops DEFAULT FOR TYPE @set@ USING btree AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
    FUNCTION 1 sessions_cmp(@set@, @set@);
COMMENT ON OPERATOR CLASS @set@_ops USING btree IS 'sets in order of their sessions';

CREATE FUNCTION sessions_hash(@set@) RETURNS integer
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sessions_hash(@set@)
    IS 'hash';

CREATE FUNCTION sessions_hash_extended(@set@, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sessions_hash_extended(@set@, bigint)
    IS 'hash';

CREATE OPERATOR CLASS @set@_ops DEFAULT FOR TYPE @set@ USING hash AS
    OPERATOR 1 =,
    FUNCTION 1 sessions_hash(@set@),
    FUNCTION 2 sessions_hash_extended(@set@, bigint);
COMMENT ON OPERATOR CLASS @set@_ops USING hash IS 'sets by equality';

CREATE FUNCTION sessions_add(@set@, @set@) RETURNS @set@
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION sessions_add(@set@, @set@)
    IS 'implementation of + operator';

CREATE OPERATOR + (
    FUNCTION = sessions_add, LEFTARG = @set@, RIGHTARG = @set@, COMMUTATOR = +
);
COMMENT ON OPERATOR + (@set@, @set@)
    IS 'the sessions that the events of both sets would give';

CREATE FUNCTION session_at(sessions @set@, ts @time@) RETURNS @range@
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION session_at(@set@, @time@)
    IS 'the session that holds a time, or null';

CREATE FUNCTION num_sessions(@set@) RETURNS bigint
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION num_sessions(@set@)
    IS 'number of sessions in a set';

CREATE FUNCTION num_events(@set@) RETURNS bigint
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION num_events(@set@)
    IS 'number of events in a set';
-- end for
