# Streams over TimescaleDB hypertables, whose chunks come, are compressed, and go.
use strict;
use warnings;

use StreamScenario;
use Test::More;

chomp(my $share = `pg_config --sharedir`);
plan skip_all => 'TimescaleDB is not installed' unless -e "$share/extension/timescaledb.control";

my $node = start_scenarios('shared_preload_libraries = timescaledb',
	'timescaledb.telemetry_level = off', 'timescaledb.max_background_workers = 0', 'max_worker_processes = 0');
$node->safe_psql('template1', 'CREATE EXTENSION timescaledb');

# The hypertable "t", by default with a chunk for each day, and the view "v".
sub hypertable
{
	my ($db, %view) = @_;
	my $dimension = delete $view{dimension} // q{by_range('ts', interval '1 day')};

	$db->run(qq{
		CREATE TABLE t (dropped int, k int, ts timestamptz, n int DEFAULT 1, note text DEFAULT '1', id serial);
		ALTER TABLE t DROP dropped;
		SELECT create_hypertable('t', $dimension);
		CREATE INDEX ON t (k, ts);
		ALTER TABLE t SET (timescaledb.compress, timescaledb.compress_segmentby = 'k')});
	define_view($db, %view);
	return;
}

# Key 1 has a session inside day 0, key 2 one across its end, key 3 one that is open from
# day 0 on, and key 4 one in day 1.
sub fill
{
	my ($db) = @_;

	write_rows($db, 1 => [ 100, 110 ], 2 => [ 1420, 1440, 1460 ], 4 => [ 1900, 1910 ],
		3 => [ map { 1400 + 20 * $_ } 0 .. 30 ]);
	return;
}

my $whole = '1 100-140 2 closed, 2 1420-1490 3 closed, 3 1400-2030 31 open, 4 1900-1940 2 closed';
my $pruned = '1 100-140 2 final, 2 1420-1490 3 final, 3 1400-2000+ 31 final, 4 1900-1940 2 closed';
my $compress = q{SELECT compress_chunk(c) FROM show_chunks('t') c};
my $drop_first = q{SELECT drop_chunks('t', older_than => at(1440))};

