#!/usr/bin/env bash
# Results arrive usable in psycopg and in node-postgres.
set -euo pipefail
# shellcheck source=tools/server.sh
source "$(dirname "$0")/../../tools/server.sh"

/usr/bin/python3 -c 'import psycopg' 2>/dev/null || install_packages python3-psycopg
require node:nodejs npm
[ -d "$cache/node/node_modules/pg" ] || npm install --silent --prefix "$cache/node" pg

stage
start_server
run_sql --command="CREATE EXTENSION sessionwin;
	CREATE TABLE events AS SELECT 'a' AS k, timestamptz '2026-03-02 09:00Z' + m * interval '1 min' AS ts
	FROM unnest('{0, 10}'::int[]) m"

/usr/bin/python3 "$root/test/release/client.py"
NODE_PATH=$cache/node/node_modules node "$root/test/release/client.js"
echo 'psycopg, node-postgres: ok'
