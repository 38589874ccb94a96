#!/usr/bin/env bash
# An ordinary user installs the extension into a schema that somebody has filled with
# traps, uses it from outside that schema, and drops it without a trace.
set -euo pipefail

psql --no-psqlrc --quiet --set=ON_ERROR_STOP=1 <<'SQL'
CREATE ROLE regress_installer LOGIN;
CREATE DATABASE regress_install OWNER regress_installer;
\c regress_install regress_installer
CREATE SCHEMA "odd schema";

-- Shadow every built-in function, operator and type that has one of our favourite names.
CREATE FUNCTION "odd schema".trap() RETURNS boolean LANGUAGE plpgsql
    AS $$BEGIN RAISE 'the extension called a function that a user had planted'; END$$;
SELECT format('CREATE FUNCTION "odd schema".%I(%s) RETURNS boolean LANGUAGE sql AS %L',
              name, arguments, 'SELECT "odd schema".trap()')
FROM unnest('{eqsel, format, now, count, lower, upper, unnest, sessions_eq, sessions_cmp, session_support,
              session_window_transition, session_window_combine, tstzsessions_in, tstzsessions_final}'::text[]) name,
     unnest(ARRAY['text', 'oid', 'text, text', 'anyelement, anyelement', 'text, text, text']) arguments \gexec
SELECT format('CREATE OPERATOR "odd schema".%s (FUNCTION = "odd schema".sessions_eq, LEFTARG = %s, RIGHTARG = %2$s)', name, type)
FROM unnest('{=, <, <=, >, >=, <>, +, -, ||}'::text[]) name, unnest('{text, anyelement}'::text[]) type \gexec
SELECT format('CREATE DOMAIN "odd schema".%I AS int CHECK ("odd schema".trap())', name)
FROM unnest('{text, timestamptz, internal, cstring, bytea, jsonb, tstzrange, regclass}'::text[]) name \gexec

CREATE TABLE public.before AS
SELECT 'pg_proc' AS catalog, oid FROM pg_proc UNION SELECT 'pg_type', oid FROM pg_type
UNION SELECT 'pg_operator', oid FROM pg_operator UNION SELECT 'pg_class', oid FROM pg_class
UNION SELECT 'pg_opfamily', oid FROM pg_opfamily UNION SELECT 'pg_cast', oid FROM pg_cast
UNION SELECT 'pg_event_trigger', oid FROM pg_event_trigger;
CREATE TABLE public.ev (k text, ts timestamptz);
INSERT INTO public.ev VALUES ('a', '2026-01-01 00:00Z'), ('a', '2026-01-01 00:10Z'), ('a', '2026-01-01 02:00Z');
SELECT max(oid) AS last_oid FROM (SELECT oid FROM pg_class UNION SELECT oid FROM pg_type) o \gset

SET search_path = "odd schema", pg_catalog;
CREATE EXTENSION sessionwin SCHEMA "odd schema";
SET search_path = '';

CREATE VIEW public.v AS SELECT k, "odd schema".session(ts, '30 min') AS s, count(*) FROM public.ev GROUP BY k, s;
SET search_path = "odd schema", pg_catalog;
SELECT session_stream_create('public.live', 'public.v');
INSERT INTO public.ev VALUES ('a', '2026-01-01 05:00Z');
SELECT session_stream_refresh('public.live');
SET search_path = '';

DO $$
BEGIN
    ASSERT NOT EXISTS (SELECT FROM pg_depend d JOIN public.before b ON (b.catalog::regclass::oid, b.oid) = (d.refclassid, d.refobjid)
                       WHERE d.refobjid >= 16384 AND (d.classid, d.objid) IN (SELECT classid, objid FROM pg_depend WHERE deptype = 'e')),
        'the extension depends on an object that a user had planted';
    ASSERT (SELECT count(*) FROM public.v) = 3;
    ASSERT (SELECT count(*) FROM public.live) = 3;
    ASSERT (SELECT "odd schema".num_sessions("odd schema".session_window(ts, '30 min')) FROM public.ev) = 3;
    ASSERT (SELECT count(*) FROM "odd schema".sessions((SELECT "odd schema".session_window(k, ts, '30 min') FROM public.ev))) = 3;
    ASSERT (SELECT max(n) FROM (SELECT "odd schema".session_number(ts, '30 min') OVER (ORDER BY ts) AS n FROM public.ev) w) = 3;
END $$;

SELECT "odd schema".session_stream_drop('public.live');
DROP VIEW public.v;
DROP EXTENSION sessionwin;
SELECT count(*) = 0 AS clean
FROM (SELECT oid FROM pg_proc UNION SELECT oid FROM pg_type UNION SELECT oid FROM pg_operator UNION SELECT oid FROM pg_class
      UNION SELECT oid FROM pg_opfamily UNION SELECT oid FROM pg_cast UNION SELECT oid FROM pg_event_trigger
      UNION SELECT oid FROM pg_trigger) o
WHERE oid > :last_oid \gset
\if :clean
\else
    DO $$BEGIN RAISE 'DROP EXTENSION left objects behind'; END$$;
\endif

\c postgres postgres
DROP DATABASE regress_install;
DROP ROLE regress_installer;
SQL
