# A stream computes what its view means, whatever the search path and the settings of
# those who write and refresh, and verify notices when it does not.
use strict;
use warnings;

use StreamScenario;
use Test::More;

start_scenarios();

# Each view means something else, or nothing, with text's operators in place of the type's.
my @views = (
	[ { filter => q{kind IS DISTINCT FROM 'test'} }, '1 0-50 2 2' ],
	[ { filter => q{NULLIF(kind, 'test') IS NOT NULL} }, '1 0-50 2 2' ],
	[ { filter => q{kind IN ('invoic', 'orders')} }, '1 0-50 2 2' ],
	[ { filter => q{(kind, n) < ('j', 0)} }, '1 0-50 2 2' ],
	[ { filter => q{kind LIKE 'inv%'} }, '1 0-50 2 2' ],
	[ { gap => q{CASE kind WHEN 'invoic' THEN interval '1 hour' ELSE '1 min' END} }, '1 0-80 3 3' ],
	[ { outputs => q{count(*), count(DISTINCT kind) AS sum} }, '1 0-50 3 2' ],
	[ { outputs => q{count(*), sum(n) FILTER (WHERE kind IS NOT DISTINCT FROM 'invoic')} }, '1 0-50 3 2' ],
	[ { outputs => q{count(*), lower(max(greatest(kind, 'j'))::text) AS sum} }, '1 0-50 3 test' ],
	[ { outputs => q{count(*), NULLIF(max(kind), 'test') IS NULL AS sum} }, '1 0-50 3 t' ],
	[ { key => q{NULLIF(kind, 'invoic')} }, 'TEST 10-40 1 1, 0-50 2 2' ],
	[ { filter => q{path IS DISTINCT FROM 'b'} }, '1 0-50 2 2' ],
	[ { filter => q{path <@ 'a'} }, '1 0-50 2 2' ],
	[ { key => q{NULLIF(path, 'b')} }, 'a.b 0-50 2 2, 10-40 1 1' ],
	[ { gap => q{CASE path WHEN 'b' THEN interval '1 hour' ELSE '1 min' END} }, '1 0-1 1 1, 1 10-70 2 2' ],);

scenario 'citext and ltree, in a schema off the search path' => sub {
	my ($db) = @_;
	my $rows = q{INSERT INTO t (k, ts, kind, path) VALUES
		(1, at(0), 'INVOIC', 'a.b'), (1, at(10), 'TEST', 'b'), (1, at(20), 'Invoic', 'a.b')};

	plain_source($db);
	$db->run(q{
		CREATE SCHEMA types;
		CREATE EXTENSION citext SCHEMA types;
		CREATE EXTENSION ltree SCHEMA types;
		ALTER TABLE t ADD kind types.citext, ADD path types.ltree});
	for my $view (@views)
	{
		my ($parts, $expected) = @$view;
		my $name = join '', values %$parts;

		$db->run("DROP VIEW v CASCADE; TRUNCATE t; $rows; SET search_path = public, types");
		define_view($db, %$parts);
		$db->run('RESET search_path');
		create($db);
		is(sessions($db, 'count, sum'), $expected, "$name: created");
		$db->run('DELETE FROM t');
		refresh($db);
		is(sessions($db), '', "$name: deleted");
		$db->run($rows);
		refresh($db);
		is(sessions($db, 'count, sum'), $expected, "$name: inserted");
		$db->run('UPDATE t SET ts = ts + interval \'1 day\'; UPDATE t SET ts = ts - interval \'1 day\'');
		is_current($db, "$name: updated");
		$db->run(q{SELECT session_stream_rebuild('s')});
		is(sessions($db, 'count, sum'), $expected, "$name: rebuilt");
	}
};

for my $case ([ 'citext', 'Acme', 'ACME', 'acme' ], [ 'numeric', '1.0', '1.00', '1' ],
	[ 'float8', '0', '-0', '0' ], [ 'interval', '1 day', '24 hours', '1440 min' ])
{
	my ($type, @spellings) = @$case;

	scenario "equal keys of type $type that are spelled differently" => sub {
		my ($db) = @_;

		$db->run(qq{CREATE EXTENSION citext; CREATE TABLE t (k $type, ts timestamptz, n int); CREATE INDEX ON t (k, ts)});
		define_view($db);
		create($db);
		for my $i (0 .. 2)
		{
			write_rows($db, "'$spellings[$i]'" => [ 10 * $i ]);
			is_current($db, "$spellings[$i] joins the session");
		}
		$db->run('DELETE FROM t WHERE ts = at(0)');
		is_current($db, 'a delete finds it');
		is($db->run('SELECT span(b), count FROM s'), '10-50|2', 'there is one session');
	};
}

