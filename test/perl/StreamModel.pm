# A model in plain SQL of a stream under load, for the concurrent test. It uses neither
# session() nor anything that the stream computes, except to compare with it.
#
# The source "t" has a partition for each day. An *epoch* runs from one noon to the next, and
# no event comes within an hour of noon: so sessions cross midnight, and lose rows to pruning,
# but never leave their epoch. Writers touch only the current epoch and the one before, and
# pruning only older ones, so the right result does not depend on how they interleave.
#
# The days are those of the event time, or of a time of arrival that is up to 12 hours later.
package StreamModel;

use strict;
use warnings;

use Exporter 'import';

our @EXPORT = qw(model_sql);

my $source = <<'SQL';
-- "fewest" is the count that HAVING asks for, if there is one.
CREATE TABLE world (epoch int, gap interval, pruned_days int, fewest int, emit text, by_arrival boolean);
INSERT INTO world VALUES (1, '30 min', 0, NULL, 'closed', BY_ARRIVAL);

CREATE FUNCTION arrival(id bigint, ts timestamptz) RETURNS timestamptz IMMUTABLE
RETURN ts + id % 4 * BY_ARRIVAL::int * interval '4 hours';

-- "n" is 0 in a bad row.
CREATE TABLE t (id bigserial, client int, k int, ts timestamptz, n int, note text DEFAULT 'a')
    PARTITION BY RANGE (PARTITION_KEY);
CREATE INDEX ON t (k, ts);

CREATE FUNCTION epoch() RETURNS int STABLE RETURN (SELECT epoch FROM world);
CREATE FUNCTION noon(epoch int) RETURNS timestamptz RETURN at(epoch * 1440 + 720);
CREATE FUNCTION midnight(day int) RETURNS timestamptz RETURN at(day * 1440);
CREATE FUNCTION roll(sides int) RETURNS int RETURN floor(random() * sides);
CREATE FUNCTION random_time() RETURNS timestamptz
    RETURN noon(epoch() - roll(2)) + (60 + 5 * roll(264)) * interval '1 min';
CREATE FUNCTION writable_since() RETURNS timestamptz STABLE RETURN noon(epoch() - 1);

CREATE PROCEDURE add_day(day int) LANGUAGE plpgsql AS $$ BEGIN
    EXECUTE format('CREATE TABLE IF NOT EXISTS day%s PARTITION OF t FOR VALUES FROM (%L) TO (%L)',
                   day, midnight(day), midnight(day + 1));
END $$;

-- The source as it would be without pruning, until a checkpoint has seen the sessions final.
CREATE TABLE history (id bigint PRIMARY KEY, k int, ts timestamptz, n int);
CREATE TABLE ever_written (LIKE history);
CREATE FUNCTION record_history() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    DELETE FROM history WHERE id = OLD.id AND ts >= writable_since();
    INSERT INTO history SELECT NEW.id, NEW.k, NEW.ts, NEW.n WHERE TG_OP <> 'DELETE';
    INSERT INTO ever_written SELECT NEW.id, NEW.k, NEW.ts, NEW.n WHERE TG_OP <> 'DELETE';
    RETURN NULL;
END $$;
CREATE TRIGGER history AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION record_history();
SQL

my $oracle = <<'SQL';
-- The model's final sessions, and the stream's table, at the last checkpoint.
CREATE TABLE finals (k int, b tstzrange, count bigint, total bigint, shown boolean);
CREATE TABLE checked (session_id bigint, k int, b tstzrange, count bigint, total bigint, status text);

CREATE VIEW model_events AS
SELECT k, ts, gap, 100 / nullif(n, 0) AS value FROM history, world WHERE n <> 7;

CREATE VIEW model_failing AS SELECT DISTINCT k FROM model_events WHERE value IS NULL;

