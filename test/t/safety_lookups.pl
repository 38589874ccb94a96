# Look-up tables under concurrency: their writers never wait or fail, no interleaving loses a
# change, and the stream survives dumps, replicated writes and an owner's meddling.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use StreamScenario;
use Test::More;

my $node = start_scenarios('deadlock_timeout = 100ms');

# The key is a group of t's keys, and the gap comes from the group.
sub joined_source
{
	my ($db, $weight) = @_;

	$weight //= 'n';
	$db->run(qq{
		CREATE TABLE t (k int, ts timestamptz, n int DEFAULT 1);
		CREATE INDEX ON t (k, ts);
		CREATE TABLE members (k int PRIMARY KEY, grp int, note text);
		CREATE TABLE groups (grp int PRIMARY KEY, gap interval);
		INSERT INTO members SELECT k, k % 3 FROM generate_series(0, 11) k;
		INSERT INTO groups SELECT grp, '30 min' FROM generate_series(0, 2) grp;
		CREATE VIEW joined AS SELECT * FROM t JOIN members USING (k) LEFT JOIN groups USING (grp);
		CREATE VIEW v AS SELECT grp AS k, session(ts, coalesce(gap, '5 min')) AS b, count(*), sum($weight)
			FROM joined GROUP BY 1, 2});
	write_rows($db, 1 => [ 0, 20 ], 2 => [ 0, 50 ]);
	return;
}

scenario 'what a writer of a look-up table does not wait for' => sub {
	my ($db) = @_;
	my ($holder, $writer) = (client(), client('stranger'));

	joined_source($db);
	create($db);
	$db->run('GRANT SELECT, UPDATE ON groups TO stranger');
	for my $command (
		q{SELECT session_stream_refresh('s')}, q{SELECT session_stream_rebuild('s')},
		q{SELECT session_stream_verify('s')}, q{SELECT session_stream_alter('s', allowed_lateness => '1 day')},
		'LOCK s, s_queue, s_state, s_feed', 'ALTER VIEW joined RENAME TO x; ALTER VIEW x RENAME TO joined')
	{
		$holder->run("BEGIN; $command");
		$writer->start(q{UPDATE groups SET gap = gap + '7 min'});
		ok(!$db->sees_waiting($writer), $command);
		$holder->run('COMMIT');
		is($writer->finish, '', 'the write works');
		is_current($db, 'and is followed');
	}
};

scenario 'a change that commits after a refresh has seen its rows' => sub {
	my ($db) = @_;
	my ($mover, $writer) = (client(), client());

	joined_source($db);
	create($db);
	$mover->run('BEGIN; UPDATE members SET grp = 0 WHERE k = 1');
	$writer->run('BEGIN; DELETE FROM t WHERE k = 1 AND ts = at(0)');
	write_rows($db, 1 => [200]);
	is_current($db, 'neither counts yet');
	$mover->run('COMMIT');
	$writer->run('COMMIT');
	is_current($db, 'the deleted row leaves the group that counted it');
	is(status($db, 'rebuild_reason'), 'the stream was created', 'without a rebuild');
};

scenario 'a filter on the nullable side guards the join that follows it' => sub {
	my ($db) = @_;

	joined_source($db);
	$db->run(q{
		UPDATE members SET note = CASE grp WHEN 1 THEN 'none' ELSE grp::text END;
		CREATE VIEW terms AS SELECT k, gap FROM members m JOIN groups g ON g.grp = note::int WHERE note <> 'none';
		CREATE OR REPLACE VIEW v AS SELECT k, session(ts, coalesce(gap, '5 min')) AS b, count(*), sum(n)
			FROM t LEFT JOIN terms USING (k) GROUP BY 1, 2});
	create($db);
	for my $change ('INSERT INTO t VALUES (1, at(3)), (2, at(25))', q{UPDATE groups SET gap = '1 min'},
		q{UPDATE members SET note = CASE k WHEN 1 THEN '0' ELSE 'none' END})
	{
		$db->run($change);
		is_current($db, $change);
		is(status($db, 'failing_keys'), 0, 'no key fails');
	}
};

# The planner would sooner cast than call is_number(), which costs more.
my %guarded = (
	'a filter on the nullable side guards a left join inside it' => q{
		t LEFT JOIN (SELECT k, g.grp FROM members m LEFT JOIN groups g ON g.grp = note::int WHERE is_number(note)) m USING (k)
		WHERE coalesce(grp, 0) = 0},
	'a materialized WITH query guards a condition' => q{
		(WITH e AS MATERIALIZED (SELECT * FROM t WHERE is_number(nullif(n, 2)::text)) TABLE e) e WHERE 1 / (n - 2) < 9},
	'so does one that is read twice' => q{
		(WITH m AS (SELECT * FROM members WHERE is_number(note))
		SELECT t.*, m.note AS code FROM t JOIN m USING (k) JOIN m AS again USING (k)) e WHERE code::int < 9},
	'so does its join' => q{
		(WITH e AS MATERIALIZED (SELECT t.* FROM t JOIN groups ON grp = n) TABLE e) e WHERE 1 / (n - 2) < 9},
	'and that guards a probe' => q{
		(WITH e AS MATERIALIZED (SELECT t.* FROM t JOIN groups ON grp = n) TABLE e) e
		JOIN (SELECT k AS id FROM members) m ON id = 2 + 1 / (n - 2)});
