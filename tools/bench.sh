#!/usr/bin/env bash
# make bench [ARGS=...]: installs the peers, and times them beside sessionwin.
#
# With no arguments this runs all the usual parts. ARGS=--help lists them and their
# options; ARGS=advice, ARGS=streams and ARGS=worker run those, which have scripts of their own.
set -euo pipefail
# shellcheck source=tools/server.sh
source "$(dirname "$0")/server.sh"
cd "$root"

if [[ ${1:-} == advice || ${1:-} == streams ]]; then
	"bench/$1.sh" "${@:2}"
	exit
fi

name=peers packages=(python-duckdb polars pyarrow psycopg)
if [[ " $* " == *" --spark "* ]]; then
	name=peers-spark packages+=(pyspark openjdk=17)
fi
peers=$(conda_prefix "$name" "${packages[@]}")

if [[ ${1:-} == worker ]]; then
	stage
	start_server fsync=on shared_buffers=1GB
	"$peers/bin/python" bench/worker.py --scratch="$scratch" "${@:2}"
	exit
fi

if [[ " $* " == *" --clickhouse "* ]]; then
	require node:nodejs npm
	export NODE_PATH=$cache/chdb/node_modules
	[ -d "$NODE_PATH/chdb" ] || npm install --silent --ignore-scripts --prefix "$cache/chdb" chdb@3.4
fi

# The largest table, ten times the messages, has 5.3 GB. Buffers that go unused cost nothing,
# unless they are huge pages, which the administrator must have reserved.
memory=(shared_buffers=7GB huge_pages=off)
if [[ " $* " == *" --huge-pages "* ]]; then
	memory=(shared_buffers=2GB huge_pages=on)
	export POLARS_THP=1
fi

stage
start_server "${memory[@]}" work_mem=256MB jit=off max_parallel_workers_per_gather=1 \
	autovacuum=off max_wal_size=8GB
run_sql --command='CREATE EXTENSION sessionwin; CREATE EXTENSION pg_prewarm' \
	--file=bench/generate.sql
JAVA_HOME=$peers/lib/jvm SPARK_LOCAL_IP=127.0.0.1 PYSPARK_PYTHON=$peers/bin/python \
	POLARS_MAX_THREADS=2 "$peers/bin/python" bench/run.py --scratch="$scratch" "$@"

if [ $# = 0 ]; then
	bench/advice.sh
	bench/streams.sh
	tools/bench.sh worker
fi
