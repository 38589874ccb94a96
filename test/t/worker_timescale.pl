# The worker follows a TimescaleDB hypertable as its chunks come, are compressed, and go.
use strict;
use warnings;

use StreamTest;
use Test::More;
use WorkerTest;

chomp(my $share = `pg_config --sharedir`);
plan skip_all => 'TimescaleDB is not installed' unless -e "$share/extension/timescaledb.control";

my $node = new_server('timescale', 'shared_preload_libraries = timescaledb', 'timescaledb.telemetry_level = off',
	'timescaledb.max_background_workers = 0');

sql($node, q{
	CREATE EXTENSION timescaledb;
	CREATE EXTENSION sessionwin;
	CREATE TABLE s_t (k text, ts timestamptz DEFAULT clock_timestamp());
	SELECT create_hypertable('s_t', by_range('ts', interval '1 day'));
	CREATE INDEX ON s_t (k, ts);
	ALTER TABLE s_t SET (timescaledb.compress, timescaledb.compress_segmentby = 'k');
	CREATE VIEW s_v AS SELECT k, session(ts, '100 ms') AS b, count(*) AS n FROM s_t GROUP BY k, b;
	SELECT session_stream_create('s', 's_v', refresh_every => '20 ms')});
follows($node, 's', 'a new chunk');

sql($node, "COPY s_t FROM STDIN;\nold\t2020-01-01\nold\t2020-01-01\n\\.\n");
eventually($node, "count(*) = 1 FROM s WHERE k = 'old' AND n = 2", 'COPY');
sql($node, "SELECT compress_chunk(c) FROM show_chunks('s_t') c; UPDATE s_t SET k = 'older' WHERE k = 'old'");
eventually($node, "string_agg(k || n, ' ') = 'older2' FROM s WHERE k LIKE 'old%'", 'an update in a compressed chunk');
sql($node, "SELECT drop_chunks('s_t', older_than => timestamptz '2021-01-01')");
eventually($node, "status = 'final' FROM s WHERE k = 'older'", 'a dropped chunk');
follows($node, 's', 'and the stream goes on');

# The first refresh fails, and the second waits to be let go.
sql($node, q{
	CREATE SEQUENCE tries;
	CREATE TABLE go ();
	CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		IF nextval('tries') = 1 THEN RAISE 'not yet'; END IF;
		WHILE NOT EXISTS (TABLE go) LOOP PERFORM pg_sleep(0.01); END LOOP;
		RETURN NULL;
	END $$;
	CREATE TRIGGER stall AFTER INSERT ON s FOR EACH ROW EXECUTE FUNCTION stall();
	INSERT INTO s_t SELECT 'partial', max(ts) FROM s_t});
my $recompress = "SELECT _timescaledb_functions.chunk_status(compress_chunk(c)) FROM show_chunks('s_t') c LIMIT 1";
eventually($node, 'last_value = 2 FROM tries', 'a failed refresh is tried again');
is(sql($node, $recompress), 9, 'and a chunk stays partly compressed under it');
sql($node, 'INSERT INTO go DEFAULT VALUES');
eventually($node, "status = 'closed' FROM s WHERE k = 'partial'", 'until it is done');
is(sql($node, $recompress), 1, 'but no longer');

my $before = sql($node, 'SELECT pg_sleep(0.3); SELECT last_refresh, last_error FROM session_streams');
is(sql($node, 'SELECT pg_sleep(0.5); SELECT last_refresh, NULL FROM session_streams'), $before, 'until it is idle');

done_testing();
