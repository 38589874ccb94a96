#!/usr/bin/env bash
# What a stream costs its writers, and how fast it refreshes, on synthetic events.
#
#   bench/streams.sh [--flink] [PART...]
#
#   copy        COPY of wide rows, with and without a stream
#   pgbench     the same for one row a transaction
#   bursts      refresh of a backlog of short sessions
#   shapes      the same for long sessions, and for rows that were inserted one by one
#   lookups     the same with the gap from a look-up table, and a change of one gap
#   growth      a small refresh, by the number of rows stored
#   append      the same for ten open sessions, by their length and the view
#   partitions  a refresh after a partition comes or goes, by event time and by arrival
#   backlog     a small refresh, before and after a large one
#   memory      the memory that a large refresh takes
#
# --flink runs Flink on the same events as bursts and shapes. EVENTS sets their number, and
# the other sizes in proportion.
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=tools/server.sh
source "$(dirname "$0")/../tools/server.sh"

events=${EVENTS:-10000000}
parts=(copy pgbench bursts shapes lookups growth append partitions backlog memory)
flink=false

row() {
	printf '%-58s %10s %10s %8s\n' "$@"
}

# compare LABEL A B: shows both, and B as a multiple of A.
compare() {
	row "$@" "$(awk "BEGIN { printf \"%.2f\", $3 / $2 }")"
}

median() {
	sort -g | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }'
}

# Runs the script on standard input, and prints the milliseconds of each timed statement.
milliseconds() {
	psql --no-psqlrc --quiet --set=ON_ERROR_STOP=1 --output=/dev/null | awk '/^Time:/ { printf "%.2f\n", $2 }'
}

# need_bursts: makes the table "bursts", unless an earlier part has.
need_bursts() {
	[ -n "$(value "SELECT to_regclass('bursts')")" ] ||
		run_sql --command="CALL generate_bursts('bursts', $events, 10000, 1, 0, 'time')"
}

# new_table [CLAUSE]: an empty table "events", and a view of its sessions.
new_table() {
	run_sql <<-SQL
		DROP TABLE IF EXISTS events CASCADE;
		CREATE TABLE events (key bigint, ts timestamptz, amount bigint, partner text) ${1:-};
		CREATE VIEW batches AS SELECT key, session(ts, '30 min') AS batch, count(*), sum(amount)
		FROM events GROUP BY key, batch;
	SQL
}

# new_stream [SETTING]
new_stream() {
	run_sql --output=/dev/null --command="SELECT session_stream_create('live', 'batches', 'events'${1:+, $1})"
}

value() {
	run_sql --no-align --tuples-only --command="$1"
}

# The milliseconds of one statement.
timed() {
	printf '%s\n' 'CHECKPOINT;' '\timing on' "$1;" | milliseconds
}

# The tables of streams_messages.sql that are written: with no stream, with a stream of all
# rows, and with a stream of a tenth of them.
targets=(bare followed filtered)

# overheads LABEL: reads lines of a target's number and a time, and compares their medians.
overheads() {
	local times target medians=()
	times=$(cat)
	for target in 0 1 2; do
		medians+=("$(awk "\$1 == $target { print \$2 }" <<<"$times" | median)")
	done
	compare "$1" "${medians[0]}" "${medians[1]}"
	compare '  when the view keeps a tenth of the rows' "${medians[0]}" "${medians[2]}"
}

# copies INDEXED: the targets take turns, as the machine's speed drifts.
copies() {
	local target
	for _ in 1 2 3 4 5; do
		for target in 0 1 2; do
			run_sql --command="CALL new_targets(indexed => $1)"
			echo "$target $(timed "COPY ${targets[target]} FROM '$PGHOST/messages'")"
		done
	done
}

part_copy() {
	run_sql --command="COPY (SELECT * FROM generate_messages($events / 10)) TO '$PGHOST/messages'"
	row "COPY of $(wc -l <"$PGHOST/messages") messages, ms" 'no stream' stream ratio
	copies false | overheads 'no index'
	copies true | overheads 'an index on (partner, ts)'
}

# single_inserts SYNCHRONOUS_COMMIT: each target's mean microseconds, for each of five runs.
# Within a run pgbench picks a target at random for each transaction, so all see the same drift.
single_inserts() {
	for _ in 1 2 3 4 5; do
		run_sql --command='CALL new_targets(indexed => true)' --command=CHECKPOINT
		PGOPTIONS="-c synchronous_commit=$1" pgbench --no-vacuum --protocol=prepared --time=2 --log \
			--log-prefix="$scratch/latencies" "${targets[@]/#/--file=$scratch/insert-}" >/dev/null
		awk '{ total[$4] += $3; count[$4]++ } END { for (t in total) printf "%d %.1f\n", t, total[t] / count[t] }' \
			"$scratch"/latencies.*
		rm "$scratch"/latencies.*
	done
}

