#!/usr/bin/env bash
# make stress: extreme inputs on a server whose every process is capped at 8 GB of address
# space and 120 seconds a statement. It prints how long each took, and how quickly cancel works.
set -euo pipefail
# shellcheck source=tools/server.sh
source "$(dirname "$0")/server.sh"

stage
ulimit -v $((8 * 1024 * 1024))
start_server statement_timeout=120s jit=off max_wal_size=8GB
run_sql --tuples-only --no-align --command='CREATE EXTENSION sessionwin' \
	--file="$root/test/stress.sql"