-- Sessions that were final stay. In the rest of a key's time, an event begins a session if no
-- earlier one reaches it.
CREATE VIEW model_all AS
TABLE finals
UNION ALL
SELECT k, tstzrange(min(ts), max(ts + gap)), count(*), sum(value), count(*) >= (SELECT coalesce(fewest, 0) FROM world)
FROM (SELECT *, count(*) FILTER (WHERE (ts < reach) IS NOT TRUE) OVER (PARTITION BY k ORDER BY ts) AS number
      FROM (SELECT e.*, max(ts + gap) OVER (PARTITION BY k ORDER BY ts ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW) AS reach
            FROM model_events e
            LEFT JOIN (SELECT k, max(upper(b)) AS frontier FROM finals GROUP BY k) f USING (k)
            WHERE (ts < frontier) IS NOT TRUE) reached) numbered
GROUP BY k, number;

CREATE VIEW model_sessions AS SELECT k, b, count, total FROM model_all WHERE shown;

-- Each key's latest event in the pruned days: of those that were there, and that have ever been.
CREATE TABLE losses (k int PRIMARY KEY, surely timestamptz, perhaps timestamptz);
CREATE PROCEDURE note_losses() LANGUAGE sql AS $$
    INSERT INTO losses SELECT k, max(ts) FILTER (WHERE there AND n <> 7), max(ts)
    FROM (SELECT *, true AS there FROM history UNION ALL SELECT *, false FROM ever_written) r, world
    WHERE arrival(id, ts) < midnight(pruned_days) GROUP BY k
    ON CONFLICT (k) DO UPDATE SET surely = greatest(losses.surely, excluded.surely), perhaps = excluded.perhaps;
$$;

-- Where only a row that was since removed lay in a pruned day, the stream has the choice.
CREATE FUNCTION is_pruned(key int, span tstzrange) RETURNS boolean STABLE LANGUAGE plpgsql AS $$ BEGIN
    RETURN (SELECT CASE WHEN NOT by_arrival THEN lower(span) < midnight(pruned_days)
                        WHEN lower(span) <= surely THEN true
                        WHEN lower(span) <= perhaps THEN 'final' IN (
                            SELECT status FROM s WHERE (k, b) = (key, span)
                            UNION ALL SELECT status FROM s_hidden WHERE (k, b) = (key, span)) END
            FROM world LEFT JOIN losses l ON l.k = key);
END $$;

CREATE FUNCTION model_status(k int, b tstzrange, watermark timestamptz, lateness interval) RETURNS text STABLE
RETURN CASE WHEN upper(b) <= watermark - lateness OR is_pruned(k, b) THEN 'final'
            WHEN upper(b) <= watermark THEN 'closed' ELSE 'open' END;

CREATE PROCEDURE assert_same(what text, actual text, expected text) LANGUAGE plpgsql AS $$
DECLARE
    differences text;
BEGIN
    EXECUTE format($q$WITH a AS (%s), e AS (%s)
                      SELECT string_agg(d, ', ') FROM (SELECT 'has ' || x::text FROM (TABLE a EXCEPT ALL TABLE e) x
                      UNION ALL SELECT 'lacks ' || x::text FROM (TABLE e EXCEPT ALL TABLE a) x LIMIT 8) u(d)$q$,
                   actual, expected) INTO differences;
    ASSERT differences IS NULL, what || ' ' || differences;
END $$;

-- Holds in the snapshot of a refresh, whatever else is going on.
CREATE PROCEDURE check_sessions() LANGUAGE sql AS $$
    CALL assert_same('the list of failing keys', 'SELECT k FROM s_errors', 'TABLE model_failing');
    CALL assert_same('the table',
        'SELECT k, span(b), count, total FROM s WHERE k NOT IN (TABLE model_failing)',
        'SELECT k, span(b), count, total FROM model_sessions WHERE k NOT IN (TABLE model_failing)');
$$;
SQL

my $consumer = <<'SQL';
CREATE TABLE consumer (session_id bigint PRIMARY KEY, k int, b tstzrange, count bigint, total bigint);
CREATE TABLE consumed (change_id bigint PRIMARY KEY, change text, session_id bigint);
CREATE INDEX ON consumed (session_id);

CREATE PROCEDURE consume() LANGUAGE plpgsql AS $$
DECLARE
    f record;
    known consumer;
    has_closed boolean;
    emit text := (SELECT emit FROM world);