part_pgbench() {
	local target
	for target in "${targets[@]}"; do
		cat >"$scratch/insert-$target" <<-SQL
			\set key random(0, 4999)
			\set type random(0, 9)
			INSERT INTO $target VALUES (1, 'partner-' || :key::int, :key, CASE :type::int WHEN 0 THEN 'RECADV' ELSE 'INVOIC' END,
			                            now(), 1234.56, 12.5, 10, 'EUR', false);
		SQL
	done
	row 'pgbench, one client, one message a transaction, us' 'no stream' stream ratio
	single_inserts on | overheads 'synchronous_commit on'
	single_inserts off | overheads 'synchronous_commit off'
}

# rate LABEL EVENTS MILLISECONDS
rate() {
	row "$1" "$(awk "BEGIN { printf \"%.2f\", $3 / 1000 }")" "$(awk "BEGIN { printf \"%.2f\", $2 / $3 / 1000 }")" ''
}

# run_flink EVENTS
run_flink() {
	local jars threads result
	require javac:default-jdk-headless
	jars=$(dirname "$(find "$(conda_prefix flink apache-flink-libraries=2.1.0)" -name 'flink-dist-*.jar' -print -quit)")
	run_sql --command="COPY (SELECT key, floor(extract(epoch FROM ts) * 1000), amount FROM events) TO '$PGHOST/flink'"
	javac -proc:none -cp "$jars/*" -d "$scratch" "$root/bench/streams_flink.java"
	for threads in 1 2; do
		result=$(java -Xmx4g -cp "$jars/*:$scratch" StreamsFlink "$PGHOST/flink" $threads)
		rate "  Flink, parallelism $threads: ${result#* } sessions" "$1" "${result% *}"
	done
}

# throughput LABEL STATEMENT: the speed of a refresh after the statement, and of its peers.
# As for Flink, the better of two runs counts: the first also pays for touching new memory.
throughput() {
	local count best
	best=$(for _ in 1 2; do
		new_table
		new_stream
		run_sql --command="$2"
		timed "SELECT session_stream_refresh('live')"
	done | sort -g | head -n 1)
	count=$(value 'SELECT count(*) FROM events')
	echo "$1: $count events"
	rate '  session_stream_refresh' "$count" "$best"
	[ "$(value "SELECT count(*) FROM session_stream_verify('live')")" = 0 ] ||
		die "the stream differs from its view"

	run_sql --command='CREATE MATERIALIZED VIEW stored AS TABLE batches'
	rate "  REFRESH MATERIALIZED VIEW: $(value 'SELECT count(*) FROM stored') sessions" "$count" \
		"$(timed 'REFRESH MATERIALIZED VIEW stored')"
	! $flink || run_flink "$count"
}

part_bursts() {
	need_bursts
	row 'Events of 10000 keys, in time order' seconds 'million/s' ''
	throughput 'Bursts of 20' 'INSERT INTO events TABLE bursts'
}

part_shapes() {
	need_bursts
	row 'Events of 10000 keys, in time order' seconds 'million/s' ''
	throughput 'All keys at once, in sessions of 200' "INSERT INTO events
		SELECT i % 10000, to_timestamp(i * 0.001 + i / 2000000 * 3600), i % 997 FROM generate_series(0, $events - 1) i"
	flink=false throughput 'Bursts of 20, inserted one by one' "DO \$\$ DECLARE e bursts; BEGIN
		FOR e IN TABLE bursts LIMIT $events / 10 LOOP INSERT INTO events VALUES (e.*); END LOOP; END \$\$"
}

# backlog_refresh KEY GAP [JOIN]: the milliseconds to refresh the bursts under such a view.
backlog_refresh() {
	new_table
	run_sql --command="DROP VIEW batches; CREATE VIEW batches AS
		SELECT $1, session(ts, $2) AS batch, count(*), sum(amount) FROM events ${3:-} GROUP BY 1, 2"
	new_stream
	run_sql --command='INSERT INTO events TABLE bursts'
	timed "SELECT session_stream_refresh('live')"
}

