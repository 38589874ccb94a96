--
-- PostgreSQL database dump
--


-- Dumped from database version 14.23
-- Dumped by pg_dump version 14.23

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: sessionwin; Type: EXTENSION; Schema: -; Owner: -
--

CREATE EXTENSION IF NOT EXISTS sessionwin WITH SCHEMA public;


--
-- Name: EXTENSION sessionwin; Type: COMMENT; Schema: -; Owner: -
--

COMMENT ON EXTENSION sessionwin IS 'session windows: group events until a gap of silence';


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: events; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.events (
    partner text,
    ts timestamp with time zone,
    amount numeric
);


--
-- Name: batches; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.batches AS
 SELECT events.partner,
    public.session(events.ts, '00:30:00'::interval) AS batch,
    count(*) AS size,
    sum(events.amount) AS total
   FROM public.events
  GROUP BY events.partner, (public.session(events.ts, '00:30:00'::interval));


--
-- Name: live; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.live (
    session_id bigint NOT NULL,
    partner text,
    batch tstzrange,
    size bigint,
    total numeric,
    status text NOT NULL
);


--
-- Name: live_feed; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.live_feed (
    change_id bigint NOT NULL,
    change text NOT NULL,
    merged_into bigint,
    session_id bigint NOT NULL,
    partner text,
    batch tstzrange,
    size bigint,
    total numeric
);


--
-- Name: live_late; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.live_late (
    partner text,
    event_time timestamp with time zone NOT NULL,
    seen_at timestamp with time zone NOT NULL
);

ALTER TABLE ONLY public.live_late REPLICA IDENTITY FULL;


--
-- Name: live_queue; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.live_queue (
    origin oid,
    deleted boolean,
    e1 timestamp with time zone,
    e2 text,
    e3 numeric,
    a1 timestamp with time zone[],
    a2 text[],
    a3 numeric[]
);
ALTER TABLE ONLY public.live_queue ALTER COLUMN e2 SET STORAGE EXTERNAL;
ALTER TABLE ONLY public.live_queue ALTER COLUMN a1 SET STORAGE EXTERNAL;
ALTER TABLE ONLY public.live_queue ALTER COLUMN a2 SET STORAGE EXTERNAL;
ALTER TABLE ONLY public.live_queue ALTER COLUMN a3 SET STORAGE EXTERNAL;

ALTER TABLE ONLY public.live_queue REPLICA IDENTITY FULL;


--
-- Name: live_reopened; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.live_reopened (
    session_id bigint NOT NULL,
    partner text,
    batch tstzrange,
    size bigint,
    total numeric
);


--
-- Name: live_state; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.live_state (
    format_version integer DEFAULT 1 NOT NULL,
    watermark_from text DEFAULT 'manual'::text NOT NULL,
    watermark_delay interval DEFAULT '00:00:00'::interval NOT NULL,
    allowed_lateness interval DEFAULT '06:00:00'::interval,
    retention interval,
    watermark timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    horizon timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    fingerprint bigint DEFAULT 0 NOT NULL,
    last_session_id bigint DEFAULT 0 NOT NULL,
    last_change_id bigint DEFAULT 0 NOT NULL,
    last_refresh timestamp with time zone,
    CONSTRAINT live_state_format_version_check CHECK ((format_version = 1))
);


--
-- Name: live_link; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.live_link AS
 SELECT NULL::public.session_stream_link AS link,
    NULL::public.batches AS definition,
    NULL::public.live AS sessions,
    NULL::public.live_feed AS feed,
    NULL::public.live_late AS late,
    NULL::public.live_queue AS queue,
    NULL::public.live_reopened AS reopened,
    NULL::public.live_state AS state;


--
-- Name: sets; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.sets (
    partner text,
    w public.tstzsessions
);


--
-- Data for Name: events; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.events (partner, ts, amount) FROM stdin;
a	2026-03-02 09:00:00+00	1
a	2026-03-02 09:50:00+00	2
b	2026-03-01 09:00:00+00	4
c	2026-03-02 11:50:00+00	8
b	2026-03-01 09:05:00+00	16
a	2026-03-02 09:25:00+00	32
b	2026-03-01 09:10:00+00	64
\.