# These casts are marked immutable, but a setting changes their result.
for my $case ([ 'note::bytea::text', 'bytea_output = escape' ], [ '(n / 3::float8)::text', 'extra_float_digits = -5' ])
{
	my ($key, $setting) = @$case;

	scenario "a key that depends on $setting" => sub {
		my ($db) = @_;
		my $other = client();

		plain_source($db, key => $key);
		create($db);
		write_rows($db, 1 => [0]);
		$other->run("SET $setting");
		write_rows($other, 1 => [10]);
		is_current($db, "the writer's setting does not matter");
		write_rows($db, 1 => [20]);
		refresh($other);
		is_current($db, "nor does the refresher's");
	};
}

scenario 'a function that calls another without its schema' => sub {
	my ($db) = @_;

	$db->run(q{
		CREATE FUNCTION inside(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 + 1';
		CREATE FUNCTION outside(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN inside($1); END'});
	plain_source($db, key => 'outside(k)');
	create($db);
	is($db->error('INSERT INTO t VALUES (1, at(0))'), '', 'the write works');
	is_current($db, 'and so does the view in a refresh');
};

scenario 'the layout does not depend on which aggregates fold' => sub {
	my ($db) = @_;
	my $layout = q{
		SELECT attrelid::regclass, attname, atttypid::regtype FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
		WHERE relname ~ '^s(_|$)' AND relkind = 'r' AND attnum > 0 ORDER BY relname, attnum};

	$db->run('CREATE AGGREGATE greatest_of(int) (sfunc = int4larger, stype = int)');
	plain_source($db, outputs => 'count(*), greatest_of(n) AS top');
	create($db);
	my $unfolded = $db->run($layout);
	$db->run(q{SELECT session_stream_drop('s')});
	define_view($db, outputs => 'count(*), max(n) AS top');
	create($db);
	is($db->run($layout), $unfolded, 'max() and an aggregate of the user get the same tables');
	write_rows($db, 1 => [0]);
	define_view($db, outputs => 'count(*), greatest_of(n) AS top');
	write_rows($db, 1 => [10]);
	is_current($db, 'and one can replace the other');
};

scenario 'verify' => sub {
	my ($db) = @_;
	my %damage = (
		'UPDATE s SET count = 9 WHERE k = 1' => 'missing unexpected',
		'UPDATE s SET b = tstzrange(at(0), at(31)) WHERE k = 1' => 'missing unexpected',
		'DELETE FROM s WHERE k = 1' => 'missing');
	my $verify = q{SELECT string_agg(problem, ' ' ORDER BY problem) FROM session_stream_verify('s')};

	plain_source($db);
	write_rows($db, 1 => [0], 2 => [0]);
	create($db);
	for my $change (sort keys %damage)
	{
		is($db->run("BEGIN; $change; $verify"), $damage{$change}, "notices $change");
		write_rows($db, 2 => [500]);
		like($db->run($verify), qr/^missing/, 'also while another key has a queued row');
		$db->run("ROLLBACK; BEGIN; $change");
		write_rows($db, 1 => [500]);
		isnt($db->run("$verify; ROLLBACK"), '', 'and is not silent while that key has one');
	}
	write_rows($db, 1 => [10]);
	like($db->run($verify), qr/^(unchecked)?$/, 'a queued row alone is no disagreement');
};

for my $type ('real', 'double precision')
{
	scenario "a rebuild adds values of type $type in another order" => sub {
		my ($db) = @_;

		plain_source($db, outputs => "count(*), sum(note::$type)");
		create($db);
		for my $round (0, 1)
		{
			$db->run(qq{INSERT INTO t SELECT i % 20, at($round), 1, i / 7.0 FROM generate_series(1, 400) i});
			refresh($db, 100);
		}
		$db->run(q{INSERT INTO t VALUES (20, at(0), 1, '8000000')});
		refresh($db);
		consume($db);
		is($db->run(q{SELECT * FROM session_stream_verify('s')}), '', 'verify overlooks the last digits');
		my $sums = sessions($db, 'sum', 'k < 20');

		$db->run(q{UPDATE t SET note = '8000001' WHERE k = 20; SELECT session_stream_rebuild('s')});
		isnt(sessions($db, 'sum', 'k < 20'), $sums, 'some last digits change');
		is(consume($db), 'revised 20 0-30 1', 'but only a true change is reported');
	};
}

for my $output ('max(note::real)', 'session_last(note::real, ts)')
{
	scenario "a rebuild reports the least change of $output" => sub {
		my ($db) = @_;

		plain_source($db, outputs => "count(*), $output");
		create($db);
		$db->run(q{INSERT INTO t VALUES (1, at(0), 1, '52.52001')});
		refresh($db, 100);
		consume($db);
		$db->run(q{UPDATE t SET note = '52.52002'; SELECT session_stream_rebuild('s')});
		is(consume($db), 'revised 1 0-30 1', 'as it is no sum');
	};
}

done_testing();