part_lookups() {
	local key plain joined
	need_bursts
	run_sql --command="CREATE TABLE gaps AS SELECT DISTINCT key, partner, interval '30 min' AS gap FROM bursts;
		ALTER TABLE gaps ADD UNIQUE (key), ADD UNIQUE (partner); ANALYZE gaps"
	row "Refresh of $events events, ms" 'fixed gap' 'joined' ratio
	for key in key partner; do
		for _ in 1 2; do
			backlog_refresh $key "'30 min'" >>"$scratch/plain-$key"
			backlog_refresh $key gap "JOIN gaps USING ($key)" >>"$scratch/joined-$key"
		done
		plain=$(sort -g "$scratch/plain-$key" | head -n 1) joined=$(sort -g "$scratch/joined-$key" | head -n 1)
		compare "by $key" "$plain" "$joined"
	done
	run_sql --command='CREATE INDEX ON events (partner, ts)' --command='VACUUM ANALYZE events, live'
	row 'Refresh, ms, after one of 10000 gaps changes' rebuild refresh ratio
	compare '' "$(timed "SELECT session_stream_rebuild('live')")" \
		"$(refresh_after 21 "UPDATE gaps SET gap = '1 min' WHERE key = :round;")"
}

# stored QUERY: a stream over these rows.
stored() {
	new_table
	run_sql --command="INSERT INTO events $1"
	new_stream
	run_sql --command='VACUUM ANALYZE events, live'
}

# refresh_after COUNT STATEMENT: runs the statement so many times in one connection, with
# :round counting from 1, and prints the median milliseconds of the refresh after it.
refresh_after() {
	local round
	{
		echo "SELECT session_stream_refresh('live');"
		echo "SELECT watermark FROM session_streams WHERE stream = 'live'::regclass \\gset"
		for ((round = 1; round <= $1; round++)); do
			printf '%s\n' "\\set round $round" "$2" '\timing on' "SELECT session_stream_refresh('live');" '\timing off'
		done
	} | milliseconds | median
}

# small_refresh EVENTS KEYS: the median milliseconds to apply so many further events.
small_refresh() {
	refresh_after 21 "INSERT INTO events
		SELECT i % $2, :'watermark'::timestamptz + ((:round - 1) * $1 + i) * interval '1 ms', 1 FROM generate_series(1, $1) i;"
}

part_growth() {
	local few_keys many_keys idle
	local steady="SELECT i % 10, to_timestamp(i / 10), 1 FROM generate_series"
	need_bursts
	row 'Refresh, ms, by rows stored' 1000 "$events" ratio

	stored 'TABLE bursts LIMIT 1000'
	many_keys=$(small_refresh 1000 1000) idle=$(small_refresh 0 1)
	stored 'TABLE bursts'
	compare '1000 events for 1000 keys' "$many_keys" "$(small_refresh 1000 1000)"
	compare 'no events' "$idle" "$(small_refresh 0 1)"

	stored "$steady(1, 1000) i"
	few_keys=$(small_refresh 1000 10)
	stored "$steady(1, $events) i"
	compare '1000 events for 10 keys that have one session each' "$few_keys" "$(small_refresh 1000 10)"
}

# appending ARGUMENTS OUTPUTS EVENTS: a small refresh, when ten open sessions have so many events.
appending() {
	new_table
	run_sql <<-SQL
		DROP VIEW batches;
		CREATE VIEW batches AS SELECT key, session(ts, '30 min'$1) AS batch, $2 FROM events GROUP BY key, batch;
		INSERT INTO events SELECT i % 10, to_timestamp(i / 10), 1 FROM generate_series(1, $3) i;
		CREATE INDEX ON events (key, ts);
	SQL
	new_stream
	run_sql --command='VACUUM ANALYZE events, live'
	small_refresh 1000 10
}

part_append() {
	local label arguments outputs long=$((events / 10))
	row 'Refresh of 1000 events for 10 open sessions, ms, if they hold' 1000 "$long" ratio
	while IFS='|' read -r label arguments outputs; do
		compare "$label" "$(appending "$arguments" "$outputs" 1000)" "$(appending "$arguments" "$outputs" "$long")"
	done <<-VIEWS
		count and sum||count(*), sum(amount)
		avg, session_first and session_last||avg(amount), session_first(amount, ts), session_last(amount, ts)
		count and sum, with max_events and all three markers|, max_events => $events, starts_when => amount < 0, ends_when => amount = 0, split_on => amount|count(*), sum(amount)
		count(DISTINCT), which does not fold||count(DISTINCT amount)
	VIEWS
}