for my $name (sort keys %guarded)
{
	scenario $name => sub {
		my ($db) = @_;

		joined_source($db);
		$db->run(qq{
			CREATE FUNCTION is_number(text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE
				AS 'BEGIN RETURN \$1 ~ ''^[0-9]+\$''; END';
			UPDATE members SET note = CASE grp WHEN 1 THEN 'none' ELSE grp::text END;
			DELETE FROM groups WHERE grp = 2;
			INSERT INTO t VALUES (1, at(3), 2), (2, at(4), 2);
			CREATE OR REPLACE VIEW v AS SELECT k, session(ts, '5 min') AS b, count(*), sum(n)
				FROM $guarded{$name} GROUP BY 1, 2});
		create($db);
		for my $change ('INSERT INTO t VALUES (1, at(5), 2), (2, at(25), 2), (2, at(26), 1)',
			'DELETE FROM t WHERE ts = at(26)', q{UPDATE members SET note = CASE k WHEN 1 THEN '0' ELSE 'none' END})
		{
			$db->run($change);
			is_current($db, $change);
			is(status($db, 'failing_keys'), 0, 'no key fails');
		}
	};
}

scenario 'WITH queries' => sub {
	my ($db) = @_;

	joined_source($db);
	$db->run(q{
		CREATE VIEW mapped AS WITH t AS (SELECT n, ts, k FROM t WHERE n > 0) SELECT * FROM t;
		CREATE OR REPLACE VIEW v AS
			WITH unused AS (SELECT random(), count(*) FROM t),
				g (id, length) AS MATERIALIZED (TABLE groups),
				m AS (SELECT k, grp, length FROM members JOIN (TABLE g) g ON id = grp),
				events AS (WITH g AS (TABLE mapped) SELECT * FROM g JOIN m USING (k))
			SELECT grp AS k, session(ts, least(events.length, g.length)) AS b, count(*), sum(n)
			FROM events LEFT JOIN g ON id = n GROUP BY 1, 2});
	create($db);
	for my $change ('INSERT INTO t VALUES (1, at(3), 0), (2, at(25), 2)', q{UPDATE groups SET gap = '1 min' WHERE grp = 1},
		'UPDATE members SET grp = 0', 'DELETE FROM t WHERE ts = at(0)')
	{
		$db->run($change);
		is_current($db, $change);
	}
	$db->run(q{
		CREATE VIEW endless AS WITH RECURSIVE r AS (SELECT ts FROM t UNION ALL TABLE r)
		SELECT session(ts, '1 min') FROM r GROUP BY 1});
	like($db->error(q{SELECT session_stream_create('e', 'endless')}), qr/^0A000/, 'a recursive one is refused');
};

scenario 'create and drop do not deadlock with a writer of both tables' => sub {
	my ($db) = @_;
	my ($dba, $writer) = (client(), client());

	joined_source($db);
	for my $command (q{session_stream_create('s', 'v', 'manual')}, q{session_stream_drop('s')})
	{
		$writer->run(q{BEGIN; UPDATE groups SET gap = gap + '1 min'});
		$dba->start("SELECT $command");
		ok($db->sees_waiting($dba), "$command waits");
		is($writer->error('INSERT INTO t VALUES (1, at(5)); COMMIT'), '', 'the writer goes on');
		is($dba->finish, '', 'and so does it');
	}
};

scenario 'a dump keeps the look-ups, and replicated writes count' => sub {
	my ($db, $database) = @_;
	my $file = PostgreSQL::Test::Utils::tempdir() . '/dump';

	joined_source($db);
	create($db);
	client('admin')->run(q{SET session_replication_role = replica; UPDATE groups SET gap = '1 min'});
	my $ids = identities($db, 'lower(b) = at(0)');
	$node->command_ok([ 'pg_dump', '--format=custom', "--file=$file", $database ], 'dump');
	is_current($db, 'a replicated write is followed');

	$node->safe_psql('postgres', 'CREATE DATABASE restored OWNER keeper TEMPLATE template0');
	$node->command_ok([ 'pg_restore', '--exit-on-error', '--dbname=restored', $file ], 'restore');
	my $copy = client('keeper', 'restored');
	is_current($copy, 'the change that was waiting is not lost');
	is(identities($copy, 'lower(b) = at(0)'), $ids, 'the ids stay');
	$copy->run('UPDATE members SET grp = 0');
	is_current($copy, 'later changes are followed');
	$copy->run('DROP VIEW joined CASCADE');
	is($copy->run('SELECT count(*) FROM pg_trigger'), 0, 'and the triggers go with the stream');
};

scenario 'the view cannot alter a look-up table in mid-refresh' => sub {
	my ($db) = @_;

	$db->run(q{
		CREATE FUNCTION act(n int) RETURNS int LANGUAGE plpgsql AS
			$$ BEGIN IF n = 9 THEN EXECUTE current_setting('test.command'); END IF; RETURN n; END $$;
		CREATE FUNCTION meddle(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN RETURN act(n); END $$});
	joined_source($db, 'meddle(n)');
	create($db);
	for my $command ('ALTER TABLE members DROP CONSTRAINT members_pkey', 'TRUNCATE groups', 'DROP TABLE groups CASCADE')
	{
		$db->run("SET test.command = '$command'; INSERT INTO t VALUES (1, at(300), 9)");
		like($db->error(q{SELECT session_stream_refresh('s')}), qr/^55006/, $command);
		$db->run(q{DELETE FROM t WHERE n = 9; SET test.command = 'SELECT'});
		is_current($db, 'the stream is whole');
	}
};

scenario 'seeded writers and refreshers at once' => sub {
	my ($db) = @_;
	my @players = map { client() } 1 .. 3;

	joined_source($db);
	create($db);
	$db->run(q{
		CREATE FUNCTION roll(n int) RETURNS int RETURN floor(random() * n);
		CREATE TABLE replayed AS SELECT session_id, k, b, count, sum FROM s LIMIT 0;
		-- Each player writes its own rows, so no deadlock is the test's own.
		CREATE PROCEDURE play(me int, seed float8) LANGUAGE plpgsql AS $$ BEGIN
			PERFORM setseed(seed);
			FOR step IN 1 .. 60 LOOP
				CASE roll(9)
					WHEN 0 THEN UPDATE members SET grp = roll(4) WHERE k = me + 3 * (step % 4);
					WHEN 1 THEN UPDATE groups SET gap = (1 + roll(60)) * interval '1 min' WHERE grp = me;
					WHEN 2 THEN DELETE FROM members WHERE k = me + 3 * (step % 4);
					WHEN 3 THEN INSERT INTO members SELECT me + 3 * i, roll(4) FROM generate_series(0, 3) i ON CONFLICT DO NOTHING;
					WHEN 4 THEN DELETE FROM t WHERE n = me AND random() < 0.2;
					WHEN 5, 6 THEN INSERT INTO t SELECT roll(12), at(roll(3000)), me FROM generate_series(1, 10);
					ELSE PERFORM session_stream_refresh('s', at(5000));
				END CASE;
				PERFORM pg_sleep(roll(2) * 0.002);
				COMMIT;
			END LOOP;
		END $$});
	srand($ENV{STREAM_SEED} // 1);
	for my $round (1 .. $ENV{STREAM_EPOCHS} // 4)
	{
		$players[$_]->start(sprintf "CALL play($_, %f)", rand) for 0 .. $#players;
		is(join('', map { $_->finish } @players), '', "round $round: nothing fails");
		refresh($db, 5000);
		is( $db->run(q{
				DELETE FROM replayed WHERE session_id IN (SELECT session_id FROM s_feed);
				WITH f AS (DELETE FROM s_feed RETURNING *),
					last AS (SELECT DISTINCT ON (session_id) * FROM f ORDER BY session_id, change_id DESC)
				INSERT INTO replayed SELECT session_id, k, b, count, sum FROM last WHERE change <> 'retracted';
				WITH e AS (SELECT grp, ts, n, ts + coalesce(gap, '5 min') AS until FROM joined),
					a AS (SELECT *, max(until) OVER (PARTITION BY grp ORDER BY ts ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW) AS reach FROM e),
					b AS (SELECT *, count(*) FILTER (WHERE reach <= ts) OVER (PARTITION BY grp ORDER BY ts) AS number FROM a),
					model AS (SELECT grp, tstzrange(min(ts), max(until)), count(*), sum(n) FROM b GROUP BY grp, number)
				SELECT count(*) > 10, count(*) FILTER (WHERE places <> 3)
				FROM (SELECT count(*) AS places
					  FROM (TABLE model UNION ALL SELECT k, b, count, sum FROM s UNION ALL SELECT k, b, count, sum FROM replayed) x
					  GROUP BY grp, tstzrange, count, sum) y}),
			't|0', 'the table and the replayed feed equal the model');
	}
	is(status($db, 'rebuild_reason'), 'the stream was created', 'no refresh was a rebuild');
};

done_testing();
