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
    amount integer,
    is_last boolean DEFAULT false
);


--
-- Name: partners; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.partners (
    partner text NOT NULL,
    gap interval
);


--
-- Name: invoices; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.invoices AS
 SELECT events.partner,
    events.ts,
    events.amount,
    events.is_last,
    partners.gap
   FROM (public.events
     JOIN public.partners USING (partner));


--
-- Name: batches; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.batches AS
 SELECT invoices.partner,
    public.session(invoices.ts, invoices.gap, ends_when => invoices.is_last) AS batch,
    count(*) AS size,
    (avg(invoices.amount))::integer AS mean
   FROM public.invoices
  GROUP BY invoices.partner, (public.session(invoices.ts, invoices.gap, ends_when => invoices.is_last))
 HAVING (count(*) > 1);


--
-- Name: live; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.live (
    session_id bigint NOT NULL,
    partner text,
    batch tstzrange,
    size bigint,
    mean integer,
    status text NOT NULL
)
WITH (fillfactor='90');


--
-- Name: live_errors; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.live_errors (
    partner text,
    message text NOT NULL,
    seen_at timestamp with time zone NOT NULL
);

ALTER TABLE ONLY public.live_errors REPLICA IDENTITY FULL;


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
    mean integer
);


--
-- Name: live_held; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.live_held (
    partner text,
    message text NOT NULL,
    seen_at timestamp with time zone NOT NULL,
    event_time timestamp with time zone
);

ALTER TABLE ONLY public.live_held REPLICA IDENTITY FULL;


--
-- Name: live_hidden; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.live_hidden (
    session_id bigint NOT NULL,
    partner text,
    batch tstzrange,
    size bigint,
    mean integer,
    status text NOT NULL
)
WITH (fillfactor='90');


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
    change "char",
    e1 text,
    e2 timestamp with time zone,
    e3 integer,
    e4 boolean,
    a1 text[],
    a2 timestamp with time zone[],
    a3 integer[],
    a4 boolean[]
)
WITH (toast_tuple_target='8160');
ALTER TABLE ONLY public.live_queue ALTER COLUMN e1 SET STORAGE EXTERNAL;
ALTER TABLE ONLY public.live_queue ALTER COLUMN a1 SET STORAGE EXTERNAL;
ALTER TABLE ONLY public.live_queue ALTER COLUMN a2 SET STORAGE EXTERNAL;
ALTER TABLE ONLY public.live_queue ALTER COLUMN a3 SET STORAGE EXTERNAL;
ALTER TABLE ONLY public.live_queue ALTER COLUMN a4 SET STORAGE EXTERNAL;

ALTER TABLE ONLY public.live_queue REPLICA IDENTITY FULL;


--
-- Name: live_reopened; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.live_reopened (
    session_id bigint NOT NULL,
    partner text,
    batch tstzrange,
    size bigint,
    mean integer,
    change text
);


--
-- Name: live_state; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.live_state (
    format_version integer DEFAULT 2 NOT NULL,
    watermark_from text DEFAULT 'manual'::text NOT NULL,
    watermark_delay interval DEFAULT '00:00:00'::interval NOT NULL,
    allowed_lateness interval DEFAULT '06:00:00'::interval,
    retention interval,
    emit text DEFAULT 'updated'::text NOT NULL,
    refresh_every interval,
    watermark timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    horizon timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    fingerprint bigint DEFAULT '0'::bigint NOT NULL,
    last_session_id bigint DEFAULT '0'::bigint NOT NULL,
    last_change_id bigint DEFAULT '0'::bigint NOT NULL,
    last_refresh timestamp with time zone,
    search_path text DEFAULT 'public'::text NOT NULL,
    unfilled_since timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    storage bigint DEFAULT '0'::bigint NOT NULL,
    leaves bigint[] DEFAULT '{}'::bigint[] NOT NULL,
    lookups bigint[] DEFAULT '{}'::bigint[] NOT NULL,
    pruned timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    purged timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    frozen timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    longest bigint DEFAULT '0'::bigint NOT NULL,
    merge_after bigint DEFAULT '0'::bigint NOT NULL,
    future timestamp with time zone[] DEFAULT '{}'::timestamp with time zone[] NOT NULL,
    emitted bigint DEFAULT '0'::bigint NOT NULL,
    last_rebuild timestamp with time zone,
    rebuild_reason text,
    CONSTRAINT live_state_format_version_check CHECK ((format_version = 2))
);


--
-- Name: live_totals; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.live_totals (
    session_id bigint NOT NULL,
    totals bytea NOT NULL
);


--
-- Name: live_traces; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.live_traces (
    partner text,
    leaf bigint NOT NULL,
    event_time timestamp with time zone NOT NULL
);

ALTER TABLE ONLY public.live_traces REPLICA IDENTITY FULL;


