#!/usr/bin/env bash
# The accuracy, speed and memory of session_suggest_gap() on synthetic traffic, and its
# steadiness on logs of your own.
#
#   bench/advice.sh [accuracy] [speed] [FILE.csv]...
#
# Each line of a file is a key and a time in Unix seconds.
# EVENTS sets the size of the tables that are timed.
set -euo pipefail
# shellcheck source=tools/server.sh
source "$(dirname "$0")/../tools/server.sh"

events=${EVENTS:-10000000}

accuracy() {
	run_sql --file="$root/test/data/pauses.sql" --file=- <<-'SQL'
		\echo Traffic with sessions: percent of pauses misplaced beyond those that the best gap misplaces
		SELECT events, count(*) AS samples, count(excess) AS suggestions,
		       round(avg(excess), 2) AS mean, round(max(excess), 2) AS worst,
		       count(*) FILTER (WHERE excess <= 1) AS "within 1%",
		       round(max(drift), 1) AS "worst change from low to high, %"
		FROM (VALUES (500, 20), (5000, 20), (50000, 3)) size (events, samples),
		     pg_temp.trials(events, samples, true)
		GROUP BY events ORDER BY events;

		\echo Traffic without sessions
		SELECT events, count(*) AS samples, count(*) FILTER (WHERE suggested) AS suggestions
		FROM (VALUES (50, 200), (500, 100), (5000, 20), (50000, 3)) size (events, samples),
		     pg_temp.trials(events, samples, false)
		GROUP BY events ORDER BY events;
	SQL
}

# quarters FILE: the gap for a whole log, and for each quarter of its keys, in ten divisions.
quarters() {
	echo "$1"
	run_sql --command='CREATE TEMP TABLE log (key text, seconds float8)' \
		--command='\copy log FROM pstdin (FORMAT csv)' --command="
		WITH quarters AS (
			SELECT division, (session_suggest_gap(key, to_timestamp(seconds))).gap
			FROM log, generate_series(1, 10) division
			GROUP BY division, hashtextextended(coalesce(key, ''), division) & 3),
		divisions AS (
			SELECT count(gap) AS gaps, min(gap) AS low, max(gap) AS high
			FROM quarters GROUP BY division)
		SELECT (SELECT count(*) FROM log) AS events,
		       (SELECT (session_suggest_gap(key, to_timestamp(seconds))).gap FROM log) AS gap,
		       sum(gaps) AS \"quarters with a gap\", min(low) AS least, max(high) AS greatest,
		       count(*) FILTER (WHERE gaps > 1) AS \"divisions with two\",
		       count(*) FILTER (WHERE gaps > 1 AND high <= 2 * low) AS \"within 2x\"
		FROM divisions" <"$1"
}

# load ORDER: bursts of 20 events, at random times over 90 days.
load() {
	run_sql --file="$root/test/data/pauses.sql" --file=- <<-SQL
		DROP TABLE IF EXISTS events;
		CREATE UNLOGGED TABLE events AS
		SELECT 'P' || lpad((burst % 10000)::text, 12, '0') AS key,
		       to_timestamp(pg_temp.uniform(burst, 1) * 86400 * 90
		                    + (i + pg_temp.uniform(burst * 20 + i, 2)) * 60) AS ts
		FROM generate_series(1, $events / 20) burst, generate_series(1, 20) i
		ORDER BY $1;
		VACUUM (FREEZE, ANALYZE) events;
	SQL
}

# Prints the best of two runs, in seconds.
seconds() {
	run_sql --output=/dev/null --command='\timing on' --command="$1" --command="$1" |
		awk '/^Time:/ && (best == "" || $2 < best) { best = $2 } END { printf "%.2f", best / 1000 }'
}

# Prints how much a query adds to its backend's peak memory, in MB, beyond a plain scan.
megabytes() {
	local peak="SELECT substring(pg_read_file('/proc/self/status'), 'VmHWM:\s*(\d+)')::int / 1024"
	run_sql --no-align --tuples-only --command='SET max_parallel_workers_per_gather = 0' \
		--command='SELECT count(ts) FROM events' --command="$peak" --command="$1" --command="$peak" |
		awk 'NR == 2 { before = $1 } NR == 4 { print $1 - before }'
}

row() {
	printf '%-14s %12s %10s %12s %11s\n' "$@"
}

# measure LABEL ORDER
measure() {
	local suggest='SELECT session_suggest_gap(key, ts) FROM events'
	load "$2"
	row "$1" "$(seconds "$suggest")" \
		"$(seconds 'SELECT session_gap_histogram(key, ts) FROM events')" \
		"$(seconds "SELECT * FROM events ORDER BY ts OFFSET $events")" \
		"$(megabytes "$suggest")"
}

speed() {
	echo "Seconds for $events events of 10000 keys"
	row rows suggest_gap histogram 'ORDER BY ts' 'memory, MB'
	measure 'in time order' ts
	measure shuffled 'pg_temp.uniform(burst * 20 + i, 3)'
}

stage
start_server client_min_messages=warning jit=off shared_buffers=1GB work_mem=1GB max_parallel_workers_per_gather=1
run_sql --command='CREATE EXTENSION sessionwin'
[ $# != 0 ] || set -- accuracy speed
for part; do
	case $part in
	accuracy) accuracy ;;
	speed) speed ;;
	*.csv) quarters "$part" ;;
	*) die "usage: bench/advice.sh [accuracy] [speed] [FILE.csv]..." ;;
	esac
done
