#!/usr/bin/env bash
# A dump from the first release, with sets and a stream in mid-flight, restores and works.
set -euo pipefail

psql --no-psqlrc --quiet --set=ON_ERROR_STOP=1 <<'SQL'
CREATE DATABASE regress_old_dump;
\c regress_old_dump
\i test/data/dump-1.sql
\c regress_old_dump
\i test/release/after.sql
\c postgres
DROP DATABASE regress_old_dump;
SQL
