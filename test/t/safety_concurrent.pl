# Several connections at once write, refresh, consume, migrate, prune and mend, and the
# stream always agrees with the model in StreamModel.pm.
#
# The seed fixes what each connection does, though not how they interleave. For a long run,
# set STREAM_EPOCHS (say 200) and STREAM_SEED, and raise PG_TEST_TIMEOUT_DEFAULT if need be.
use strict;
use warnings;

use StreamModel;
use StreamScenario;
use Test::More;

my $epochs = $ENV{STREAM_EPOCHS} // 5;
my $seed = $ENV{STREAM_SEED} // 1;
my ($connections, $steps) = (4, 30);

start_scenarios('deadlock_timeout = 200ms');

# Each epoch has two rounds. In "advance" the watermark moves and old days are pruned; nothing
# asks for a rebuild, which would hide a lost row. In "migrate" the view changes; nothing
# becomes final, so it does not matter which gap a refresh saw.
#
# An action is its weight, its round (or either), who does it, and PL/pgSQL. Writers change
# only their own rows, and there is one DBA at a time, so no deadlock is the test's own.
my $mine = 'client = me AND ts >= writable_since()';
my $new_rows = 'INSERT INTO t (client, k, ts, n) SELECT me, roll(12), random_time(), 1 + roll(9) FROM generate_series';
my @actions = (
	[ 12, undef, 'writer', "$new_rows(1, 1)" ],
	[ 8, undef, 'writer', "$new_rows(1, 40)" ],
	[ 4, undef, 'writer', "$new_rows(1, 5); PERFORM pg_sleep(0.01); $new_rows(1, 5)" ],
	[ 2, undef, 'writer', "BEGIN $new_rows(1, 30); RAISE 'undo'; EXCEPTION WHEN raise_exception THEN END; $new_rows(1, 2)" ],
	[ 5, undef, 'writer', "DELETE FROM t WHERE $mine AND random() < 0.05" ],
	[ 4, undef, 'writer', "UPDATE t SET k = roll(12), ts = random_time() WHERE $mine AND random() < 0.05" ],
	[ 3, undef, 'writer', "UPDATE t SET n = 1 + roll(9), note = 'b' WHERE $mine AND random() < 0.05" ],
	[ 2, undef, 'writer', 'INSERT INTO t (client, k, ts, n) VALUES (me, roll(12), random_time(), 0)' ],
	[ 2, undef, 'writer', "UPDATE t SET n = 1 WHERE $mine AND n = 0" ],
	[ 2, undef, 'writer', "DELETE FROM t WHERE $mine AND n = 0" ],

	[ 10, undef, 'refresher', q{PERFORM session_stream_refresh('s')} ],
	[ 6, 'advance', 'refresher', q{PERFORM session_stream_refresh('s', random_time())} ],
	[ 8, undef, 'auditor', q{PERFORM session_stream_refresh('s'); CALL check_sessions()} ],
	[ 4, undef, 'consumer', 'CALL consume()' ],
	[ 1, undef, 'monitor', 'PERFORM * FROM session_streams' ],

	[ 1, 'advance', 'dba', 'CALL prune()' ],
	[ 2, undef, 'dba', 'CALL add_day(epoch() + 2 + roll(2))' ],
	[ 1, undef, 'dba', q{EXECUTE format('DROP TABLE IF EXISTS day%s', epoch() + 3)} ],
	[ 1, undef, 'dba', 'ALTER TABLE t ADD spare int; ALTER TABLE t DROP spare' ],
	[ 1, undef, 'dba', 'ALTER TABLE s ADD spare int; ALTER TABLE s DROP spare' ],
	[ 1, undef, 'dba', 'ANALYZE t' ],
	[ 2, 'migrate', 'dba', q{PERFORM session_stream_rebuild('s')} ],
	[ 1, 'migrate', 'dba', q{PERFORM session_stream_rebuild('s', writable_since())} ],
	[ 2, 'migrate', 'dba', q{PERFORM session_stream_alter('s', (ARRAY['folded', 'reread'])[1 + roll(2)]::regclass)} ],
	[ 2, 'migrate', 'dba alone', q{UPDATE world SET gap = (15 + 5 * roll(6)) * interval '1 min'; CALL define_views()} ],
	[ 1, 'migrate', 'dba alone', q{UPDATE world SET fewest = 2 + roll(2) WHERE fewest > 0; CALL define_views()} ],
	[ 1, 'migrate', 'dba', 'CALL reattach(epoch())' ],);

my $procedures = <<'SQL';
CREATE TABLE actions (round text, role text, procedure text);
CREATE SEQUENCE audits MINVALUE 0;

CREATE PROCEDURE define_views() LANGUAGE plpgsql AS $$
DECLARE
    definition text := 'CREATE OR REPLACE VIEW %s AS
        SELECT k, session(ts, %L::interval) AS b, count(*), sum(100 / n) AS total %s FROM t WHERE n <> 7 GROUP BY k, b %s';
    condition text := (SELECT 'HAVING count(*) >= ' || fewest FROM world);
BEGIN
    EXECUTE format(definition, 'folded', (SELECT gap FROM world), ', avg(n)', condition);
    EXECUTE format(definition, 'reread', (SELECT gap FROM world), ', count(DISTINCT note) AS notes', condition);
END $$;

-- Removes the oldest day, if no writer can touch its sessions. A DELETE is pruning only for
-- rows older than the allowed lateness, and leaves an empty partition for the next time.
CREATE PROCEDURE prune() LANGUAGE plpgsql AS $$
DECLARE
    day int := (SELECT pruned_days FROM world WHERE pruned_days <= epoch - 2);