for my $outputs ('count(*), sum(n)', 'count(*), array_agg(n ORDER BY ts, n)')
{
	scenario "what costs no rebuild, with $outputs" => sub {
		my ($db) = @_;
		my $writer = client('stranger');

		hypertable($db, outputs => $outputs);
		$db->run('GRANT INSERT ON t TO stranger; GRANT USAGE ON t_id_seq TO stranger');
		create($db);
		fill($writer);
		refresh($db, 2010);
		is(sessions($db), $whole, 'rows in chunks that a stranger made');
		refresh($db);
		my $rebuilt = status($db, 'last_rebuild');

		for my $change (
			'INSERT INTO t (k, ts) VALUES (1, at(120)), (5, at(2870)), (5, at(2890))',
			'INSERT INTO t (k, ts) SELECT i % 7, at(5000 + i) FROM generate_series(1, 3000) i',
			'UPDATE t SET n = 2 WHERE k = 2',
			'DELETE FROM t WHERE ts = at(1440)',
			$compress,
			'INSERT INTO t (k, ts) VALUES (2, at(1445))',
			'UPDATE t SET n = 3 WHERE k = 4',
			'DELETE FROM t WHERE k = 1',
			'DELETE FROM t WHERE ts = at(1500)',
			"SET timescaledb.enable_direct_compress_copy = on; COPY t (k, ts) FROM STDIN;\n8\t2020-01-01 01:00\n\\.\n",
			"INSERT INTO t (k, ts) SELECT i % 7, at(20000 + i) FROM generate_series(1, 3000) i;
			 SELECT compress_chunk(c) FROM show_chunks('t', newer_than => at(15000)) c")
		{
			my ($name) = split /\n/, $change;

			$db->run($change);
			is_current($db, $name);
			refresh($db);
			is(status($db, 'last_rebuild'), $rebuilt, 'without a rebuild');
		}
		for my $change ($compress, 'VACUUM FULL t', q{SELECT decompress_chunk(c) FROM show_chunks('t') c})
		{
			$db->run($change);
			is_current($db, $change);
		}
	};
}

for my $before ('', $compress, q{SELECT add_dimension('t', by_hash('k', 3))})
{
	scenario "dropping the oldest chunk is pruning: $before" => sub {
		my ($db) = @_;

		hypertable($db);
		$db->run($before) if $before =~ /dimension/;
		fill($db);
		$db->run($before) if $before eq $compress;
		create($db);
		refresh($db, 2010);
		consume($db);
		my $rebuilt = status($db, 'last_rebuild');

		$db->run($drop_first);
		refresh($db);
		is(sessions($db), $pruned, 'sessions that lost rows are final as they stood');
		is(consume($db), 'closed 3 1400-2000+ 31', 'and only the open one is news');
		is(status($db, 'last_rebuild'), $rebuilt, 'without a rebuild');
		$db->run(q{SELECT session_stream_rebuild('s')});
		is(sessions($db) . consume($db), $pruned, 'a rebuild changes nothing');

		write_rows($db, 1 => [105]);
		refresh($db);
		is(sessions($db) . '; ' . status($db, 'late_rows'), "$pruned; 1", 'a row that brings the chunk back is late');
	};
}

scenario 'chunks that go by an id' => sub {
	my ($db) = @_;

	hypertable($db, dimension => q{by_range('id', 3)});
	create($db);
	write_rows($db, 1 => [ 0, 10, 100, 200, 300, 400, 500 ]);
	refresh($db, 1000);
	$db->run(q{SELECT drop_chunks('t', older_than => 3)});
	refresh($db);
	is(sessions($db, undef, 'lower(b) < at(200)'), '1 0-40 2 final, 1 100-130 1 closed', 'the lowest is the oldest');
};

scenario 'chunks that go by a UUID' => sub {
	my ($db) = @_;

	plan skip_all => 'needs TimescaleDB 2.22' unless $db->run(q{SELECT to_regproc('to_uuidv7')});
	$db->run(q{
		CREATE TABLE t (k int, ts timestamptz, n int DEFAULT 1, id uuid NOT NULL);
		SELECT create_hypertable('t', by_range('id', interval '1 day'));
		CREATE INDEX ON t (k, ts);
		INSERT INTO t SELECT 1, at(m), 1, to_uuidv7(at(m)) FROM unnest('{0,10,1500,3000}'::int[]) m});
	define_view($db);
	create($db);
	refresh($db, 5000);
	$db->run($drop_first);
	refresh($db);
	is(sessions($db, 'status'), '1 0-40 final, 1 1500-1530 closed, 1 3000-3030 closed', 'dropping the oldest is pruning');
};

for my $removal (
	q{SELECT drop_chunks('t', older_than => at(2880), newer_than => at(1440))},
	'TRUNCATE t; INSERT INTO t (k, ts) VALUES (9, at(9000))',
	q{SELECT format('TRUNCATE %s', c) FROM show_chunks('t', older_than => at(1440)) c \gexec},
	q{SELECT format('TRUNCATE %s', c) FROM show_chunks('t', older_than => at(1440)) c \gexec
	  INSERT INTO t (k, ts) VALUES (9, at(0)); } . $compress)
{
	scenario "not pruning: $removal" =~ s/\s+/ /gr => sub {
		my ($db) = @_;

		hypertable($db);
		fill($db);
		create($db);
		$db->run($compress);
		refresh($db, 2010);
		$db->run($removal);
		is_current($db, 'it is followed');
		like(consume($db), qr/retracted/, 'with a retraction');
	};
}

scenario 'a compressed chunk with a newer row is truncated' => sub {
	my ($db) = @_;

	hypertable($db);
	fill($db);
	create($db);
	$db->run("$compress; INSERT INTO t (k, ts) VALUES (9, at(0))");
	refresh($db);
	$db->run(q{SELECT format('TRUNCATE %s', c) FROM show_chunks('t', older_than => at(1440)) c \gexec});
	is_current($db, 'whatever remains is followed');
};

# The policy that does this waits for no reader, so it can commit in the midst of any refresh.
scenario 'a chunk is recompressed after a refresh has taken its snapshot' => sub {
	my ($db) = @_;
	my $refresher = client();

	hypertable($db);
	fill($db);
	$db->run($compress);
	create($db);
	refresh($db, 2010);
	consume($db);
	for my $call (qw(refresh rebuild))
	{
		$db->run('UPDATE t SET n = n + 1 WHERE k = 1');
		$refresher->run('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
		$db->run($compress);
		like($refresher->error("SELECT session_stream_$call('s')"), qr/^40001: .* concurrent compression/,
			"$call does not take the rows for deleted");
		$refresher->run('COMMIT');
		is_current($db, 'the next one finds them');
		is(consume($db), 'revised 1 100-140 2', 'and retracts nothing');
	}
};

my %merges = (
	'merge_chunks' => q{SELECT format('CALL merge_chunks(%L)', array_agg(c)) FROM show_chunks('t', older_than => at(2880)) c \gexec},
	'compression' => q{ALTER TABLE t SET (timescaledb.compress_chunk_time_interval = '2 days');
		SELECT compress_chunk(c) FROM show_chunks('t', older_than => at(2880)) c});

for my $how (sort keys %merges)
{
	scenario "two chunks are merged by $how, and then dropped" => sub {
		my ($db) = @_;

		hypertable($db);
		write_rows($db, 1 => [ 100, 1500, 3000 ]);
		create($db);
		$db->run(q{SELECT compress_chunk(c) FROM show_chunks('t', older_than => at(1440)) c});
		refresh($db, 5000);
		$db->run($merges{$how});
		is($db->run(q{SELECT count(*) FROM show_chunks('t')}), 2, 'they are one');
		is_current($db, 'no session changes');
		$db->run(q{SELECT drop_chunks('t', older_than => at(2880)); SELECT session_stream_rebuild('s')});
		is(sessions($db, 'status'), '1 100-130 final, 1 1500-1530 final, 1 3000-3030 closed', 'both days were pruned');
	};
}

scenario 'compressed rows are seen' => sub {
	my ($db) = @_;
	my $admin = client('admin');

	hypertable($db, outputs => 'count(*), sum(1 / n)');
	fill($db);
	$db->run("INSERT INTO t (k, ts, n) VALUES (5, at(0), 0); $compress");
	$db->run('SET timescaledb.enable_optimizations = off; SET timescaledb.enable_columnarscan = off');
	create($db);
	refresh($db, 2010);
	is(sessions($db), $whole, 'whatever the settings, and beside a bad row');
	is($db->run('SELECT k FROM s_errors'), 5, 'which is listed');

	$admin->run('SET timescaledb.restoring = on');
	like($admin->error(q{SELECT session_stream_rebuild('s')}), qr/^55000/, 'or else a refresh is refused');
};

for my $key ([ 'bigint', 'k' ], [ 'varchar(9)', 'note' ], [ 'int[]', 'ARRAY[k]' ])
{
	my ($type, $probe) = @$key;

	scenario "a look-up table with a key of type $type" => sub {
		my ($db) = @_;

		hypertable($db);
		fill($db);
		$db->run(qq{
			UPDATE t SET note = k;
			CREATE TABLE gaps (key $type PRIMARY KEY, gap interval);
			INSERT INTO gaps SELECT DISTINCT $probe, interval '30 min' FROM t WHERE k < 4;
			CREATE OR REPLACE VIEW v AS SELECT k, session(ts, gap) AS b, count(*), sum(n)
				FROM t JOIN gaps ON key = $probe GROUP BY 1, 2;
			$compress; UPDATE t SET n = 2 WHERE k = 1});
		create($db);
		$db->run(qq{
			INSERT INTO gaps SELECT DISTINCT $probe, interval '5 min' FROM t WHERE k > 1
			ON CONFLICT (key) DO UPDATE SET gap = excluded.gap});
		is_current($db, 'its changes reach compressed rows');
		is(status($db, 'rebuild_reason'), 'the stream was created', 'without a rebuild');
	};
}

scenario 'a look-up by a cast that only the filter makes safe' => sub {
	my ($db) = @_;

	hypertable($db);
	fill($db);
	$db->run(q{
		UPDATE t SET note = 'none' WHERE k = 1;
		CREATE FUNCTION is_number(text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$BEGIN RETURN $1 <> 'none'; END$$;
		CREATE TABLE gaps (id int PRIMARY KEY, gap interval);
		INSERT INTO gaps VALUES (1, '30 min');
		CREATE OR REPLACE VIEW v AS SELECT k, session(ts, gap) AS b, count(*), sum(n)
			FROM t JOIN gaps ON gaps.id = note::int WHERE is_number(note) GROUP BY 1, 2});
	create($db);
	$db->run(q{UPDATE gaps SET gap = '5 min'});
	is_current($db, 'a change is followed');
	is(status($db, 'rebuild_reason'), 'the stream was created', 'without a rebuild');
};

scenario 'compressed rows count towards the cost of a rebuild' => sub {
	my ($db) = @_;

	hypertable($db);
	$db->run(qq{
		INSERT INTO t (k, ts) SELECT i % 15, at(i % 997) FROM generate_series(1, 160000) i;
		CREATE TABLE gaps (k int PRIMARY KEY, gap interval);
		INSERT INTO gaps SELECT generate_series(0, 14), '30 min';
		CREATE OR REPLACE VIEW v AS SELECT k, session(ts, gap) AS b, count(*), sum(n) FROM t JOIN gaps USING (k) GROUP BY 1, 2;
		$compress; ANALYZE t});
	create($db);
	$db->run(q{UPDATE gaps SET gap = '1 hour' WHERE k = 1});
	is_current($db, 'a new gap for a fifteenth of the rows');
	is(status($db, 'rebuild_reason'), 'the stream was created', 'costs no rebuild');
};

scenario 'making and dropping the stream' => sub {
	my ($db) = @_;
	my $triggers = q{SELECT count(*) FROM pg_trigger WHERE tgfoid = 'session_stream_capture'::regproc};

	hypertable($db);
	fill($db);
	for my $from ('ONLY t', $db->run(q{SELECT show_chunks('t') LIMIT 1}))
	{
		$db->run("CREATE OR REPLACE VIEW part AS SELECT session(ts, '1 min') FROM $from GROUP BY 1");
		like($db->error(q{SELECT session_stream_create('s', 'part')}), qr/^0A000: .* a part of hypertable "t"/,
			"FROM $from is refused");
	}
	for my $drop (q{SELECT session_stream_drop('s')}, 'DROP TABLE s CASCADE')
	{
		create($db);
		write_rows($db, 1 => [ 120, 9000 ]);
		is_current($db, 'a new stream works');
		is(status($db, 'last_error'), '', 'and is healthy');
		$db->run($drop);
		is($db->run($triggers), 0, "$drop leaves no trigger");
	}
};

scenario 'a table becomes a hypertable' => sub {
	my ($db) = @_;

	plain_source($db);
	fill($db);
	create($db);
	$db->run(q{SELECT create_hypertable('t', by_range('ts', interval '1 day'), migrate_data => true)});
	is_current($db, 'its stream goes on');
	write_rows($db, 1 => [ 120, 9000 ]);
	$db->run("COPY t (k, ts) FROM STDIN;\n" . join('', map { "$_\t2020-01-01 01:00\n" } 1 .. 3000) . "\\.\n");
	is_current($db, 'with new rows');
};

# Writers make chunks at the new end, while policies compress and drop those at the old one.
# Each event is a session of its own, so the stream must end up with one for each.
scenario 'writers, refreshes and policies at once' => sub {
	my ($db) = @_;
	my $days = $ENV{STREAM_EPOCHS} // 25;
	my @players = map { client() } 1 .. 4;
	my $until_done = sub { "DO \$\$ BEGIN WHILE (SELECT count(*) FROM done) < 2 LOOP $_[0]; COMMIT; END LOOP; END \$\$" };

	hypertable($db, gap => q{'1 min'});
	write_rows($db, 0 => [0], 1 => [0]);
	create($db);
	$db->run(q{
		CREATE TABLE done ();
		CREATE VIEW settled AS SELECT min(time) AS time FROM (SELECT max(lower(b)) AS time FROM s GROUP BY k) newest});
	$players[$_]->start(qq{
		DO \$\$ BEGIN
			FOR minute IN 120 .. $days * 1440 - 1 BY 120 LOOP
				INSERT INTO t (k, ts) VALUES ($_, at(minute));
				PERFORM pg_sleep(0.002);
				COMMIT;
			END LOOP;
		END \$\$;
		INSERT INTO done DEFAULT VALUES}) for 0, 1;
	$players[2]->start($until_done->(q{PERFORM session_stream_refresh('s')}));
	$players[3]->start($until_done->(q{
		PERFORM compress_chunk(c) FROM show_chunks('t', older_than => (SELECT time FROM settled) - interval '1 day') c;
		COMMIT;
		PERFORM drop_chunks('t', older_than => (SELECT time FROM settled) - interval '4 days')}));
	is(join('', map { $_->finish } @players), '', 'nothing fails');
	refresh($db);
	is($db->run(q{SELECT count(*), sum(count), bool_or(status = 'final') FROM s}),
		join('|', 24 * $days, 24 * $days, 't'), 'no session is lost or counted twice');
	is($db->run(q{SELECT * FROM session_stream_verify('s')}), '', 'verify agrees');
};

done_testing();
