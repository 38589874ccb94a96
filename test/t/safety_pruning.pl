# Pruning the source never changes a session; every other removal is followed.
use strict;
use warnings;

use StreamScenario;
use Test::More;

my $node = start_scenarios();

# Key 1 has a session inside day 0, key 2 one across its end, key 3 one that is open from
# day 0 on, and key 4 one in day 1.
sub fill
{
	my ($db, @settings) = @_;

	create($db, @settings);
	write_rows($db, 1 => [ 100, 110 ], 2 => [ 1420, 1440, 1460 ], 4 => [ 1900, 1910 ],
		3 => [ map { 1400 + 20 * $_ } 0 .. 30 ]);
	refresh($db, 2010);
	consume($db);
	return;
}

my $lateness = q{allowed_lateness => '500 min'};
my $pruned = '1 100-140 2 final, 2 1420-1490 3 final, 3 1400-2000+ 31 final, 4 1900-1940 2 closed';

for my $case (
	[ 'DROP TABLE day0' ],
	[ 'ALTER TABLE t DETACH PARTITION day0' ],
	[ 'ALTER TABLE t DETACH PARTITION day0 CONCURRENTLY' ],
	[ 'DROP TABLE day0', $lateness ],
	[ 'DELETE FROM t WHERE ts < at(1440)', $lateness ],
	[ 'DELETE FROM day0', $lateness ])
{
	my ($prune, @settings) = @$case;

	for my $outputs ('count(*), sum(n)', 'count(*), array_agg(n ORDER BY ts)')
	{
		scenario "$prune, with $outputs @settings" => sub {
			my ($db) = @_;

			daily_source($db, outputs => $outputs);
			fill($db, @settings);
			my $ids = identities($db);

			$db->run($prune);
			refresh($db);
			is(sessions($db), $pruned, 'sessions that lost rows are final as they stood');
			is($db->run(q{SELECT upper(b) - at(2000) FROM s WHERE k = 3}), '00:00:00.000001',
				'the open one ends a tick after its last event');
			is(consume($db), 'closed 3 1400-2000+ 31', 'and only that is news');
			is(identities($db), $ids, 'the ids stay');
			is($db->run(q{SELECT * FROM session_stream_verify('s')}), '', 'verify agrees');

			$db->run(q{SELECT session_stream_rebuild('s')});
			is(sessions($db) . consume($db), $pruned, 'a rebuild changes nothing');

			write_rows($db, 3 => [2015], 4 => [1920]);
			$db->run('DELETE FROM t WHERE ts IN (at(1460), at(1910))');
			refresh($db);
			is(sessions($db, undef, 'k > 1'),
				'2 1420-1490 3 final, 3 1400-2000+ 31 final, 3 2015-2045 1 open, 4 1900-1950 2 closed',
				'later rows start a new session, and whole sessions are still followed');
			is($db->run(q{SELECT * FROM session_stream_verify('s')}), '', 'verify still agrees');
		};
	}
}

my %companions = (
	'a new partition' => 'CREATE TABLE day4 PARTITION OF t FOR VALUES FROM (at(5760)) TO (at(7200))',
	'a rewrite' => 'VACUUM FULL t',
	'a TRUNCATE of another partition' => 'TRUNCATE day3',
	'a rebuild' => q{SELECT session_stream_rebuild('s')},
	'a rebuild since before it' => q{SELECT session_stream_rebuild('s', at(0))},
	'a replaced view' => q{CREATE OR REPLACE VIEW v AS
		SELECT k, session(ts, '30 min') AS b, count(*), sum(n) FROM t WHERE n > 0 GROUP BY 1, 2},
	'an alter' => q{CREATE VIEW wider AS SELECT k, session(ts, '30 min') AS b, count(*), sum(n), max(n) FROM t GROUP BY 1, 2;
		SELECT session_stream_alter('s', 'wider')});

