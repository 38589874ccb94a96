# A stream on a logical subscriber, and one in a database that publishes all its tables.
use strict;
use warnings;

use StreamTest;
use Test::More;

my $publisher = new_server('publisher', 'wal_level = logical', 'max_wal_senders = 4');
my $subscriber = new_server('subscriber');

create_stream($publisher, "'manual', allowed_lateness => '0', retention => '0'");
create_stream($subscriber, "'manual'");
sql($publisher, q{
	INSERT INTO t (k, ts) SELECT 'A', at(i % 2 * 50) FROM generate_series(1, 100) i;
	CREATE PUBLICATION source FOR TABLE t;
	CREATE PUBLICATION everything FOR ALL TABLES});
sql($subscriber, "CREATE SUBSCRIPTION source CONNECTION 'dbname=postgres " . $publisher->connstr . "' PUBLICATION source");
$subscriber->wait_for_subscription_sync($publisher, 'source');
is(sessions($subscriber, 100), '#1 A 50 closed, #2 A 50 closed', 'the first copy');

sub replicated
{
	my ($statement) = @_;

	sql($publisher, $statement);
	$publisher->wait_for_catchup('source');
	return sessions($subscriber);
}

is(replicated(q{INSERT INTO t (k, ts) VALUES ('A', at(25))}), '#1 A 101 closed', 'insert');
is(replicated(q{UPDATE t SET k = 'B' WHERE ts = at(50)}), '#1 A 51 closed, #3 B 50 closed', 'update');
is(replicated(q{DELETE FROM t WHERE ts = at(0)}), '#1 A 1 closed, #3 B 50 closed', 'delete');
is(sessions($publisher, 60), '#2 B 50 open', 'published tables can be refreshed and purged');
is(replicated('TRUNCATE t'), '', 'truncate');
is(feed($subscriber),
	'1 closed #1, 2 closed #2, 3 retracted #2, 4 revised #1, 5 revised #1, 6 closed #3, '
	  . '7 revised #1, 8 retracted #1, 9 retracted #3',
	'the feed');

done_testing();
