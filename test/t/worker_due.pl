# The worker refreshes for everything that can change a stream, and for nothing else.
use strict;
use warnings;

use StreamTest;
use Test::More;
use WorkerTest;

my $node = new_server('due', 'max_prepared_transactions = 1', 'autovacuum = off', 'statement_timeout = 3min');

sub after
{
	my ($statement, $name, $sessions, $test) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	sql($node, $statement);
	return eventually($node,
		"coalesce(string_agg(concat_ws(' ', k, n, status), ', ' ORDER BY k), '') = '$sessions' FROM $name", $test);
}

add_stream($node, 's');
follows($node, 's', 'a session closes by the clock');
after('DELETE FROM s_t', 's', '', 'DELETE');
after("INSERT INTO s_t SELECT 'a', '2020-01-01' FROM generate_series(1, 100)", 's', 'a 100 closed', 'a batch of rows');
after("UPDATE s_t SET k = 'b'", 's', 'b 100 closed', 'UPDATE');
after("CREATE OR REPLACE VIEW s_v AS SELECT k, session(ts, '100 ms') AS b, count(*) + 1 AS n FROM s_t GROUP BY k, b",
	's', 'b 101 closed', 'a replaced view');
after(q{CREATE FUNCTION extra() RETURNS int IMMUTABLE RETURN 2;
	CREATE OR REPLACE VIEW s_v AS SELECT k, session(ts, '100 ms') AS b, count(*) + extra() AS n FROM s_t GROUP BY k, b},
	's', 'b 102 closed', 'a view that calls a function');
after('CREATE OR REPLACE FUNCTION extra() RETURNS int IMMUTABLE RETURN 0', 's', 'b 100 closed', 'a replaced function');
after('TRUNCATE s_t', 's', '', 'TRUNCATE');

sql($node, "BEGIN; INSERT INTO s_t VALUES ('p'); PREPARE TRANSACTION 'p'; SELECT pg_sleep(0.2)");
after("COMMIT PREPARED 'p'", 's', 'p 1 closed', 'COMMIT PREPARED');

add_stream($node, 'p', table => 'PARTITION BY LIST (k)');
after("CREATE TABLE pa PARTITION OF p_t FOR VALUES IN ('a'); INSERT INTO pa VALUES ('a')",
	'p', 'a 1 closed', 'a write straight into a new partition');
after("CREATE TABLE pb AS SELECT 'b' AS k, now() AS ts; ALTER TABLE p_t ATTACH PARTITION pb FOR VALUES IN ('b')",
	'p', 'a 1 closed, b 1 closed', 'an attached partition');
after('TRUNCATE pa', 'p', 'b 1 closed', 'a truncated partition');
after('DROP TABLE pb', 'p', '', 'a dropped partition');

sql($node, q{
	CREATE TABLE gaps (k text PRIMARY KEY, gap interval);
	CREATE TABLE l_t AS SELECT 'a' AS k, now() - interval '1 min' AS ts;
	CREATE VIEW l_inner AS SELECT k, ts, gap FROM l_t JOIN gaps USING (k);
	CREATE VIEW l_v AS SELECT k, session(ts, gap) AS b, count(*) AS n FROM l_inner GROUP BY k, b;
	SELECT session_stream_create('l', 'l_v', refresh_every => '20 ms')});
after("INSERT INTO gaps VALUES ('a', '1 day')", 'l', 'a 1 open', 'a write to a look-up table');
sql($node, "SELECT session_stream_alter('l', emit => 'opened')");
eventually($node, "count(*) = 1 FROM l_feed WHERE change = 'opened'", 'a new emit');
after('CREATE OR REPLACE VIEW l_inner AS SELECT k, ts, gap / 86400 AS gap FROM l_t JOIN gaps USING (k)',
	'l', 'a 1 closed', 'a replaced inner view');
after('TRUNCATE gaps', 'l', '', 'a truncated look-up table');

add_stream($node, 'f', options => "watermark_delay => '50 ms', allowed_lateness => '50 ms', refresh_every => '20 ms'");
after("INSERT INTO f_t VALUES ('a', now() + '200 ms')", 'f', 'a 1 final', 'a session becomes final by the clock');
sql($node, "INSERT INTO f_t VALUES ('a', '2020-01-01')");
eventually($node, 'count(*) = 1 FROM f_late', 'a late row is listed');
after("SELECT session_stream_alter('f', retention => '1 s')", 'f', '', 'retention purges a session');
eventually($node, 'count(*) = 0 FROM f_late', 'and a late row');

