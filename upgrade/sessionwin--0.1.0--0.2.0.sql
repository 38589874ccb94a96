\echo Use "ALTER EXTENSION sessionwin UPDATE TO '0.2.0'" to load this file. \quit

-- src/aggregate

ALTER FUNCTION session_merge_transition(internal, tstzsessions)
    SUPPORT session_window_support;
ALTER FUNCTION session_merge_transition(internal, tssessions)
    SUPPORT session_window_support;
ALTER FUNCTION session_merge_transition(internal, int8sessions)
    SUPPORT session_window_support;
ALTER FUNCTION session_keyed_transition(internal, text, timestamptz, interval)
    SUPPORT session_window_support;
ALTER FUNCTION session_keyed_transition(internal, text, timestamp, interval)
    SUPPORT session_window_support;
ALTER FUNCTION session_keyed_transition(internal, text, bigint, bigint)
    SUPPORT session_window_support;
ALTER FUNCTION session_keyed_transition(internal, text, date, interval)
    SUPPORT session_window_support;

-- src/advice

ALTER FUNCTION session_gap_transition(internal, text, timestamptz)
    SUPPORT session_window_support;
ALTER FUNCTION session_gap_transition(internal, text, timestamp)
    SUPPORT session_window_support;
ALTER FUNCTION session_gap_transition(internal, text, bigint)
    SUPPORT session_window_support;
ALTER FUNCTION session_gap_transition(internal, text, date)
    SUPPORT session_window_support;

-- src/type/4-coverage.sql

CREATE FUNCTION session_coverage(tstzsessions) RETURNS tstzmultirange
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION session_coverage(tstzsessions)
    IS 'the times that the sessions of a set cover';

CREATE FUNCTION session_coverage(tssessions) RETURNS tsmultirange
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION session_coverage(tssessions)
    IS 'the times that the sessions of a set cover';

CREATE FUNCTION session_coverage(int8sessions) RETURNS int8multirange
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION session_coverage(int8sessions)
    IS 'the times that the sessions of a set cover';


-- src/aggregate/first_last.sql

CREATE FUNCTION session_edge_combine(internal, internal) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION session_edge_combine(internal, internal)
    IS 'aggregate combine function';

CREATE FUNCTION session_edge_serialize(internal) RETURNS bytea
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION session_edge_serialize(internal)
    IS 'aggregate serial function';

CREATE FUNCTION session_edge_deserialize(bytea, internal) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION session_edge_deserialize(bytea, internal)
    IS 'aggregate deserial function';

CREATE FUNCTION session_edge_final(internal, anyelement, timestamptz) RETURNS anyelement
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION session_edge_final(internal, anyelement, timestamptz)
    IS 'aggregate final function';

CREATE FUNCTION session_first_transition(internal, anyelement, timestamptz) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION session_first_transition(internal, anyelement, timestamptz)
    IS 'aggregate transition function';

