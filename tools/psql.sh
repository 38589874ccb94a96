#!/usr/bin/env bash
# make psql [ARGS=...]: opens psql on a throw-away server that has the extension and
# the EDI sample. Everything in it is gone when psql ends.
set -euo pipefail
# shellcheck source=tools/server.sh
source "$(dirname "$0")/server.sh"

stage
start_server
run_sql --command='CREATE EXTENSION sessionwin' --file="$root/examples/edi/sample.sql"
echo 'This server is thrown away when you quit. The table edi_messages is synthetic.' >&2
psql "$@"
