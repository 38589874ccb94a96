#!/usr/bin/env bash
# The manual's pg_cron line closes a quiet partner's batch, and a listener hears of it.
set -euo pipefail
# shellcheck source=tools/server.sh
source "$(dirname "$0")/../../tools/server.sh"

if [[ $("$PG_CONFIG" --bindir) != /usr/lib/postgresql/* ]]; then
	echo "pg_cron is tested only on Debian's servers"
	exit 77
fi
[ -e "$("$PG_CONFIG" --sharedir)/extension/pg_cron.control" ] ||
	install_packages "postgresql-$(pg_major)-cron"

stage
start_server shared_preload_libraries=pg_cron cron.use_background_workers=on
run_sql <<SQL
CREATE EXTENSION sessionwin;
CREATE EXTENSION pg_cron;
CREATE TABLE messages (partner text, ts timestamptz);
CREATE VIEW batches AS SELECT partner, session(ts, '1 s') AS batch FROM messages GROUP BY 1, 2;
SELECT session_stream_create('live_batches', 'batches');
$(grep '^SELECT cron.schedule' "$root/docs/streams.md")
SQL

heard=$(run_sql <<'SQL'
LISTEN live_batches_feed;
INSERT INTO messages VALUES ('quiet', now());
DO $$ BEGIN
    FOR i IN 1..900 LOOP
        EXIT WHEN EXISTS (SELECT FROM live_batches_feed);
        PERFORM pg_sleep(0.1);
    END LOOP;
END $$;
SELECT change || ' ' || partner, pg_sleep(0.5) FROM live_batches_feed;
SQL
)
echo "$heard"
grep -q 'closed quiet' <<<"$heard"
grep -q 'notification "live_batches_feed" with payload "1"' <<<"$heard"
