# How the worker starts, comes back and gets out of the way.
use strict;
use warnings;

use File::Spec;
use IPC::Run;
use StreamTest;
use Test::More;
use WorkerTest;

my $node = new_server('life', 'restart_after_crash = on', 'wal_level = replica', 'max_wal_senders = 2');

add_stream($node, 's', options => "'clock'");
sql($node, "INSERT INTO s_t VALUES ('a')");
is(sql($node, 'SELECT worker_pid IS NULL, backlog FROM session_streams'), 't|1', 'no worker without refresh_every');
sql($node, "SELECT session_stream_alter('s', refresh_every => '20 ms')");
eventually($node, 'count(*) = 1 FROM s_feed', 'alter starts one');
sql($node, "SELECT session_stream_alter('s', reset => '{refresh_every}')");
no_workers($node, 'and ends it');
sql($node, "BEGIN; SELECT session_stream_alter('s', refresh_every => '20 ms'); ROLLBACK");
is(sql($node, 'SELECT worker_pid IS NULL FROM session_streams'), 't', 'but not if it rolls back');
sql($node, "SELECT session_stream_alter('s', refresh_every => '20 ms')");

my $pid = worker_pid($node, 's');
is(sql($node, "SELECT backend_type, datname FROM pg_stat_activity WHERE pid = $pid"),
	'sessionwin worker|postgres', 'worker_pid is in pg_stat_activity');
sql($node, "SELECT pg_cancel_backend($pid)");
follows($node, 's', 'a cancel does no harm');
$pid = worker_pid($node, 's');
sql($node, "SELECT pg_terminate_backend($pid)");
$pid = worker_pid($node, 's', $pid);
follows($node, 's', 'a terminated worker comes back by itself');

kill 'KILL', $pid;
worker_pid($node, 's', $pid);
follows($node, 's', 'and so does one that crashed the server');

$node->restart;
is(sql($node, 'SELECT worker_pid IS NULL FROM session_streams'), 't', 'without preloading, a restart starts none');
follows($node, 's', 'a write does');
$node->restart;
sql($node, "SELECT session_stream_refresh('s')");
ok(worker_pid($node, 's'), 'so does a refresh');

# The worker is in the midst of a refresh that would take an hour.
sub stall
{
	my ($database) = @_;

	sql($node, q{
		CREATE OR REPLACE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql
			AS 'BEGIN PERFORM pg_sleep(3600); RETURN NULL; END';
		CREATE TRIGGER stall AFTER INSERT ON s EXECUTE FUNCTION stall();
		INSERT INTO s_t VALUES ('stalled')}, $database);
	$node->poll_query_until('postgres',
		"SELECT count(*) = 1 FROM pg_stat_activity WHERE datname = '$database' AND wait_event = 'PgSleep'")
	  or die 'the worker did not stall';
	return;
}

sql($node, 'CREATE DATABASE original');
add_stream($node, 's', database => 'original');
$pid = worker_pid($node, 's', undef, 'original');
sql($node, "CREATE DATABASE $_ TEMPLATE original") for qw(busy forced extension);
isnt(worker_pid($node, 's', $pid, 'original'), $pid, 'the worker leaves a template, and comes back');
follows($node, 's', 'a copy gets a worker of its own', 'busy');

# The worker is restarted while the database is still locked.
sql($node, "ALTER SYSTEM SET lock_timeout = '10 ms'; SELECT pg_reload_conf()");
sql($node, 'SET lock_timeout = 0; BEGIN; ALTER DATABASE original RENAME TO other; SELECT pg_sleep(1.5); ABORT');
sql($node, 'ALTER SYSTEM RESET lock_timeout; SELECT pg_reload_conf()');
eventually($node, "count(*) = 1 FROM pg_stat_activity WHERE datname = 'original' AND backend_type = 'sessionwin worker'",
	"the server's lock_timeout does not turn the worker away");
sql($node, 'ALTER DATABASE original RENAME TO renamed');
follows($node, 's', 'a database can be renamed', 'renamed');