BEGIN
    IF day IS NOT NULL THEN
        EXECUTE format('DROP TABLE IF EXISTS %I', 'day' || day - 1);
        CASE roll(CASE WHEN current_setting('test.lateness') <> '' AND day < epoch() - 2 THEN 6 ELSE 2 END)
            WHEN 0 THEN EXECUTE format('DROP TABLE day%s', day);
            WHEN 1 THEN EXECUTE format('ALTER TABLE t DETACH PARTITION day%s', day);
            ELSE DELETE FROM t WHERE arrival(id, ts) < midnight(day + 1);
        END CASE;
        UPDATE world SET pruned_days = day + 1;
    END IF;
END $$;

-- Changes a day's rows behind the trigger's back.
CREATE PROCEDURE reattach(day int) LANGUAGE plpgsql AS $$ BEGIN
    EXECUTE format($q$
        ALTER TABLE t DETACH PARTITION day%1$s;
        WITH changed AS (UPDATE day%1$s SET n = 1 + roll(9) WHERE random() < 0.1 RETURNING id, n)
        UPDATE history SET n = changed.n FROM changed WHERE history.id = changed.id;
        ALTER TABLE t ATTACH PARTITION day%1$s FOR VALUES FROM (%2$L) TO (%3$L)$q$, day, midnight(day), midnight(day + 1));
END $$;

-- An audit compares in the refresh's own snapshot, and may lose to another refresh. A view's
-- definition is not read in a snapshot, so lock 2 keeps audits and changes of the gap apart.
CREATE PROCEDURE audit(command text) LANGUAGE plpgsql AS $$ BEGIN
    PERFORM pg_advisory_lock_shared(2);
    COMMIT;
    SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
    BEGIN
        EXECUTE command;
        PERFORM nextval('audits');
    EXCEPTION WHEN serialization_failure THEN
    END;
    COMMIT;
    PERFORM pg_advisory_unlock_shared(2);
END $$;

CREATE PROCEDURE play(me int, this_round text, steps int, seed float8) LANGUAGE plpgsql AS $$
DECLARE
    deck actions[] := ARRAY(SELECT a FROM actions a WHERE coalesce(round, this_round) = this_round ORDER BY procedure);
    action actions;
BEGIN
    PERFORM setseed(seed);
    FOREACH action IN ARRAY ARRAY(SELECT deck[1 + roll(cardinality(deck))] FROM generate_series(1, steps)) LOOP
        PERFORM pg_advisory_xact_lock(2) WHERE action.role = 'dba alone';
        PERFORM pg_advisory_xact_lock(1) WHERE action.role LIKE 'dba%';
        IF action.role = 'auditor' THEN
            CALL audit(format('CALL %s(%s)', action.procedure, me));
        ELSE
            EXECUTE format('CALL %s(%s)', action.procedure, me);
        END IF;
        COMMIT;
    END LOOP;
END $$;
SQL

sub install
{
	my ($db, $lateness, $fewest, $emit, $days) = @_;

	$db->run(model_sql($days eq 'arrival') . $procedures);
	while (my ($number, $action) = each @actions)
	{
		my ($weight, $round, $role, $body) = @$action;

		$db->run(qq{
			CREATE PROCEDURE action_$number(me int) LANGUAGE plpgsql AS \$\$ BEGIN $body; END \$\$;
			INSERT INTO actions SELECT nullif('@{[ $round // '' ]}', ''), '$role', 'action_$number' FROM generate_series(1, $weight)});
	}
	$db->run(qq{
		UPDATE world SET fewest = nullif($fewest, 0), emit = '$emit';
		CALL add_day(0); CALL add_day(1); CALL define_views();
		SELECT session_stream_create('s', 'folded', 'manual', allowed_lateness => nullif('$lateness', '')::interval, emit => '$emit')});
	return;
}

srand $seed;
for (
	[ '2 days', 0, 'closed', 3, 'time' ], [ '2 days', 2, 'opened', 4, 'time' ],
	[ '', 3, 'updated', 5, 'time' ], [ '', 2, 'closed', 3, 'arrival' ])
{
	my ($lateness, $fewest, $emit, $kinds, $days) = @$_;

	scenario "seed $seed, allowed_lateness '$lateness', at least $fewest events, emit $emit, days by $days" => sub {
		my ($db) = @_;
		my @players = map { client() } 1 .. $connections;

		install($db, $lateness, $fewest, $emit, $days);
		$_->run("SET client_min_messages = error; SET test.lateness = '$lateness'") for @players;
		for my $epoch (1 .. $epochs)
		{
			$db->run("UPDATE world SET epoch = $epoch; CALL add_day($epoch + 1)");
			for my $round (qw(advance migrate))
			{
				$players[$_]->start(sprintf "CALL play($_, '$round', $steps, %f); SELECT pg_advisory_unlock_all()", rand)
				  for 0 .. $#players;
				is(join('', map { $_->finish && $_->messages } @players), '', "epoch $epoch, $round: no action fails")
				  or return;
				is($db->error("CALL checkpoint(noon($epoch + 1), nullif('$lateness', '')::interval, '$round' = 'advance')"),
					'', 'and the stream is right')
				  or return;
			}
			$db->run('VACUUM');
		}
		is( $db->run(q{
				SELECT (SELECT count(DISTINCT change) FROM consumed), pruned_days > 0, (SELECT last_value > 5 FROM audits) FROM world}),
			"$kinds|t|t", 'there were feed rows of each kind, pruning, and audits');
	};
}

done_testing();
