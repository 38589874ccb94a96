# An immediate stop in mid-refresh, under writers and a consumer, loses and repeats nothing.
use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;
use StreamTest;
use Test::More;

my $node = new_server('crash', 'max_prepared_transactions = 1');
my $folder = PostgreSQL::Test::Utils::tempdir;

create_stream($node, "'events'");
sql($node, q{
	CREATE SEQUENCE clock;
	CREATE TABLE consumed (LIKE s_feed INCLUDING INDEXES);

	-- Holds a refresh at its last step, once a row is in "stall".
	CREATE TABLE stall ();
	CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql
		AS 'BEGIN PERFORM pg_sleep(600) FROM public.stall; RETURN NULL; END';
	CREATE TRIGGER stall AFTER UPDATE OF last_refresh ON s_state EXECUTE FUNCTION stall();
});

my %scripts = (
	write => q{
		\set rows random(1, 2) * 20 - 19
		INSERT INTO t (k, ts) SELECT (random() * 20)::int, at(nextval('clock') - (random() * 200)::int)
		FROM generate_series(1, :rows);
		DELETE FROM t WHERE id = currval('t_id_seq') - 100;},
	refresh => q{
		SELECT "my ext".session_stream_refresh('s');
		WITH f AS (DELETE FROM s_feed RETURNING *) INSERT INTO consumed TABLE f;});
append_to_file("$folder/$_", $scripts{$_}) for keys %scripts;

sub start_pgbench
{
	my ($script, $clients) = @_;

	return IPC::Run::start(
		[ 'pgbench', '--no-vacuum', '--time=600', '--rate=300', "--client=$clients",
		  "--file=$folder/$script", $node->connstr('postgres') ],
		'>', '/dev/null', '2>', '/dev/null');
}

for my $round (1 .. 2)
{
	my @load = (start_pgbench('write', 3), start_pgbench('refresh', 1));
	my $goal = sql($node, 'SELECT count(*) + 500 FROM consumed');

	ok($node->poll_query_until('postgres', "SELECT count(*) > $goal FROM consumed"),
		'the consumer gets changes');
	sql($node, 'INSERT INTO stall DEFAULT VALUES');
	ok($node->poll_query_until('postgres',
			q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'}),
		'a refresh is under way');
	sql($node, q{
		BEGIN;
		INSERT INTO t (k, ts) SELECT 'prepared', at(0) FROM generate_series(1, 100);
		PREPARE TRANSACTION 'write'});
	$node->stop('immediate');
	$_->finish for @load;
	$node->start;

	sql($node, q{DELETE FROM stall; COMMIT PREPARED 'write';} . $scripts{refresh});
	is(sql($node, '(SELECT k, b, n FROM s EXCEPT ALL TABLE v) UNION ALL (TABLE v EXCEPT ALL SELECT k, b, n FROM s)'),
		'', 'the stream equals its view');
	is(sql($node, 'SELECT count(*) = (SELECT last_change_id FROM s_state) FROM consumed'),
		't', 'each change was consumed once');
	is( sql($node, q{
			SELECT count(*) FROM (SELECT change, lag(change) OVER (PARTITION BY session_id ORDER BY change_id)
			                      FROM consumed) c
			WHERE (change = 'closed') <> (lag IS NULL) OR lag = 'retracted'}),
		0, 'each session closed once, before anything else was said of it');
	is( sql($node, q{
			SELECT count(*) FROM (SELECT DISTINCT ON (session_id) * FROM consumed
			                      ORDER BY session_id, change_id DESC) c FULL JOIN s USING (session_id)
			WHERE CASE WHEN s.status IS NULL THEN c.change <> 'retracted'
			           ELSE s.status = 'closed' AND (c.b, c.n) IS DISTINCT FROM (s.b, s.n) END}),
		0, 'the consumer holds the closed sessions');
}

done_testing();