for my $name (sort keys %companions)
{
	scenario "pruning and then $name, with no refresh between" => sub {
		my ($db) = @_;

		daily_source($db);
		fill($db);
		$db->run("DROP TABLE day0; $companions{$name}");
		refresh($db);
		is(sessions($db), $pruned, 'no session changes');
		unlike(consume($db), qr/retracted|revised [12]/, 'none is taken back');
	};
}

scenario 'several partitions at once, and then all' => sub {
	my ($db) = @_;

	daily_source($db);
	create($db);
	write_rows($db, 1 => [ 0, 1500, 3000, 4500 ]);
	refresh($db, 5000);
	consume($db);
	$db->run('DROP TABLE day1, day0');
	refresh($db);
	is(sessions($db, 'status'), '1 0-30 final, 1 1500-1530 final, 1 3000-3030 closed, 1 4500-4530 closed', 'two');
	$db->run('DROP TABLE day2, day3');
	refresh($db);
	is($db->run(q{SELECT count(*) FROM s WHERE status = 'final'}) . consume($db), '4', 'all');
};

scenario 'rows that are still queued when their partition goes' => sub {
	my ($db) = @_;

	daily_source($db);
	create($db);
	write_rows($db, 1 => [100]);
	refresh($db, 105);
	write_rows($db, 1 => [110], 2 => [200], 3 => [1500]);
	$db->run('DROP TABLE day0');
	refresh($db, 2000);
	is($db->run(q{SELECT string_agg(concat_ws(' ', k, count, status), ', ' ORDER BY k) FROM s}),
		'1 2 final, 2 1 final, 3 1 closed', 'they count');
};

scenario 'pruning beside a failing key' => sub {
	my ($db) = @_;

	daily_source($db, outputs => 'count(*), sum(1 / n)');
	fill($db);
	$db->run('INSERT INTO t VALUES (2, at(1800), 0)');
	refresh($db);
	$db->run('DROP TABLE day0');
	refresh($db);
	$db->run('UPDATE t SET n = 1 WHERE n = 0');
	refresh($db);
	is(sessions($db, undef, 'k = 2'), '2 1420-1490 3 final, 2 1800-1830 1 closed', 'its history is kept too');
};

scenario 'the default partition has older rows' => sub {
	my ($db) = @_;

	daily_source($db);
	$db->run('CREATE TABLE rest PARTITION OF t DEFAULT');
	write_rows($db, 1 => [-100], 5 => [-100]);
	fill($db);
	$db->run('DROP TABLE day0');
	refresh($db);
	is(sessions($db, 'status', 'k IN (1, 5)'), '1 -100--70 final, 1 100-140 final, 5 -100--70 closed',
		'they become final only with a later session of their key');
};

scenario 'a pruned partition is attached again' => sub {
	my ($db) = @_;

	daily_source($db);
	fill($db);
	$db->run('ALTER TABLE t DETACH PARTITION day0');
	refresh($db);
	$db->run('ALTER TABLE t ATTACH PARTITION day0 FOR VALUES FROM (at(0)) TO (at(1440))');
	refresh($db);
	is(sessions($db), $pruned, 'its rows do not count twice');
};

for my $removal (
	'DROP TABLE day1', 'ALTER TABLE t DETACH PARTITION day1', 'TRUNCATE day0', 'TRUNCATE day1',
	'DELETE FROM t WHERE ts < at(1440)')
{
	scenario "$removal is not pruning" => sub {
		my ($db) = @_;

		daily_source($db);
		fill($db);
		$db->run($removal);
		is_current($db, 'it is followed');
		like(consume($db), qr/retracted/, 'with a retraction');
	};
}

scenario 'a delete inside the allowed lateness is not pruning' => sub {
	my ($db) = @_;

	daily_source($db);
	fill($db, $lateness);
	$db->run('DELETE FROM t WHERE ts = at(2000) OR k = 4');
	refresh($db);
	is(sessions($db, undef, 'k > 2'), '3 1400-2010 30 closed', 'it is followed');
};

