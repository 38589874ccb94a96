#!/usr/bin/env bash
# What a stream costs its writers, and how fast it refreshes, on synthetic events.
#
#   bench/streams.sh [--flink] [capture] [refresh] [growth] [memory]
#
# --flink runs Flink on the same events as the refresh. EVENTS sets their number.
set -euo pipefail
# shellcheck source=tools/server.sh
source "$(dirname "$0")/../tools/server.sh"

events=${EVENTS:-10000000}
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

# new_table [INDEXED]: an empty table "events", and a view of its sessions.
new_table() {
	run_sql <<-SQL
		DROP TABLE IF EXISTS events CASCADE;
		CREATE TABLE events (LIKE bursts);
		CREATE VIEW batches AS SELECT key, session(ts, '30 min') AS batch, count(*), sum(amount)
		FROM events GROUP BY key, batch;
		${1:+CREATE INDEX ON events (key, ts);}
	SQL
}

new_stream() {
	run_sql --output=/dev/null --command="SELECT session_stream_create('live', 'batches', 'events')"
}

value() {
	run_sql --no-align --tuples-only --command="$1"
}

# The milliseconds of one statement.
timed() {
	printf '%s\n' 'CHECKPOINT;' '\timing on' "$1;" | milliseconds
}

# single_inserts SYNCHRONOUS_COMMIT: microseconds for each transaction.
single_inserts() {
	PGOPTIONS="-c synchronous_commit=$1" pgbench --no-vacuum --protocol=prepared --time=1 \
		--file="$scratch/insert.sql" | awk '/^tps/ { printf "%.1f\n", 1e6 / $3 }'
}

# with_and_without LABEL ROUNDS COMMAND...: takes turns, as the machine's speed drifts.
with_and_without() {
	local label=$1 rounds=$2 without=() with=()
	shift 2
	while ((rounds--)); do
		new_table indexed
		without+=("$("$@")")
		new_table indexed
		new_stream
		with+=("$("$@")")
	done
	compare "$label" "$(printf '%s\n' "${without[@]}" | median)" "$(printf '%s\n' "${with[@]}" | median)"
}

capture() {
	run_sql --command="COPY (TABLE bursts LIMIT $events / 10) TO '$PGHOST/tenth'"
	cat >"$scratch/insert.sql" <<-'SQL'
		\set key random(0, 9999)
		INSERT INTO events VALUES (:key, now(), 100, 'P000000000001');
	SQL
	row 'Writes to a table with an index on (key, ts)' 'no stream' stream ratio
	with_and_without "COPY of $((events / 10)) rows, ms" 3 timed "COPY events FROM '$PGHOST/tenth'"
	with_and_without 'one row a transaction, us' 5 single_inserts on
	with_and_without 'one row a transaction, synchronous_commit off, us' 5 single_inserts off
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

# backlog LABEL STATEMENT: the speed of a refresh after the statement, and of its peers.
backlog() {
	local count
	new_table
	new_stream
	run_sql --command="$2"
	count=$(value 'SELECT count(*) FROM events')
	echo "$1: $count events"
	rate '  session_stream_refresh' "$count" "$(timed "SELECT session_stream_refresh('live')")"
	[ "$(value "SELECT count(*) FROM session_stream_verify('live')")" = 0 ] ||
		die "the stream differs from its view"

	run_sql --command='CREATE MATERIALIZED VIEW stored AS TABLE batches'
	rate "  REFRESH MATERIALIZED VIEW: $(value 'SELECT count(*) FROM stored') sessions" "$count" \
		"$(timed 'REFRESH MATERIALIZED VIEW stored')"
	! $flink || run_flink "$count"
}

refresh() {
	row 'Events of 10000 keys, in time order' seconds 'million/s' ''
	backlog 'Bursts of 20' 'INSERT INTO events TABLE bursts'
	backlog 'All keys at once, in sessions of 200' "INSERT INTO events
		SELECT i % 10000, to_timestamp(i * 0.001 + i / 2000000 * 3600), i % 997 FROM generate_series(0, $events - 1) i"
	flink=false backlog 'Bursts of 20, inserted one by one' "DO \$\$ DECLARE e bursts; BEGIN
		FOR e IN TABLE bursts LIMIT $events / 10 LOOP INSERT INTO events VALUES (e.*); END LOOP; END \$\$"
}

# stored QUERY: a stream over these rows.
stored() {
	new_table
	run_sql --command="INSERT INTO events $1"
	new_stream
	run_sql --command='VACUUM ANALYZE'
}

# small_refresh EVENTS KEYS: the median milliseconds to apply so many further events.
small_refresh() {
	for _ in {1..21}; do
		cat <<-SQL
			INSERT INTO events SELECT i % $2, (SELECT watermark FROM live_state) + i * interval '1 ms', 1
			FROM generate_series(1, $1) i;
			\timing on
			SELECT session_stream_refresh('live');
			\timing off
		SQL
	done | milliseconds | median
}

growth() {
	local few_keys many_keys idle
	local steady="SELECT i % 10, to_timestamp(i / 10), 1 FROM generate_series"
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

memory() {
	row 'Refresh with work_mem = 4MB, by events queued' $((events / 10)) "$events" ratio
	compare 'private memory, MB' "$(peak_memory $((events / 10)))" "$(peak_memory "$events")"
}

if [ "${1:-}" = --flink ]; then
	flink=true
	shift
fi
[ $# != 0 ] || set -- capture refresh growth memory
for part; do
	[[ $part =~ ^(capture|refresh|growth|memory)$ ]] ||
		die "usage: bench/streams.sh [--flink] [capture] [refresh] [growth] [memory]"
done

stage
start_server fsync=on jit=off shared_buffers=3GB work_mem=256MB max_wal_size=10GB \
	max_parallel_workers_per_gather=1 autovacuum=off synchronize_seqscans=off client_min_messages=warning
run_sql --command='CREATE EXTENSION sessionwin' --file="$root/bench/generate.sql" \
	--command="CALL generate_bursts('bursts', $events, 10000, 1, 0, 'time')"
for part; do
	case $part in
	capture) capture ;;
	refresh) refresh ;;
	growth) growth ;;
	memory) memory ;;
	esac
	echo
done
