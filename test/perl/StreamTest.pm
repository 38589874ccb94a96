# What the TAP tests of streams share.
package StreamTest;

use strict;
use warnings;

use Exporter 'import';
use PostgreSQL::Test::Cluster;

our @EXPORT = qw(new_server create_stream sql sessions feed);

sub new_server
{
	my ($name, @settings) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init;
	$node->append_conf('postgresql.conf',
		join("\n", 'log_statement = none', 'client_min_messages = warning', @settings));
	$node->start;
	return $node;
}

sub sql
{
	my ($node, $script, $database) = @_;

	return $node->safe_psql($database // 'postgres', $script);
}

# A partitioned table "t" and a stream "s" with a gap of 30 minutes. The extension is
# in a schema that is not on the search path.
sub create_stream
{
	my ($node, $options, $prologue) = @_;

	sql($node, ($prologue // '') . qq{
		CREATE SCHEMA "my ext";
		CREATE EXTENSION sessionwin SCHEMA "my ext";
		CREATE FUNCTION at(minute bigint) RETURNS timestamptz RETURN to_timestamp(minute * 60);
		CREATE TABLE t (id serial, k text, ts timestamptz) PARTITION BY HASH (id);
		CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1);
		ALTER TABLE t0 REPLICA IDENTITY FULL;
		ALTER TABLE t1 REPLICA IDENTITY FULL;
		CREATE INDEX ON t (k, ts);
		CREATE VIEW v AS
			SELECT k, "my ext".session(ts, '30 min') AS b, count(*) AS n FROM t GROUP BY k, b;
		SELECT "my ext".session_stream_create('s', 'v', $options);
	});
	return;
}

# Refreshes, and describes the stream's table.
sub sessions
{
	my ($node, $minute, $database) = @_;

	sql($node, qq{SELECT "my ext".session_stream_refresh('s', at(} . ($minute // 'NULL') . '))',
		$database);
	return sql($node, q{
		SELECT string_agg(format('#%s %s %s %s', session_id, k, n, status), ', ' ORDER BY k, b) FROM s;
		SELECT * FROM "my ext".session_stream_verify('s')}, $database);
}

sub feed
{
	my ($node, $database) = @_;

	return sql($node, q{
		SELECT string_agg(format('%s %s #%s', change_id, change, session_id), ', ' ORDER BY change_id)
		FROM s_feed}, $database);
}

1;