for my $scheme ([ 'LIST (k)', 'IN (1)', 'IN (2)' ], [ 'RANGE (k)', 'FROM (1) TO (2)', 'FROM (2) TO (3)' ])
{
	scenario "the first partition by $scheme->[0] is not the oldest" => sub {
		my ($db) = @_;

		$db->run(qq{
			CREATE TABLE t (k int, ts timestamptz, n int) PARTITION BY $scheme->[0];
			CREATE TABLE t1 PARTITION OF t FOR VALUES $scheme->[1];
			CREATE TABLE t2 PARTITION OF t FOR VALUES $scheme->[2]});
		define_view($db);
		write_rows($db, 1 => [ 0, 500 ], 2 => [ 0, 500 ]);
		create($db);
		$db->run('DROP TABLE t1');
		is_current($db, 'its removal is followed');
	};
}

scenario 'partitions by id, and rows that come out of order' => sub {
	my ($db) = @_;

	$db->run(q{
		CREATE TABLE t (id int, k int, ts timestamptz, n int DEFAULT 1) PARTITION BY RANGE (id);
		CREATE TABLE older PARTITION OF t FOR VALUES FROM (0) TO (1);
		CREATE TABLE newer PARTITION OF t FOR VALUES FROM (1) TO (2);
		INSERT INTO t VALUES (0, 1, at(10)), (1, 1, at(0)), (0, 2, at(10)), (1, 2, at(0)), (1, 2, at(20)),
			(0, 3, at(0)), (1, 3, at(0)), (1, 4, at(0)), (1, 5, at(0)), (1, 6, at(0)), (1, 6, at(10)), (1, 7, at(0))});
	define_view($db);
	create($db);
	refresh($db, 100);
	$db->run(q{
		DROP TABLE older;
		CREATE TABLE newest (LIKE t);
		INSERT INTO newest VALUES (2, 7, at(5), 1);
		ALTER TABLE t ATTACH PARTITION newest FOR VALUES FROM (2) TO (3);
		INSERT INTO t VALUES (1, 5, at(0));
		DELETE FROM t WHERE k = 6 AND ts = at(10)});
	refresh($db);
	is(sessions($db, undef, 'k < 4'), '1 0-40 2 final, 2 0-50 3 final, 3 0-30 2 final',
		'a session that keeps its first row may yet have lost others');
	is(sessions($db, undef, 'k >= 4'), '4 0-30 1 closed, 5 0-30 2 closed, 6 0-30 1 closed, 7 0-35 2 closed',
		'other changes are followed');
};

# Key 1's session has only its middle row in the older partition, and key 2's has none.
sub source_by_id
{
	my ($db, %view) = @_;

	$db->run(q{
		CREATE TABLE t (id int DEFAULT 1, k int, ts timestamptz, n int DEFAULT 1) PARTITION BY RANGE (id);
		CREATE INDEX ON t (k, ts);
		CREATE TABLE older PARTITION OF t FOR VALUES FROM (0) TO (1);
		CREATE TABLE newer PARTITION OF t FOR VALUES FROM (1) TO (2);
		INSERT INTO t VALUES (1, 1, at(0)), (0, 1, at(10)), (1, 1, at(20)), (1, 2, at(0))});
	define_view($db, %view);
	return;
}