BEGIN
    LOCK consumed;
    FOR f IN WITH d AS (DELETE FROM s_feed RETURNING change_id, change, session_id, k, b, count, total)
             SELECT * FROM d ORDER BY change_id LOOP
        ASSERT f.change_id > (SELECT coalesce(max(change_id), 0) FROM consumed), 'out of order: ' || f::text;
        has_closed := EXISTS (SELECT FROM consumed WHERE session_id = f.session_id AND change = 'closed');
        INSERT INTO consumed VALUES (f.change_id, f.change, f.session_id);
        DELETE FROM consumer WHERE session_id = f.session_id RETURNING * INTO known;
        ASSERT CASE f.change WHEN 'opened' THEN known IS NULL AND emit <> 'closed'
                             WHEN 'updated' THEN known.k = f.k AND emit = 'updated'
                             WHEN 'closed' THEN NOT has_closed
                             WHEN 'revised' THEN known.k = f.k AND has_closed
                             WHEN 'retracted' THEN known = ROW(f.session_id, f.k, f.b, f.count, f.total) END,
            format('%s after %s', f, known);
        INSERT INTO consumer SELECT f.session_id, f.k, f.b, f.count, f.total WHERE f.change <> 'retracted';
    END LOOP;
END $$;
SQL

my $checkpoint = <<'SQL';
-- With nothing else going on: mends the bad rows, refreshes, and checks everything.
CREATE PROCEDURE checkpoint(watermark timestamptz, lateness interval, same_gap boolean) LANGUAGE plpgsql AS $$
BEGIN
    UPDATE t SET n = 1 WHERE n = 0;
    PERFORM session_stream_refresh('s', watermark);
    CALL check_sessions();
    CALL note_losses();
    CALL assert_same('the statuses', 'SELECT k, span(b), status FROM s', format(
        'SELECT k, span(b), model_status(k, b, %L, %L) FROM model_sessions', watermark, lateness));
    CALL assert_same('the ids of untouched sessions',
        'SELECT session_id, k, span(b) FROM s JOIN checked USING (session_id, k, b) WHERE upper(b) < writable_since()'
            || CASE WHEN same_gap THEN '' ELSE ' AND checked.status = ''final''' END,
        'SELECT session_id, k, span(b) FROM checked WHERE upper(b) < writable_since()'
            || CASE WHEN same_gap THEN '' ELSE ' AND status = ''final''' END);

    CALL consume();
    CALL assert_same('the replayed feed',
        $q$SELECT * FROM consumer WHERE session_id NOT IN (SELECT session_id FROM s WHERE status = 'open')$q$,
        $q$SELECT session_id, k, b, count, total FROM s WHERE status <> 'open'$q$);
    IF (SELECT emit FROM world) = 'updated' THEN
        CALL assert_same('the replayed open sessions', 'TABLE consumer', 'SELECT session_id, k, b, count, total FROM s');
    ELSIF (SELECT emit FROM world) = 'opened' THEN
        CALL assert_same('the replayed ids', 'SELECT session_id FROM consumer', 'SELECT session_id FROM s');
    END IF;
    ASSERT NOT EXISTS (TABLE s_late), 'a row is late';
    ASSERT NOT EXISTS (SELECT FROM session_stream_verify('s')), 'verify disagrees';

    WITH old AS (DELETE FROM finals)
    INSERT INTO finals SELECT * FROM model_all WHERE model_status(k, b, watermark, lateness) = 'final';
    DELETE FROM history USING world WHERE arrival(id, ts) < midnight(pruned_days);
    DELETE FROM checked;
    INSERT INTO checked SELECT session_id, k, b, count, total, status FROM s;
END $$;
SQL

sub model_sql
{
	my ($by_arrival) = @_;
	my %choice = (BY_ARRIVAL => $by_arrival ? 'true' : 'false', PARTITION_KEY => $by_arrival ? 'arrival(id, ts)' : 'ts');

	return $source =~ s/(BY_ARRIVAL|PARTITION_KEY)/$choice{$1}/gr . $oracle . $consumer . $checkpoint;
}

1;
