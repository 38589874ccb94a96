#!/usr/bin/env bash
# A short run of the fuzzer. FUZZ_ROUNDS and FUZZ_SEED make it longer, or different.
set -euo pipefail

psql --no-psqlrc --quiet --set=ON_ERROR_STOP=1 \
	--set=rounds="${FUZZ_ROUNDS:-12000}" --set=seed="${FUZZ_SEED:-1}" <<SQL
CREATE DATABASE regress_fuzz;
\\c regress_fuzz
CREATE EXTENSION sessionwin;
\\i test/fuzz/fuzz.sql
\\c postgres
DROP DATABASE regress_fuzz;
SQL