for my $case (
	[ 'only a float shows it', 'sum(n::float8)', '', '3' ],
	[ 'only an array shows it', 'array_agg(n)', '', '{1,1,1}' ],
	[ 'no column shows it', 'max(n)', '', '1' ],
	[ 'the session has a queued change', 'sum(n)', 'UPDATE t SET n = 2 WHERE k = 1 AND ts = at(20)', '3' ],
	[ 'a rebuild is asked for', 'sum(n)', q{SELECT session_stream_rebuild('s')}, '3' ],
	[ 'the view is replaced', 'sum(n)', q{CREATE OR REPLACE VIEW v AS
		SELECT k, session(ts, '30 min') AS b, sum(n) AS value FROM t WHERE n > 0 GROUP BY 1, 2}, '3' ])
{
	my ($name, $output, $companion, $value) = @$case;

	scenario "a session loses a row in its middle, and $name" => sub {
		my ($db) = @_;

		source_by_id($db, outputs => "$output AS value");
		create($db);
		refresh($db, 100);
		$db->run("DROP TABLE older; $companion");
		refresh($db);
		is(sessions($db, 'value, status', 'k = 1'), "1 0-50 $value final", 'it stays as it was');
		is(sessions($db, 'status', 'k = 2'), '2 0-30 closed', 'and one that lost nothing is not final');
	};
}

scenario 'a row in an older partition comes to have another key by a look-up' => sub {
	my ($db) = @_;

	source_by_id($db);
	$db->run(q{
		CREATE TABLE owners (n int PRIMARY KEY, k int);
		UPDATE t SET n = 2 WHERE id = 0;
		CREATE OR REPLACE VIEW v AS SELECT coalesce(o.k, t.k) AS k, session(ts, '30 min') AS b, count(*), sum(n)
		FROM t LEFT JOIN owners o USING (n) GROUP BY 1, 2});
	create($db);
	$db->run('INSERT INTO owners VALUES (2, 2)');
	refresh($db, 100);
	$db->run('DROP TABLE older');
	refresh($db);
	is(sessions($db, undef, 'k = 2'), '2 0-40 2 final', 'the session that has it now keeps it');
};

scenario 'a pruned partition has a row from the far future' => sub {
	my ($db) = @_;

	source_by_id($db);
	create($db);
	$db->run(q{INSERT INTO t VALUES (0, 2, '9000-01-01'), (0, 2, at(-100))});
	refresh($db, 100);
	$db->run('DROP TABLE older');
	refresh($db);
	is(sessions($db, undef, 'k = 2'), '2 -100--70 1 final, 2 0-30 1 closed', 'it does not make its key late');
	is($db->run('SELECT k, event_time::date FROM s_late'), '2|9000-01-01', 'and does not go without a word');
};

# Key 3 writes local time as UTC.  Key 4 has one such row, and a whole session before it.
scenario 'a pruned partition has rows from a clock that is hours ahead' => sub {
	my ($db) = @_;
	my $counts = q{SELECT string_agg(concat_ws(' ', k, count, status), ', ' ORDER BY k, b) FROM s WHERE k > 2};

	source_by_id($db);
	create($db);
	$db->run(q{
		INSERT INTO t SELECT id, k, now() + minutes * interval '1 min'
		FROM (VALUES (0, 3, -60), (0, 3, 300), (0, 3, 310), (0, 3, 400), (1, 3, 410), (1, 3, 500),
		             (1, 4, -1), (0, 4, 300)) v(id, k, minutes)});
	refresh($db);
	$db->run('DROP TABLE older');
	refresh($db);
	is($db->run($counts), '3 1 final, 3 2 final, 3 2 final, 3 1 open, 4 1 open',
		'sessions keep their rows, unless that would stop one that is whole');
	$db->run(q{INSERT INTO t VALUES (1, 3, now() + '510 min'), (1, 4, now())});
	refresh($db);
	is($db->run($counts), '3 1 final, 3 2 final, 3 2 final, 3 2 open, 4 2 open', 'both keys go on');
	is($db->run('SELECT k FROM s_late'), '4', 'the stray row is listed');
	is($db->run(q{SELECT * FROM session_stream_verify('s')}), '', 'verify agrees');
};

scenario 'a row moves out of a partition just before that is pruned' => sub {
	my ($db) = @_;

	source_by_id($db);
	create($db);
	refresh($db, 100);
	consume($db);
	$db->run('UPDATE t SET id = 1 WHERE id = 0; DROP TABLE older');
	refresh($db);
	is(sessions($db) . consume($db), '1 0-50 3 final, 2 0-30 1 closed', 'it is not counted twice');
};