stall($_) for qw(busy forced extension);
is($node->psql('postgres', 'DROP DATABASE renamed'), 0, 'DROP DATABASE');
is($node->psql('postgres', 'DROP DATABASE busy'), 0, 'DROP DATABASE during a refresh');
is($node->psql('postgres', 'DROP DATABASE forced (FORCE)'), 0, 'DROP DATABASE FORCE');
is($node->psql('extension', 'DROP EXTENSION sessionwin CASCADE'), 0, 'DROP EXTENSION during a refresh');
sql($node, "SELECT session_stream_drop('s'); SELECT pg_sleep(1.5)");
no_workers($node, 'no worker outlives its streams');

# The worker of a dropped database is restarted once, which may take a while.
my $log_size = 0;
for (1 .. 20)
{
	last if $log_size == -s $node->logfile;
	$log_size = -s $node->logfile;
	sql($node, 'SELECT pg_sleep(1.2)');
}
is(-s $node->logfile, $log_size, 'or keeps trying');

# The worker comes back while there is no extension, and waits for the transaction to end.
add_stream($node, 's2');
$pid = worker_pid($node, 's2');
sql($node, qq{
	DROP EXTENSION sessionwin CASCADE;
	BEGIN;
	CREATE EXTENSION sessionwin;
	DO 'BEGIN FOR i IN 1 .. 100 LOOP
		EXIT WHEN EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = ''sessionwin worker'' AND pid <> $pid);
		PERFORM pg_sleep(0.05), pg_stat_clear_snapshot();
	END LOOP; END';
	DROP TABLE s2_t;
	CREATE TABLE s2_t AS SELECT 'again' AS k, now() AS ts;
	CREATE VIEW s2_v AS SELECT k, session(ts, '100 ms') AS b FROM s2_t GROUP BY k, b;
	SELECT pg_sleep(0.1), session_stream_create('s2', 's2_v', refresh_every => '20 ms', fill => false);
	COMMIT});
eventually($node, 'count(*) = 1 FROM s2', 'the extension is dropped and created again');

sql($node, 'DROP TABLE s_t', 'extension');
add_stream($node, 's', database => 'extension');
stall('extension');
ok($node->stop('smart'), 'shutdown, even during a refresh');

$node->append_conf('postgresql.conf', "shared_preload_libraries = 'sessionwin'");
$node->start;
my $workers = "FROM pg_stat_activity WHERE backend_type LIKE 'sessionwin%'";
my $both = "string_agg(datname || ' ' || backend_type, ', ' ORDER BY datname)
	= 'extension sessionwin worker, postgres sessionwin worker' AND count(*) = 2 $workers";
eventually($node, $both, 'preloaded, a restart starts the workers of every database', 'template1');
sql($node, 'DROP DATABASE extension');

sql($node, 'CREATE TABLE wide WITH (parallel_workers = 8) AS SELECT generate_series(1, 10000) AS i');
$node->backup('backup');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'backup', has_streaming => 1);
$standby->start;
sql($node, "INSERT INTO s2_t VALUES ('promoted', now() + '1 s')");
$node->wait_for_catchup($standby, 'replay', $node->lsn('flush'));
$node->stop('immediate');
is(sql($standby, 'SELECT worker_pid IS NULL AND last_error IS NULL FROM session_streams'), 't', 'a standby has no worker');

# The two launchers and this query take all eight slots.
my $query = IPC::Run::start(
	[   'psql', '-X', '-d', $standby->connstr('postgres'), '-c', q{
		SET max_parallel_workers_per_gather = 8; SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
		SELECT count(*) FROM wide WHERE pg_sleep(3600) IS NULL}
	], '>&', \my $ignored);
eventually($standby, "count(*) = 7 FROM pg_stat_activity WHERE wait_event = 'PgSleep'", 'a parallel query');
$standby->promote;
eventually($standby, "pg_read_file('@{[ File::Spec->rel2abs($standby->logfile) ]}') ~ 'no background worker slot'",
	'holds up the start of workers at a promotion');
sql($standby, "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND leader_pid IS NULL");
$query->finish;
eventually($standby, "count(*) = 1 FROM s2_feed WHERE k = 'promoted'", 'but only until it ends');

$node->start;
eventually($node, "count(*) = 1 FROM s2_feed WHERE k = 'promoted'", 'after a crash, the worker carries on');

done_testing();