CREATE AGGREGATE session_first(value anyelement, ts timestamptz) (
    SFUNC = session_first_transition,
    STYPE = internal,
    SSPACE = 128,
    FINALFUNC = session_edge_final,
    FINALFUNC_EXTRA,
    COMBINEFUNC = session_edge_combine,
    SERIALFUNC = session_edge_serialize,
    DESERIALFUNC = session_edge_deserialize,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE session_first(anyelement, timestamptz)
    IS 'the value at the earliest time';

CREATE FUNCTION session_last_transition(internal, anyelement, timestamptz) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION session_last_transition(internal, anyelement, timestamptz)
    IS 'aggregate transition function';

CREATE AGGREGATE session_last(value anyelement, ts timestamptz) (
    SFUNC = session_last_transition,
    STYPE = internal,
    SSPACE = 128,
    FINALFUNC = session_edge_final,
    FINALFUNC_EXTRA,
    COMBINEFUNC = session_edge_combine,
    SERIALFUNC = session_edge_serialize,
    DESERIALFUNC = session_edge_deserialize,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE session_last(anyelement, timestamptz)
    IS 'the value at the latest time';

CREATE FUNCTION session_edge_final(internal, anyelement, timestamp) RETURNS anyelement
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION session_edge_final(internal, anyelement, timestamp)
    IS 'aggregate final function';

CREATE FUNCTION session_first_transition(internal, anyelement, timestamp) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION session_first_transition(internal, anyelement, timestamp)
    IS 'aggregate transition function';

CREATE AGGREGATE session_first(value anyelement, ts timestamp) (
    SFUNC = session_first_transition,
    STYPE = internal,
    SSPACE = 128,
    FINALFUNC = session_edge_final,
    FINALFUNC_EXTRA,
    COMBINEFUNC = session_edge_combine,
    SERIALFUNC = session_edge_serialize,
    DESERIALFUNC = session_edge_deserialize,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE session_first(anyelement, timestamp)
    IS 'the value at the earliest time';

CREATE FUNCTION session_last_transition(internal, anyelement, timestamp) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION session_last_transition(internal, anyelement, timestamp)
    IS 'aggregate transition function';

CREATE AGGREGATE session_last(value anyelement, ts timestamp) (
    SFUNC = session_last_transition,
    STYPE = internal,
    SSPACE = 128,
    FINALFUNC = session_edge_final,
    FINALFUNC_EXTRA,
    COMBINEFUNC = session_edge_combine,
    SERIALFUNC = session_edge_serialize,
    DESERIALFUNC = session_edge_deserialize,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE session_last(anyelement, timestamp)
    IS 'the value at the latest time';

CREATE FUNCTION session_edge_final(internal, anyelement, bigint) RETURNS anyelement
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION session_edge_final(internal, anyelement, bigint)
    IS 'aggregate final function';

CREATE FUNCTION session_first_transition(internal, anyelement, bigint) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION session_first_transition(internal, anyelement, bigint)
    IS 'aggregate transition function';

CREATE AGGREGATE session_first(value anyelement, ts bigint) (
    SFUNC = session_first_transition,
    STYPE = internal,
    SSPACE = 128,
    FINALFUNC = session_edge_final,
    FINALFUNC_EXTRA,
    COMBINEFUNC = session_edge_combine,
    SERIALFUNC = session_edge_serialize,
    DESERIALFUNC = session_edge_deserialize,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE session_first(anyelement, bigint)
    IS 'the value at the earliest time';

CREATE FUNCTION session_last_transition(internal, anyelement, bigint) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION session_last_transition(internal, anyelement, bigint)
    IS 'aggregate transition function';

CREATE AGGREGATE session_last(value anyelement, ts bigint) (
    SFUNC = session_last_transition,
    STYPE = internal,
    SSPACE = 128,
    FINALFUNC = session_edge_final,
    FINALFUNC_EXTRA,
    COMBINEFUNC = session_edge_combine,
    SERIALFUNC = session_edge_serialize,
    DESERIALFUNC = session_edge_deserialize,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE session_last(anyelement, bigint)
    IS 'the value at the latest time';

CREATE FUNCTION session_edge_final(internal, anyelement, date) RETURNS anyelement
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION session_edge_final(internal, anyelement, date)
    IS 'aggregate final function';

CREATE FUNCTION session_first_transition(internal, anyelement, date) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION session_first_transition(internal, anyelement, date)
    IS 'aggregate transition function';

CREATE AGGREGATE session_first(value anyelement, ts date) (
    SFUNC = session_first_transition,
    STYPE = internal,
    SSPACE = 128,
    FINALFUNC = session_edge_final,
    FINALFUNC_EXTRA,
    COMBINEFUNC = session_edge_combine,
    SERIALFUNC = session_edge_serialize,
    DESERIALFUNC = session_edge_deserialize,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE session_first(anyelement, date)
    IS 'the value at the earliest time';

CREATE FUNCTION session_last_transition(internal, anyelement, date) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION session_last_transition(internal, anyelement, date)
    IS 'aggregate transition function';

CREATE AGGREGATE session_last(value anyelement, ts date) (
    SFUNC = session_last_transition,
    STYPE = internal,
    SSPACE = 128,
    FINALFUNC = session_edge_final,
    FINALFUNC_EXTRA,
    COMBINEFUNC = session_edge_combine,
    SERIALFUNC = session_edge_serialize,
    DESERIALFUNC = session_edge_deserialize,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE session_last(anyelement, date)
    IS 'the value at the latest time';


-- src/aggregate/funnel.sql

CREATE FUNCTION session_funnel_combine(internal, internal) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION session_funnel_combine(internal, internal)
    IS 'aggregate combine function';

CREATE FUNCTION session_funnel_serialize(internal) RETURNS bytea
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION session_funnel_serialize(internal)
    IS 'aggregate serial function';

CREATE FUNCTION session_funnel_deserialize(bytea, internal) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION session_funnel_deserialize(bytea, internal)
    IS 'aggregate deserial function';

-- An aggregate can have no defaults, so there is one for each number of arguments.

CREATE FUNCTION session_funnel_timestamptz_final(internal) RETURNS timestamptz[]
    AS 'MODULE_PATHNAME', 'session_funnel_final'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION session_funnel_timestamptz_final(internal)
    IS 'aggregate final function';

CREATE FUNCTION session_funnel_transition(internal, timestamptz, boolean[]) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE
    COST 3 SUPPORT session_window_support;
COMMENT ON FUNCTION session_funnel_transition(internal, timestamptz, boolean[])
    IS 'aggregate transition function';

CREATE AGGREGATE session_funnel(ts timestamptz, steps boolean[]) (
    SFUNC = session_funnel_transition,
    STYPE = internal,
    SSPACE = 512,
    FINALFUNC = session_funnel_timestamptz_final,
    COMBINEFUNC = session_funnel_combine,
    SERIALFUNC = session_funnel_serialize,
    DESERIALFUNC = session_funnel_deserialize,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE session_funnel(timestamptz, boolean[])
    IS 'the time at which each step was reached';

CREATE FUNCTION session_funnel_transition(internal, timestamptz, boolean[], interval) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE
    COST 3 SUPPORT session_window_support;
COMMENT ON FUNCTION session_funnel_transition(internal, timestamptz, boolean[], interval)
    IS 'aggregate transition function';

CREATE AGGREGATE session_funnel(ts timestamptz, steps boolean[], within interval) (
    SFUNC = session_funnel_transition,
    STYPE = internal,
    SSPACE = 512,
    FINALFUNC = session_funnel_timestamptz_final,
    COMBINEFUNC = session_funnel_combine,
    SERIALFUNC = session_funnel_serialize,
    DESERIALFUNC = session_funnel_deserialize,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE session_funnel(timestamptz, boolean[], interval)
    IS 'the time at which each step was reached';

CREATE FUNCTION session_funnel_transition(internal, timestamptz, boolean[], interval, boolean) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE
    COST 3 SUPPORT session_window_support;
COMMENT ON FUNCTION session_funnel_transition(internal, timestamptz, boolean[], interval, boolean)
    IS 'aggregate transition function';

CREATE AGGREGATE session_funnel(ts timestamptz, steps boolean[], within interval, strict boolean) (
    SFUNC = session_funnel_transition,
    STYPE = internal,
    SSPACE = 512,
    FINALFUNC = session_funnel_timestamptz_final,
    COMBINEFUNC = session_funnel_combine,
    SERIALFUNC = session_funnel_serialize,
    DESERIALFUNC = session_funnel_deserialize,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE session_funnel(timestamptz, boolean[], interval, boolean)
    IS 'the time at which each step was reached';

CREATE FUNCTION session_funnel_timestamp_final(internal) RETURNS timestamp[]
    AS 'MODULE_PATHNAME', 'session_funnel_final'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION session_funnel_timestamp_final(internal)
    IS 'aggregate final function';

CREATE FUNCTION session_funnel_transition(internal, timestamp, boolean[]) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE
    COST 3 SUPPORT session_window_support;
COMMENT ON FUNCTION session_funnel_transition(internal, timestamp, boolean[])
    IS 'aggregate transition function';

CREATE AGGREGATE session_funnel(ts timestamp, steps boolean[]) (
    SFUNC = session_funnel_transition,
    STYPE = internal,
    SSPACE = 512,
    FINALFUNC = session_funnel_timestamp_final,
    COMBINEFUNC = session_funnel_combine,
    SERIALFUNC = session_funnel_serialize,
    DESERIALFUNC = session_funnel_deserialize,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE session_funnel(timestamp, boolean[])
    IS 'the time at which each step was reached';

CREATE FUNCTION session_funnel_transition(internal, timestamp, boolean[], interval) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE
    COST 3 SUPPORT session_window_support;
COMMENT ON FUNCTION session_funnel_transition(internal, timestamp, boolean[], interval)
    IS 'aggregate transition function';

CREATE AGGREGATE session_funnel(ts timestamp, steps boolean[], within interval) (
    SFUNC = session_funnel_transition,
    STYPE = internal,
    SSPACE = 512,
    FINALFUNC = session_funnel_timestamp_final,
    COMBINEFUNC = session_funnel_combine,
    SERIALFUNC = session_funnel_serialize,
    DESERIALFUNC = session_funnel_deserialize,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE session_funnel(timestamp, boolean[], interval)
    IS 'the time at which each step was reached';

CREATE FUNCTION session_funnel_transition(internal, timestamp, boolean[], interval, boolean) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE
    COST 3 SUPPORT session_window_support;
COMMENT ON FUNCTION session_funnel_transition(internal, timestamp, boolean[], interval, boolean)
    IS 'aggregate transition function';

CREATE AGGREGATE session_funnel(ts timestamp, steps boolean[], within interval, strict boolean) (
    SFUNC = session_funnel_transition,
    STYPE = internal,
    SSPACE = 512,
    FINALFUNC = session_funnel_timestamp_final,
    COMBINEFUNC = session_funnel_combine,
    SERIALFUNC = session_funnel_serialize,
    DESERIALFUNC = session_funnel_deserialize,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE session_funnel(timestamp, boolean[], interval, boolean)
    IS 'the time at which each step was reached';

CREATE FUNCTION session_funnel_bigint_final(internal) RETURNS bigint[]
    AS 'MODULE_PATHNAME', 'session_funnel_final'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION session_funnel_bigint_final(internal)
    IS 'aggregate final function';

CREATE FUNCTION session_funnel_transition(internal, bigint, boolean[]) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE
    COST 3 SUPPORT session_window_support;
COMMENT ON FUNCTION session_funnel_transition(internal, bigint, boolean[])
    IS 'aggregate transition function';

CREATE AGGREGATE session_funnel(ts bigint, steps boolean[]) (
    SFUNC = session_funnel_transition,
    STYPE = internal,
    SSPACE = 512,
    FINALFUNC = session_funnel_bigint_final,
    COMBINEFUNC = session_funnel_combine,
    SERIALFUNC = session_funnel_serialize,
    DESERIALFUNC = session_funnel_deserialize,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE session_funnel(bigint, boolean[])
    IS 'the time at which each step was reached';

CREATE FUNCTION session_funnel_transition(internal, bigint, boolean[], bigint) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE
    COST 3 SUPPORT session_window_support;
COMMENT ON FUNCTION session_funnel_transition(internal, bigint, boolean[], bigint)
    IS 'aggregate transition function';

CREATE AGGREGATE session_funnel(ts bigint, steps boolean[], within bigint) (
    SFUNC = session_funnel_transition,
    STYPE = internal,
    SSPACE = 512,
    FINALFUNC = session_funnel_bigint_final,
    COMBINEFUNC = session_funnel_combine,
    SERIALFUNC = session_funnel_serialize,
    DESERIALFUNC = session_funnel_deserialize,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE session_funnel(bigint, boolean[], bigint)
    IS 'the time at which each step was reached';

CREATE FUNCTION session_funnel_transition(internal, bigint, boolean[], bigint, boolean) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE
    COST 3 SUPPORT session_window_support;
COMMENT ON FUNCTION session_funnel_transition(internal, bigint, boolean[], bigint, boolean)
    IS 'aggregate transition function';

CREATE AGGREGATE session_funnel(ts bigint, steps boolean[], within bigint, strict boolean) (
    SFUNC = session_funnel_transition,
    STYPE = internal,
    SSPACE = 512,
    FINALFUNC = session_funnel_bigint_final,
    COMBINEFUNC = session_funnel_combine,
    SERIALFUNC = session_funnel_serialize,
    DESERIALFUNC = session_funnel_deserialize,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE session_funnel(bigint, boolean[], bigint, boolean)
    IS 'the time at which each step was reached';

CREATE FUNCTION session_funnel_date_final(internal) RETURNS date[]
    AS 'MODULE_PATHNAME', 'session_funnel_final'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION session_funnel_date_final(internal)
    IS 'aggregate final function';

CREATE FUNCTION session_funnel_transition(internal, date, boolean[]) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE
    COST 3 SUPPORT session_window_support;
COMMENT ON FUNCTION session_funnel_transition(internal, date, boolean[])
    IS 'aggregate transition function';

CREATE AGGREGATE session_funnel(ts date, steps boolean[]) (
    SFUNC = session_funnel_transition,
    STYPE = internal,
    SSPACE = 512,
    FINALFUNC = session_funnel_date_final,
    COMBINEFUNC = session_funnel_combine,
    SERIALFUNC = session_funnel_serialize,
    DESERIALFUNC = session_funnel_deserialize,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE session_funnel(date, boolean[])
    IS 'the time at which each step was reached';

CREATE FUNCTION session_funnel_transition(internal, date, boolean[], interval) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE
    COST 3 SUPPORT session_window_support;
COMMENT ON FUNCTION session_funnel_transition(internal, date, boolean[], interval)
    IS 'aggregate transition function';

CREATE AGGREGATE session_funnel(ts date, steps boolean[], within interval) (
    SFUNC = session_funnel_transition,
    STYPE = internal,
    SSPACE = 512,
    FINALFUNC = session_funnel_date_final,
    COMBINEFUNC = session_funnel_combine,
    SERIALFUNC = session_funnel_serialize,
    DESERIALFUNC = session_funnel_deserialize,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE session_funnel(date, boolean[], interval)
    IS 'the time at which each step was reached';

CREATE FUNCTION session_funnel_transition(internal, date, boolean[], interval, boolean) RETURNS internal
    AS 'MODULE_PATHNAME'
    LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE
    COST 3 SUPPORT session_window_support;
COMMENT ON FUNCTION session_funnel_transition(internal, date, boolean[], interval, boolean)
    IS 'aggregate transition function';

CREATE AGGREGATE session_funnel(ts date, steps boolean[], within interval, strict boolean) (
    SFUNC = session_funnel_transition,
    STYPE = internal,
    SSPACE = 512,
    FINALFUNC = session_funnel_date_final,
    COMBINEFUNC = session_funnel_combine,
    SERIALFUNC = session_funnel_serialize,
    DESERIALFUNC = session_funnel_deserialize,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE session_funnel(date, boolean[], interval, boolean)
    IS 'the time at which each step was reached';

-- src/planner and src/window

-- session() and the window functions take four more arguments.  A second function with
-- more defaults would make every call ambiguous, and the first cannot be dropped while a
-- view uses it.  So each one's row of pg_proc takes its arguments from a model.  A stored
-- call lists only the arguments that were written, and gets the defaults when it is planned.
DO $$
DECLARE
    f pg_catalog.record;
BEGIN
    FOR f IN
        SELECT p.oid, pg_catalog.pg_get_function_arguments(p.oid) AS arguments
        FROM pg_catalog.pg_extension e
             JOIN pg_catalog.pg_depend d ON (d.refclassid, d.refobjid, d.deptype) = (e.tableoid, e.oid, 'e')
             JOIN pg_catalog.pg_proc p ON (p.tableoid, p.oid) = (d.classid, d.objid)
        WHERE e.extname = 'sessionwin' AND (p.prosrc = 'session_marker' OR p.prokind = 'w')
    LOOP
        EXECUTE pg_catalog.format(
            'CREATE FUNCTION session_upgrade_model(%s,
                 max_events bigint DEFAULT NULL, starts_when boolean DEFAULT NULL,
                 ends_when boolean DEFAULT NULL, split_on anycompatible DEFAULT NULL::text)
             RETURNS void AS %L, %L LANGUAGE C', f.arguments, 'MODULE_PATHNAME', 'session_marker');
        UPDATE pg_catalog.pg_proc
        SET (pronargs, pronargdefaults, proargtypes, proargnames, proargdefaults) =
            (SELECT pronargs, pronargdefaults, proargtypes, proargnames, proargdefaults
             FROM pg_catalog.pg_proc WHERE oid = pg_catalog.to_regproc('session_upgrade_model')::pg_catalog.oid)
        WHERE oid = f.oid;
        DROP FUNCTION session_upgrade_model;
    END LOOP;
END $$;

-- src/stream. Each stream is converted when it is next used.

DROP FUNCTION session_stream_times(timestamptz[]);

-- capture/overflow.c says why this is a materialized view. Its rows must not reach
-- pg_stats. The useless privilege keeps GRANT ... ON ALL TABLES from failing on it.
CREATE MATERIALIZED VIEW session_stream_overflow USING heap
    AS SELECT NULL::oid AS stream, NULL::bytea AS queued WHERE false WITH NO DATA;
ALTER MATERIALIZED VIEW session_stream_overflow ALTER queued SET STATISTICS 0;
GRANT REFERENCES ON session_stream_overflow TO PUBLIC;
COMMENT ON MATERIALIZED VIEW session_stream_overflow
    IS 'internal: writes that found the queue of their stream locked';

-- The old function takes on the new one's arguments, and so keeps its privileges and
-- whatever depends on it.
CREATE FUNCTION session_stream_create_new(
        name text,
        view regclass,
        watermark_from text DEFAULT 'clock',
        watermark_delay interval DEFAULT '0',
        allowed_lateness interval DEFAULT NULL,
        retention interval DEFAULT NULL,
        emit text DEFAULT 'closed',
        refresh_every interval DEFAULT NULL,
        fill boolean DEFAULT true)
    RETURNS regclass
    AS 'MODULE_PATHNAME', 'session_stream_create'
    LANGUAGE C VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
UPDATE pg_catalog.pg_proc AS target
SET (pronargs, pronargdefaults, proargtypes, proargnames, proargdefaults) =
    (model.pronargs, model.pronargdefaults, model.proargtypes, model.proargnames,
     model.proargdefaults)
FROM pg_catalog.pg_proc AS model
WHERE target.oid =
        'session_stream_create(text, regclass, text, interval, interval, interval)'::regprocedure
    AND model.oid = 'session_stream_create_new(text, regclass, text, interval, interval,
                                               interval, text, interval, boolean)'::regprocedure;
DROP FUNCTION session_stream_create_new;

CREATE FUNCTION session_stream_capture_copied(internal, VARIADIC "any") RETURNS boolean
    AS 'MODULE_PATHNAME'
    LANGUAGE C VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION session_stream_capture_copied
    IS 'internal: queues a row that COPY has added to the source of a stream';

CREATE FUNCTION session_stream_rebuild(stream regclass, since timestamptz DEFAULT NULL)
    RETURNS bigint
    AS 'MODULE_PATHNAME'
    LANGUAGE C VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION session_stream_rebuild(regclass, timestamptz)
    IS 'recompute a stream from its source, and count the rows added to its feed';

CREATE FUNCTION session_stream_alter(
        stream regclass,
        view regclass DEFAULT NULL,
        watermark_from text DEFAULT NULL,
        watermark_delay interval DEFAULT NULL,
        allowed_lateness interval DEFAULT NULL,
        retention interval DEFAULT NULL,
        emit text DEFAULT NULL,
        refresh_every interval DEFAULT NULL,
        reset text[] DEFAULT '{}')
    RETURNS void
    AS 'MODULE_PATHNAME'
    LANGUAGE C VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION session_stream_alter
    IS 'change the view or the settings of a stream, and keep its ids and its feed';

ALTER FUNCTION session_stream_status() RENAME TO session_stream_status_old;
CREATE FUNCTION session_stream_status() RETURNS TABLE (
        stream regclass, view regclass, owner regrole,
        watermark_from text, watermark_delay interval,
        allowed_lateness interval, retention interval,
        watermark timestamptz, backlog bigint,
        open_sessions bigint, closed_sessions bigint, final_sessions bigint,
        last_refresh timestamptz,
        feed_rows bigint, late_rows bigint, failing_keys bigint,
        last_rebuild timestamptz, rebuild_reason text, last_error text,
        emit text, refresh_every interval, worker_pid integer)
    AS 'MODULE_PATHNAME'
    LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE ROWS 10;
COMMENT ON FUNCTION session_stream_status()
    IS 'internal: the rows of session_streams';

CREATE OR REPLACE VIEW session_streams AS SELECT * FROM @extschema@.session_stream_status();
DROP FUNCTION session_stream_status_old();