--
-- Data for Name: live; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.live (session_id, partner, batch, size, total, status) FROM stdin;
4	c	["2026-03-02 11:50:00+00","2026-03-02 12:20:00+00")	1	8	open
3	b	["2026-03-01 09:00:00+00","2026-03-01 09:30:00+00")	1	4	final
1	a	["2026-03-02 09:00:00+00","2026-03-02 09:30:00+00")	1	1	closed
2	a	["2026-03-02 09:50:00+00","2026-03-02 10:20:00+00")	1	2	closed
\.


--
-- Data for Name: live_feed; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.live_feed (change_id, change, merged_into, session_id, partner, batch, size, total) FROM stdin;
1	closed	\N	3	b	["2026-03-01 09:00:00+00","2026-03-01 09:30:00+00")	1	4
2	closed	\N	1	a	["2026-03-02 09:00:00+00","2026-03-02 09:30:00+00")	1	1
3	closed	\N	2	a	["2026-03-02 09:50:00+00","2026-03-02 10:20:00+00")	1	2
\.


--
-- Data for Name: live_late; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.live_late (partner, event_time, seen_at) FROM stdin;
b	2026-03-01 09:05:00+00	2027-01-02 11:10:33.030395+00
\.


--
-- Data for Name: live_queue; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.live_queue (origin, deleted, e1, e2, e3, a1, a2, a3) FROM stdin;
16723	f	2026-03-02 09:25:00+00	a	32	\N	\N	\N
16723	f	2026-03-01 09:10:00+00	b	64	\N	\N	\N
\.


--
-- Data for Name: live_reopened; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.live_reopened (session_id, partner, batch, size, total) FROM stdin;
\.


--
-- Data for Name: live_state; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.live_state (format_version, watermark_from, watermark_delay, allowed_lateness, retention, watermark, horizon, fingerprint, last_session_id, last_change_id, last_refresh) FROM stdin;
1	manual	00:00:00	06:00:00	\N	2026-03-02 12:00:00+00	2026-03-02 06:00:00+00	926773429427527743	4	3	2027-01-02 11:10:33.030952+00
\.


--
-- Data for Name: sets; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.sets (partner, w) FROM stdin;
b	[{"session_start": "2026-03-01T09:00:00+00:00", "last_event": "2026-03-01T09:00:00+00:00", "session_end": "2026-03-01T09:30:00+00:00", "events": 1}]
a	[{"session_start": "2026-03-02T09:00:00+00:00", "last_event": "2026-03-02T09:00:00+00:00", "session_end": "2026-03-02T09:30:00+00:00", "events": 1}, {"session_start": "2026-03-02T09:50:00+00:00", "last_event": "2026-03-02T09:50:00+00:00", "session_end": "2026-03-02T10:20:00+00:00", "events": 1}]
c	[{"session_start": "2026-03-02T11:50:00+00:00", "last_event": "2026-03-02T11:50:00+00:00", "session_end": "2026-03-02T12:20:00+00:00", "events": 1}]
\.


--
-- Name: live_feed live_feed_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.live_feed
    ADD CONSTRAINT live_feed_pkey PRIMARY KEY (change_id);


--
-- Name: live live_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.live
    ADD CONSTRAINT live_pkey PRIMARY KEY (session_id);


--
-- Name: live_reopened live_reopened_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.live_reopened
    ADD CONSTRAINT live_reopened_pkey PRIMARY KEY (session_id);


--
-- Name: live_state live_state_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.live_state
    ADD CONSTRAINT live_state_pkey PRIMARY KEY (format_version);


--
-- Name: events_partner_ts_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX events_partner_ts_idx ON public.events USING btree (partner, ts);


--
-- Name: live_late_seen_at_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX live_late_seen_at_idx ON public.live_late USING btree (seen_at);


--
-- Name: live_partner_upper_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX live_partner_upper_idx ON public.live USING btree (partner, upper(batch));


--
-- Name: live_upper_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX live_upper_idx ON public.live USING btree (upper(batch));


--
-- Name: sets_w_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sets_w_idx ON public.sets USING hash (w);


--
-- Name: events live_capture; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER live_capture AFTER INSERT OR DELETE OR UPDATE ON public.events FOR EACH ROW WHEN (('public.live_link'::regclass IS NOT NULL)) EXECUTE FUNCTION public.session_stream_capture();

ALTER TABLE public.events ENABLE ALWAYS TRIGGER live_capture;


--
-- PostgreSQL database dump complete
--