for my $from (qw(clock events))
{
	add_stream($node, $from, options => "'$from', refresh_every => '20 ms'");
	after("INSERT INTO ${from}_t VALUES ('a', '2020-01-01'), ('b', '2021-01-01')",
		"$from WHERE k = 'a'", 'a 1 closed', "an idle stream by the $from");
	after("SELECT session_stream_alter('$from', allowed_lateness => '1 hour', retention => '99999 days')",
		"$from WHERE k = 'a'", 'a 1 final', 'follows a new allowed_lateness');
	after("SELECT session_stream_alter('$from', retention => '1 hour')",
		"$from WHERE k = 'a'", '', 'and a shorter retention');
}

sql($node, q{
	CREATE TABLE h_t (k text, ts timestamptz);
	CREATE INDEX ON h_t (k, ts);
	CREATE VIEW h_v AS SELECT k, session(ts, '100 ms') AS b FROM h_t GROUP BY k, b HAVING count(*) > 1;
	INSERT INTO h_t VALUES ('a', now() + '300 ms');
	SELECT session_stream_create('h', 'h_v', allowed_lateness => '50 ms', retention => '100 ms',
		refresh_every => '20 ms')});
eventually($node, 'count(*) = 0 FROM h_hidden', 'and a session that HAVING hides');

add_stream($node, 'e', options => "'events', refresh_every => '20 ms'");
after("INSERT INTO e_t VALUES ('a', now()), ('b', now() + '500 ms')", 'e', 'a 1 closed, b 1 open',
	'a future event counts once the clock has passed it');

sql($node, q{
	CREATE VIEW u_v AS SELECT k, session(ts, '1 s') AS b, count(*) AS n FROM s_t GROUP BY k, b;
	SELECT session_stream_create('u', 'u_v', refresh_every => '1 hour', fill => false)});
eventually($node, "count(*) = 1 FROM u WHERE k = 'p'", 'the worker fills a new stream');
sql($node, "SELECT session_stream_drop('u')");

# By the second row, the worker has signalled the listeners of the first.
my $heard = sql($node, join '', 'LISTEN s_feed;', map { qq{
	INSERT INTO s_t VALUES ('$_');
	DO 'BEGIN WHILE NOT EXISTS (SELECT FROM s_feed WHERE k = ''$_'') LOOP PERFORM pg_sleep(0.01); END LOOP; END';}
} qw(heard again));
my $pid = worker_pid($node, 's');
like($heard, qr/notification "s_feed" with payload "\d+" received from server process with PID $pid/,
	'a listener hears from the worker');

# A session that is open for long, a failing key and a write that changes nothing are not due.
add_stream($node, 'o');
sql($node, q{
	CREATE OR REPLACE VIEW o_v AS SELECT k, session(ts, '1 day') AS b, 1 / (2 - count(*)) AS n FROM o_t GROUP BY k, b;
	INSERT INTO o_t VALUES ('good'), ('bad'), ('bad')});
eventually($node, '(SELECT count(*) = 1 FROM o) AND (SELECT count(*) = 1 FROM o_errors)', 'a failing key');
sql($node, 'SELECT pg_sleep(0.3)');

my $progress = 'SELECT pg_snapshot_xmax(pg_current_snapshot()), max(last_refresh) FROM session_streams';
my ($before, $start) = (sql($node, $progress), $node->lsn('insert'));
sql($node, 'SELECT pg_sleep(1)');
is(sql($node, $progress), $before, 'idle streams are not refreshed, and take no transaction id');

sql($node, 'CHECKPOINT');
my ($records) = PostgreSQL::Test::Utils::run_command(
	[ 'pg_waldump', '--path', $node->data_dir . '/pg_wal', '--start', $start ]);
like($records, qr/CHECKPOINT/, 'the log can be read');
is(join('', grep { !/^rmgr: (Standby|XLOG) |PRUNE/ } split /^/, $records), '', 'and they have not written to it');
is(sql($node, 'SELECT count(last_error), count(DISTINCT worker_pid) FROM session_streams'), '0|1',
	'one worker has served them all');

done_testing();