--
-- Name: live_link; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.live_link AS
 SELECT NULL::public.session_stream_link AS link,
    1 AS number,
    'public.batches'::regclass AS definition,
    (ROW(sessions.partner, sessions.batch) IS NULL) AS grouped,
    (ROW() IS NULL) AS source_own,
    (ROW(source.partner, source.ts, source.amount, source.is_last) IS NULL) AS source,
    (ROW(sessions.session_id, sessions.status) IS NULL) AS sessions_own,
    (ROW(sessions.partner, sessions.batch, sessions.size, sessions.mean) IS NULL) AS sessions,
    (ROW(feed.session_id, feed.change, feed.change_id, feed.merged_into) IS NULL) AS feed_own,
    (ROW(feed.partner, feed.batch, feed.size, feed.mean) IS NULL) AS feed,
    (ROW(late.event_time, late.seen_at) IS NULL) AS late_own,
    (ROW(late.partner) IS NULL) AS late,
    (ROW(errors.message, errors.seen_at) IS NULL) AS errors_own,
    (ROW(errors.partner) IS NULL) AS errors,
    (ROW(held.message, held.seen_at, held.event_time) IS NULL) AS held_own,
    (ROW(held.partner) IS NULL) AS held,
    (ROW(traces.leaf, traces.event_time) IS NULL) AS traces_own,
    (ROW(traces.partner) IS NULL) AS traces,
    (ROW(reopened.session_id, reopened.change) IS NULL) AS reopened_own,
    (ROW(reopened.partner, reopened.batch, reopened.size, reopened.mean) IS NULL) AS reopened,
    (ROW(hidden.session_id, hidden.status) IS NULL) AS hidden_own,
    (ROW(hidden.partner, hidden.batch, hidden.size, hidden.mean) IS NULL) AS hidden,
    (ROW(totals.session_id, totals.totals) IS NULL) AS totals_own,
    (ROW() IS NULL) AS totals,
    (ROW() IS NULL) AS state_own,
    (ROW() IS NULL) AS state,
    (ROW() IS NULL) AS queue_own,
    (ROW() IS NULL) AS queue
   FROM public.events source,
    public.live sessions,
    public.live_feed feed,
    public.live_late late,
    public.live_errors errors,
    public.live_held held,
    public.live_traces traces,
    public.live_reopened reopened,
    public.live_hidden hidden,
    public.live_totals totals,
    public.live_state state,
    public.live_queue queue,
    public.partners lookup1
  WHERE (false AND (ROW(1, lookup1.partner, lookup1.gap) IS NULL));


--
-- Data for Name: events; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.events (partner, ts, amount, is_last) FROM stdin;
a	2026-03-01 09:00:00+00	1	f
a	2026-03-01 09:10:00+00	3	f
b	2026-03-02 11:50:00+00	10	f
b	2026-03-02 11:55:00+00	20	f
c	2026-03-02 11:40:00+00	100	f
c	2026-03-02 11:55:00+00	300	f
d	2026-03-02 11:00:00+00	1000	f
d	2026-03-02 11:01:00+00	3000	f
a	2026-03-01 09:05:00+00	5	f
b	2026-03-02 12:01:00+00	30	f
\.


--
-- Data for Name: live; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.live (session_id, partner, batch, size, mean, status) FROM stdin;
1	a	["2026-03-01 09:00:00+00","2026-03-01 09:40:00+00")	2	2	final
2	b	["2026-03-02 11:50:00+00","2026-03-02 12:25:00+00")	2	15	open
\.


--
-- Data for Name: live_errors; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.live_errors (partner, message, seen_at) FROM stdin;
d	session gap must be greater than zero: The gap is "-00:01:00". The event's time is "2026-03-02 11:00:00+00".	2027-01-04 17:11:34.870164+00
\.


--
-- Data for Name: live_feed; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.live_feed (change_id, change, merged_into, session_id, partner, batch, size, mean) FROM stdin;
1	closed	\N	1	a	["2026-03-01 09:00:00+00","2026-03-01 09:40:00+00")	2	2
2	opened	\N	2	b	["2026-03-02 11:50:00+00","2026-03-02 12:25:00+00")	2	15
\.


--
-- Data for Name: live_held; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.live_held (partner, message, seen_at, event_time) FROM stdin;
d	session gap must be greater than zero: The gap is "-00:01:00". The event's time is "2026-03-02 11:00:00+00".	2027-01-04 17:11:34.870164+00	-infinity
\.


--
-- Data for Name: live_hidden; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.live_hidden (session_id, partner, batch, size, mean, status) FROM stdin;
3	c	["2026-03-02 11:40:00+00","2026-03-02 11:50:00+00")	1	\N	closed
4	c	["2026-03-02 11:55:00+00","2026-03-02 12:05:00+00")	1	\N	open
\.