for my $case (
	[ 'ts', '(at(0)) TO (at(1440))', '(at(1440)) TO (at(2880))', 'id', '(5) TO (6)' ],
	[ 'id', '(0) TO (1)', '(1) TO (2)', 'ts', '(at(500)) TO (at(600))' ])
{
	my ($outer, $older, $newer, $inner, $unused) = @$case;

	scenario "a partition by $outer has its rows in a default partition by $inner" => sub {
		my ($db) = @_;

		$db->run(qq{
			CREATE TABLE t (id int, k int, ts timestamptz, n int DEFAULT 1) PARTITION BY RANGE ($outer);
			CREATE TABLE older PARTITION OF t FOR VALUES FROM $older PARTITION BY RANGE ($inner);
			CREATE TABLE older_unused PARTITION OF older FOR VALUES FROM $unused;
			CREATE TABLE older_rest PARTITION OF older DEFAULT;
			CREATE TABLE newer PARTITION OF t FOR VALUES FROM $newer;
			INSERT INTO t VALUES (0, 1, at(0)), (1, 2, at(1500))});
		define_view($db);
		create($db);
		refresh($db, 2000);
		$db->run('DROP TABLE older');
		refresh($db);
		is(sessions($db), '1 0-30 1 final, 2 1500-1530 1 closed', 'that is pruned with it');
	};
}

scenario 'many refreshes of partitions by id' => sub {
	my ($db) = @_;

	source_by_id($db);
	create($db);
	$db->run(q{
		DO $$ BEGIN FOR i IN 1..30 LOOP
			INSERT INTO t SELECT (i > 25)::int, k, at(100 * i) FROM generate_series(10, 1009) k;
			PERFORM session_stream_refresh('s', at(100 * i));
		END LOOP; END $$});
	cmp_ok($db->run('SELECT count(*) FROM s_traces'), '<', 15000, 'their traces are merged');

	my $before = status($db, 'last_rebuild');

	$db->run('DROP TABLE older');
	refresh($db);
	is($db->run(q{SELECT count(*) FILTER (WHERE status = 'final'), sum(count) FROM s WHERE k >= 10}),
		'25000|30000', 'and still tell which sessions lost rows');
	is(status($db, 'last_rebuild'), $before, 'without a rebuild');
};

scenario 'partitions by id are restored from a dump' => sub {
	my ($db, $database) = @_;
	my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';

	source_by_id($db);
	$db->run('CREATE TABLE newest PARTITION OF t FOR VALUES FROM (2) TO (3); INSERT INTO t VALUES (2, 3, at(0))');
	create($db);
	refresh($db, 100);
	$node->run_log([ 'pg_dump', '-Fc', '-f', $dump, $database ]);
	$db->run(q{SELECT session_stream_drop('s'); DROP TABLE t CASCADE});
	$node->run_log([ 'pg_restore', '-d', $database, $dump ]);

	# In another cluster, a table may well get the OID that the oldest had, which is the second number.
	$db->run(q{UPDATE s_state SET leaves[2] = 'newest'::regclass::oid; DROP TABLE older});
	refresh($db);
	is(sessions($db), '1 0-50 3 final, 2 0-30 1 closed, 3 0-30 1 closed', 'only the one that is gone was pruned');
	$db->run('DROP TABLE newer');
	refresh($db);
	is(sessions($db), '1 0-50 3 final, 2 0-30 1 final, 3 0-30 1 closed', 'and then the next');
};