# partition_refreshes KEY [SETTING]: prints the milliseconds of a refresh after each change
# that part_partitions lists.
partition_refreshes() {
	new_table "PARTITION BY RANGE ($1)"
	run_sql <<-SQL
		CREATE INDEX ON events (key, ts);
		SELECT add_day(day) FROM generate_series(1, 35) day \g /dev/null
	SQL
	new_stream "${2:-}"
	run_sql --command='INSERT INTO events TABLE stored_bursts'
	timed "SELECT session_stream_refresh('live')"
	run_sql --command='VACUUM ANALYZE'
	refresh_after 5 ''
	small_refresh 1000 1000
	refresh_after 5 'SELECT add_day(1000 + :round);'
	refresh_after 5 "SELECT 'DROP TABLE day' || 1006 - :round \\gexec"
	refresh_after 5 "SELECT 'DROP TABLE day' || :round \\gexec"
}

part_partitions() {
	local rows=$((events * 3 / 10)) label plain timely arriving
	# 3 million rows span 27 days. With fewer, the days are shorter.
	local day=$((rows * 86400 / 3000000))
	run_sql <<-SQL
		CALL generate_bursts('stored_bursts', $rows, 10000, 1, 0, 'time');
		CREATE FUNCTION add_day(day int) RETURNS void LANGUAGE plpgsql AS \$\$ BEGIN
		    EXECUTE format('CREATE TABLE day%s PARTITION OF events FOR VALUES FROM (%L) TO (%L)',
		                   day, to_timestamp(1767225600 + (day - 1) * $day), to_timestamp(1767225600 + day * $day));
		END \$\$;
		CREATE FUNCTION arrival(ts timestamptz, amount bigint) RETURNS timestamptz IMMUTABLE
		RETURN ts + abs(amount) % 600 * interval '1 s';
	SQL
	row "Refresh, ms, with $rows rows in daily partitions, after" default lateness arrival
	partition_refreshes ts >"$scratch/plain"
	partition_refreshes ts "allowed_lateness => '1 day'" >"$scratch/timely"
	partition_refreshes 'arrival(ts, amount)' >"$scratch/arriving"
	printf '%s\n' 'all are inserted' nothing '1000 events for 1000 keys' 'an empty partition comes' \
		'an empty partition goes' 'the oldest day goes' |
		paste - "$scratch"/{plain,timely,arriving} | while IFS=$'\t' read -r label plain timely arriving; do
		row "$label" "$plain" "$timely" "$arriving"
	done
}

# Nothing vacuums the queue here, unless the refresh does.
part_backlog() {
	local rows=$((events / 5)) few idle
	row "Refresh, ms, around a backlog of $rows single rows" before after ratio
	stored 'SELECT i % 10, to_timestamp(i / 10), 1 FROM generate_series(1, 1000) i'
	few=$(small_refresh 100 10) idle=$(small_refresh 0 1)
	run_sql --command="DO \$\$ BEGIN FOR i IN 1..$rows LOOP
		INSERT INTO events VALUES (i % 10, to_timestamp(1000 + i / 10), 1); END LOOP; END \$\$"
	compare '100 events' "$few" "$(small_refresh 100 10)"
	compare 'no events' "$idle" "$(small_refresh 0 1)"
	row 'size of the queue, kB' '' "$(value "SELECT pg_total_relation_size('live_queue') / 1024")" ''
}

# peak_memory EVENTS: the most private memory, in MB, that the refresh of a backlog holds.
peak_memory() {
	local backend
	new_table
	new_stream
	run_sql --command="INSERT INTO events TABLE bursts LIMIT $1"
	PGOPTIONS='-c work_mem=4MB' run_sql --no-align --tuples-only --command='SELECT pg_backend_pid()' \
		--command="SELECT session_stream_refresh('live')" | {
		read -r backend
		while grep --no-messages RssAnon "/proc/$backend/status"; do sleep 0.01; done
	} | awk '$2 > peak { peak = $2 } END { printf "%.0f", peak / 1024 }'
}

part_memory() {
	need_bursts
	row 'Refresh with work_mem = 4MB, by events queued' $((events / 10)) "$events" ratio
	compare 'private memory, MB' "$(peak_memory $((events / 10)))" "$(peak_memory "$events")"
}

if [ "${1:-}" = --flink ]; then
	flink=true
	shift
fi
[ $# != 0 ] || set -- "${parts[@]}"
for part; do
	[[ " ${parts[*]} " == *" $part "* ]] || die "usage: bench/streams.sh [--flink] [PART...], of: ${parts[*]}"
done

stage
start_server fsync=on jit=off shared_buffers=3GB work_mem=256MB max_wal_size=10GB \
	max_parallel_workers_per_gather=1 autovacuum=off synchronize_seqscans=off client_min_messages=warning
run_sql --command='CREATE EXTENSION sessionwin' --file="$root/bench/generate.sql" \
	--file="$root/bench/streams_messages.sql"
for part; do
	"part_$part"
	echo
done