--
-- Data for Name: live_late; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.live_late (partner, event_time, seen_at) FROM stdin;
a	2026-03-01 09:05:00+00	2027-01-04 17:11:34.871131+00
\.


--
-- Data for Name: live_queue; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.live_queue (origin, change, e1, e2, e3, e4, a1, a2, a3, a4) FROM stdin;
16841	i	b	2026-03-02 12:01:00+00	30	f	\N	\N	\N	\N
\.


--
-- Data for Name: live_reopened; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.live_reopened (session_id, partner, batch, size, mean, change) FROM stdin;
2	b	["2026-03-02 11:50:00+00","2026-03-02 12:25:00+00")	2	15	closed
\.


--
-- Data for Name: live_state; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.live_state (format_version, watermark_from, watermark_delay, allowed_lateness, retention, emit, refresh_every, watermark, horizon, fingerprint, last_session_id, last_change_id, last_refresh, search_path, unfilled_since, storage, leaves, lookups, pruned, purged, frozen, longest, merge_after, future, emitted, last_rebuild, rebuild_reason) FROM stdin;
2	manual	00:00:00	06:00:00	\N	updated	\N	2026-03-02 12:00:00+00	2026-03-02 06:00:00+00	2312580627307368815	4	2	2027-01-04 17:11:34.871584+00	public	-infinity	7936128932503613177	{16841,16724,7944162071730565045,8004687760700368761,2714242982393812103,16724,0,0,1,0,0,-9223372036854775808,9223372036854775807,0}	{16843,16717,-1618841667644882882,2573327679584174669,8344707474806226273,16717,0,0,0,0,0,0,0,0}	-infinity	-infinity	-infinity	2400000000	0	{}	2	2027-01-04 17:11:34.866532+00	the stream was created
\.


--
-- Data for Name: live_totals; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.live_totals (session_id, totals) FROM stdin;
2	\\x00000000000000001e000000000000000002000002ef08066ced00000000000000000000a824ea6bc0f0d9f8
4	\\x00000000000000012c000000000000000001000002ef08066ced000000000000000000005be35e2e4c750ad0
\.


--
-- Data for Name: live_traces; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.live_traces (partner, leaf, event_time) FROM stdin;
\.


--
-- Data for Name: partners; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.partners (partner, gap) FROM stdin;
a	00:30:00
b	00:30:00
d	-00:01:00
c	00:20:00
\.


--
-- Name: live_feed live_feed_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.live_feed
    ADD CONSTRAINT live_feed_pkey PRIMARY KEY (change_id);


--
-- Name: live_hidden live_hidden_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.live_hidden
    ADD CONSTRAINT live_hidden_pkey PRIMARY KEY (session_id);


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
-- Name: live_totals live_totals_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.live_totals
    ADD CONSTRAINT live_totals_pkey PRIMARY KEY (session_id);


--
-- Name: partners partners_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.partners
    ADD CONSTRAINT partners_pkey PRIMARY KEY (partner);


--
-- Name: events_partner_ts_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX events_partner_ts_idx ON public.events USING btree (partner, ts);


--
-- Name: live_hidden_partner_upper_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX live_hidden_partner_upper_idx ON public.live_hidden USING btree (partner, upper(batch));


--
-- Name: live_hidden_upper_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX live_hidden_upper_idx ON public.live_hidden USING btree (upper(batch));


--
-- Name: live_late_seen_at_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX live_late_seen_at_idx ON public.live_late USING btree (seen_at);


--
-- Name: live_partner_upper_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX live_partner_upper_idx ON public.live USING btree (partner, upper(batch));


--
-- Name: live_traces_leaf_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX live_traces_leaf_idx ON public.live_traces USING btree (leaf);


--
-- Name: live_upper_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX live_upper_idx ON public.live USING btree (upper(batch));


--
-- Name: events live_capture; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER live_capture AFTER INSERT OR DELETE OR UPDATE ON public.events FOR EACH ROW EXECUTE FUNCTION public.session_stream_capture('1');

ALTER TABLE public.events ENABLE ALWAYS TRIGGER live_capture;


--
-- Name: partners live_capture; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER live_capture AFTER INSERT OR DELETE OR UPDATE ON public.partners FOR EACH ROW EXECUTE FUNCTION public.session_stream_capture('1');

ALTER TABLE public.partners ENABLE ALWAYS TRIGGER live_capture;


--
-- Name: events live_copy; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER live_copy BEFORE INSERT ON public.events FOR EACH STATEMENT EXECUTE FUNCTION public.session_stream_capture('1');


--
-- Name: partners live_copy; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER live_copy BEFORE INSERT ON public.partners FOR EACH STATEMENT EXECUTE FUNCTION public.session_stream_capture('1');


--
-- PostgreSQL database dump complete
--