scenario 'the old rows of one key are erased' => sub {
	my ($db) = @_;

	plain_source($db);
	create($db, $lateness);
	write_rows($db, 1 => [ 0, 200, 210, 400 ], 2 => [0]);
	refresh($db, 2000);
	write_rows($db, 1 => [ 5, 405 ], 2 => [5]);
	$db->run('DELETE FROM t WHERE k = 1 AND ts = at(200)');
	refresh($db);
	$db->run(q{SELECT session_stream_rebuild('s', at(-100))});
	is(sessions($db), '1 0-30 1 final, 1 200-240 2 final, 1 400-435 2 final, 2 0-35 2 final',
		'a rebuild reaches back as far as each key allows');
	is($db->run('SELECT k, minute(event_time) FROM s_late'), '1|5', 'and what it cannot take in stays late');
};

for my $outputs ('count(*)', 'count(*), avg(n)')
{
	scenario "a row is queued for a session that spans the pruned bound, with $outputs" => sub {
		my ($db) = @_;

		daily_source($db, outputs => $outputs);
		create($db);
		write_rows($db, 1 => [ 1430, 1450 ], 2 => [1450]);
		refresh($db, 1450);
		write_rows($db, 1 => [1445], 2 => [1455]);
		$db->run('DROP TABLE day0');
		refresh($db, 2000);
		is(sessions($db), '1 1430-1450+ 3 final, 2 1450-1485 2 closed', 'it counts, once');
		is($db->run('TABLE s_late'), '', 'and is not late');
	};
}

# Rows come up to three hours out of order, and some are always queued when a partition goes.
for my $outputs ('count(*)', 'count(*), avg(n)', 'count(*), array_agg(n)')
{
	scenario "random arrivals and pruning, with $outputs" => sub {
		my ($db) = @_;

		$db->run(q{
			CREATE TABLE t (id serial, k int, ts timestamptz, n int DEFAULT 1) PARTITION BY RANGE (id);
			CREATE INDEX ON t (k, ts)});
		$db->run("CREATE TABLE part$_ PARTITION OF t FOR VALUES FROM ($_ * 50) TO ($_ * 50 + 50)") for 0 .. 24;
		define_view($db, outputs => $outputs);
		create($db);
		$db->run('SELECT setseed(0.5)');
		for my $step (1 .. 60)
		{
			$db->run(qq{INSERT INTO t (k, ts)
				SELECT random() * 8, at($step * 30 - floor(180 * random() ^ 4)) FROM generate_series(1, 20)});
			$db->run('DROP TABLE part' . ($step / 3 - 1)) if $step % 3 == 0;
			$db->run(q{SELECT session_stream_rebuild('s', at(0))}) if $step % 7 == 0;
			refresh($db, $step * 30 - 60) if $step % 2 == 0;
		}
		is($db->run('SELECT sum(count) + (SELECT count(*) FROM s_late) FROM s'), 1200, 'each row is counted or late, once');
		is($db->run('SELECT count(*) FROM s a JOIN s b USING (k) WHERE a.b && b.b AND a.session_id < b.session_id'),
			0, 'no sessions overlap');
		is($db->run(q{SELECT * FROM session_stream_verify('s')}), '', 'verify agrees');
	};
}

scenario 'the time is rounded, and a bound is not' => sub {
	my ($db) = @_;

	$db->run(q{
		CREATE TABLE t (k int, ms bigint) PARTITION BY RANGE (ms);
		CREATE TABLE older PARTITION OF t FOR VALUES FROM (0) TO (5500);
		CREATE TABLE newer PARTITION OF t FOR VALUES FROM (5500) TO (9000);
		INSERT INTO t VALUES (1, 5400), (2, 5600);
		CREATE VIEW v AS SELECT k, session(to_timestamp(ms / 1000), '1 min') AS b, count(*) FROM t GROUP BY 1, 2});
	create($db);
	$db->run(q{DROP TABLE older; SELECT session_stream_rebuild('s')});
	is($db->run(q{SELECT string_agg(k || ' ' || status, ', ' ORDER BY k) FROM s}), '1 final, 2 open',
		'the second that both share is told apart');
};

