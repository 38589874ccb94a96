# The server locks a database or an extension before it checks a command's rights.
# Commands that then fail must neither restart the worker nor keep it from its work.
use strict;
use warnings;

use IPC::Run;
use StreamTest;
use Test::More;
use WorkerTest;

my $node = new_server('yield');

add_stream($node, 's');
sql($node, 'CREATE ROLE stranger LOGIN');
my $pid = worker_pid($node, 's');

sub fails_for_stranger
{
	my ($command) = @_;

	return ($node->psql('postgres', "SET ROLE stranger; $command"))[2] =~ /must be owner/;
}

# Each refresh of a new row outlasts several ticks of the worker's timer.
sql($node, q{
	CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.7); RETURN NULL; END';
	CREATE TRIGGER dawdle AFTER INSERT ON s FOR EACH ROW EXECUTE FUNCTION dawdle()});
for my $command ('DROP DATABASE postgres', 'DROP EXTENSION sessionwin')
{
	my $tries = 0;

	ok(fails_for_stranger($command), "$command fails");
	sql($node, "INSERT INTO s_t VALUES ('$command')");
	fails_for_stranger($command) while ++$tries < 200 && !sql($node, "SELECT n FROM s_feed WHERE k = '$command'");
	cmp_ok($tries, '<', 200, 'and repeating it does not starve a stream');
}
is(sql($node, 'SELECT change, n, count(*) FROM s_feed GROUP BY 1, 2'), 'closed|1|2', 'each session is reported once');
is(sql($node, 'SELECT worker_pid, last_error FROM session_streams'), "$pid|", 'by the same worker, without an error');

# One comment waits for the other, but neither for the worker.
my $comment = "BEGIN; COMMENT ON DATABASE postgres IS 'x'; SELECT pg_sleep(0.5); ABORT";
my $locks = "SELECT count(*) FROM pg_locks WHERE pid = $pid AND locktype = 'object' AND granted";
my @comments = map { IPC::Run::start([ 'psql', '-XAtq', '-d', $node->connstr('postgres'), '-c', $comment ], '>', \my $out) } 1 .. 2;
$_->finish for @comments;
is(sql($node, $locks), 2, 'the worker still watches both locks');

# A trigger that swallows the cancel does not keep the worker in the way.
sql($node, q{
	CREATE OR REPLACE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		LOOP BEGIN PERFORM pg_sleep(3600); EXCEPTION WHEN query_canceled THEN END; END LOOP;
	END $$;
	INSERT INTO s_t VALUES ('stubborn')});
eventually($node, "wait_event = 'PgSleep' FROM pg_stat_activity WHERE pid = $pid", 'a refresh stalls');
is($node->psql('template1', 'DROP DATABASE postgres'), 0, 'and the owner can still drop the database');

done_testing();
