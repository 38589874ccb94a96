# Sessions over postgres_fdw shards, each a server of its own.
use strict;
use warnings;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my ($main, @shards) = map { PostgreSQL::Test::Cluster->new($_) } qw(main shard0 shard1);
my $columns = 'id int, site text, partner text, ts timestamptz';

for my $node ($main, @shards)
{
	$node->init;
	$node->append_conf('postgresql.conf', "listen_addresses = '127.0.0.1'");
	$node->start;
	$node->safe_psql('postgres', 'CREATE EXTENSION sessionwin');
}
$main->safe_psql('postgres', slurp_file('test/shards.sql') . qq{
	CREATE EXTENSION postgres_fdw;
	CREATE TABLE events ($columns) PARTITION BY LIST (site);
	ALTER DATABASE postgres SET enable_partitionwise_aggregate = on;});

for my $i (0, 1)
{
	my $port = $shards[$i]->port;
	$shards[$i]->safe_psql('postgres', "CREATE TABLE events ($columns)");
	$main->safe_psql('postgres', qq{
		CREATE SERVER shard$i FOREIGN DATA WRAPPER postgres_fdw OPTIONS (
			host '127.0.0.1', port '$port', dbname 'postgres', extensions 'sessionwin', batch_size '1000');
		CREATE USER MAPPING FOR CURRENT_USER SERVER shard$i;
		CREATE FOREIGN TABLE events$i PARTITION OF events FOR VALUES IN ('site $i', 'site ' || $i + 2)
			SERVER shard$i OPTIONS (table_name 'events');});
}
$main->safe_psql('postgres', 'INSERT INTO events TABLE local_events; ANALYZE events');

sub outcome
{
	return $main->safe_psql('postgres', "SELECT outcome(\$q\$$_[0]\$q\$)");
}

# The queries that the shards are sent, and the number of rows that each returns.
sub traffic
{
	my $plan = $main->safe_psql('postgres',
		'EXPLAIN (ANALYZE, VERBOSE, COSTS OFF, TIMING OFF) ' . sprintf($_[0], 'events'));
	return ([ $plan =~ /Remote SQL: (.*)/g ], [ $plan =~ /Foreign Scan.*rows=(\d+)/g ]);
}

my $by_site = "SELECT site, partner, session_window(ts, '30 min') AS w FROM %s GROUP BY site, partner";
my $merged = "SELECT partner, session_merge(w) FROM ($by_site) s GROUP BY partner";

for my $query ($by_site, $merged)
{
	my ($sent, $rows) = traffic($query);
	is(outcome($query), 'right', 'the answer is that of one server');
	is(scalar(grep { /session_window.*GROUP BY/ } @$sent), 2, 'each shard aggregates');
	is_deeply($rows, [ 32, 32 ], 'one set for each site and partner crosses the wire');
}

is( $main->safe_psql('postgres', sprintf("SELECT count(*) FROM ($merged EXCEPT
		SELECT partner, session_window(ts, '30 min') FROM local_events GROUP BY partner) d", 'events')),
	'0', 'a key that is spread over the shards comes out whole');

for my $query (
	"SELECT partner, session_window(ts, '30 min') FROM %s GROUP BY partner",
	"SELECT partner, session(ts, '30 min') AS s, count(*) FROM %s GROUP BY partner, s",
	"SELECT site, session(ts, '5 min') AS s, array_agg(id ORDER BY id) FROM %s GROUP BY site, s",
	"SELECT session(ts, '5 min') AS s, count(*) FROM %s WHERE site = 'site 1' GROUP BY s",
	"SELECT id, session_range(ts, '30 min') OVER (PARTITION BY partner ORDER BY ts) FROM %s")
{
	is(outcome($query), 'right', $query);
}

# A foreign table by itself, whose whole query postgres_fdw would like to send
is( $main->safe_psql('postgres', "SELECT count(*) FROM (SELECT FROM events0 GROUP BY partner, session(ts, '30 min')) s"),
	$shards[0]->safe_psql('postgres', "SELECT count(*) FROM (SELECT FROM events GROUP BY partner, session(ts, '30 min')) s"),
	'session() over one foreign table');

done_testing();