scenario 'days that are partitioned further, beside a default partition' => sub {
	my ($db) = @_;

	daily_source($db);
	$db->run(q{
		DROP TABLE day0;
		CREATE TABLE day0 PARTITION OF t FOR VALUES FROM (MINVALUE) TO (at(1440)) PARTITION BY LIST (k);
		CREATE TABLE day0_first PARTITION OF day0 FOR VALUES IN (1);
		CREATE TABLE day0_rest PARTITION OF day0 DEFAULT;
		CREATE TABLE rest PARTITION OF t DEFAULT});
	fill($db);
	$db->run('DROP TABLE day0');
	refresh($db);
	is(sessions($db), $pruned, 'no session changes');
};

# The view's function counts its calls, so a rebuild shows whatever session_streams says.
scenario 'what costs no rebuild' => sub {
	my ($db) = @_;
	my $day4 = 'FOR VALUES FROM (at(5760)) TO (at(7200))';

	$db->run(q{
		CREATE SEQUENCE calls;
		CREATE FUNCTION counted(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql
			AS $$ BEGIN PERFORM nextval('public.calls'); RETURN n; END $$});
	daily_source($db, outputs => 'count(*), sum(counted(n))');
	$db->run(q{
		DROP INDEX t_index;
		CREATE INDEX ON day0 (k, ts); CREATE INDEX ON day1 (k, ts); CREATE INDEX ON day2 (k, ts); CREATE INDEX ON day3 (k, ts);
		INSERT INTO t SELECT i % 50, at(i * 2) FROM generate_series(0, 1999) i;
		ANALYZE t});
	create($db);
	refresh($db, 5000);

	for my $change (
		'DELETE FROM t WHERE ts = at(2000)',
		"CREATE TABLE day4 PARTITION OF t $day4",
		'ALTER TABLE t DETACH PARTITION day4',
		"ALTER TABLE t ATTACH PARTITION day4 $day4",
		'DROP TABLE day4',
		"CREATE TABLE day4 PARTITION OF t $day4; INSERT INTO t VALUES (1, at(6000))",
		'DROP TABLE day3',
		'DROP TABLE day0',
		'VACUUM ANALYZE t',
		'VACUUM FULL t')
	{
		my $before = status($db, 'last_rebuild');

		$db->run("$change; SELECT setval('calls', 1)");
		refresh($db);
		cmp_ok($db->run('SELECT last_value FROM calls'), '<', 100, "$change: the history is not read");
		is(status($db, 'last_rebuild'), $before, "$change: no rebuild is recorded");
	}
	is($db->run('SELECT sum(count) FROM s'), 2000, 'every row counts');
};

scenario 'a partition that comes with rows' => sub {
	my ($db) = @_;

	daily_source($db);
	fill($db);
	$db->run(q{
		CREATE TABLE day4 (LIKE t);
		INSERT INTO day4 VALUES (1, at(6000), 1);
		ALTER TABLE t ATTACH PARTITION day4 FOR VALUES FROM (at(5760)) TO (at(7200));
		INSERT INTO t VALUES (1, at(6010))});
	is_current($db, 'they are taken in');
	$db->run(q{
		CREATE TABLE day5 (LIKE t);
		INSERT INTO day5 VALUES (1, at(8000), 1);
		ALTER TABLE t ATTACH PARTITION day5 FOR VALUES FROM (at(7200)) TO (at(8640));
		INSERT INTO t VALUES (2, at(8000));
		DELETE FROM day5 WHERE k = 1});
	is_current($db, 'also when as many rows are left as were queued');
	$db->run(q{ALTER TABLE t DETACH PARTITION day3; INSERT INTO day3 VALUES (1, at(4500), 1);
	           ALTER TABLE t ATTACH PARTITION day3 FOR VALUES FROM (at(4320)) TO (at(5760))});
	is_current($db, 'and when an empty one leaves and returns with rows');
};

done_testing();
