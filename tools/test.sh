#!/usr/bin/env bash
# make test [ARGS='NAME...']: runs every test, or the named ones, in a throw-away server.
#
# A name is that of a file in sql/, test/specs/, test/t/ or test/scripts/, without its
# ending. Output and differences are left in build/test-MAJOR.
set -euo pipefail
# shellcheck source=tools/server.sh
source "$(dirname "$0")/server.sh"
cd "$root"

wanted=" $* "
passed=0 failed=0 skipped=0

# Prints the names of those files that were asked for.
select_tests() {
	local file name
	for file; do
		name=$(basename "${file%.*}")
		if [ -e "$file" ] && [[ $wanted == "  " || $wanted == *" $name "* ]]; then
			echo "$name"
		fi
	done
}

# run_regress PROGRAM FOLDER ARGUMENT...: pg_regress, or its twin for isolation specs.
run_regress() {
	local program=$1 folder=$output/$2 status=0 bad
	shift 2
	mkdir -p "$folder"
	"$pgxs/test/$program" --bindir="$bindir" --outputdir="$folder" --encoding=UTF8 "$@" \
		>"$folder/log" 2>&1 || status=$?
	grep -E '^(test |ok |not ok )' "$folder/log" || cat "$folder/log"
	bad=$(grep -cE '^not ok |\.\.\. FAILED' "$folder/log" || true)
	passed=$((passed + $(grep -cE '^ok |\.\.\. ok' "$folder/log" || true)))
	if [ "$status" != 0 ]; then
		failed=$((failed + (bad > 0 ? bad : 1)))
		head -n 200 "$folder/regression.diffs" || true
	fi
}

# run_one NAME COMMAND...: a test that passes by its exit status; 77 means skipped.
run_one() {
	local name=$1 status=0
	shift
	"$@" >"$output/$name.log" 2>&1 || status=$?
	if [ "$status" = 77 ] || grep -q '^Result: NOTESTS' "$output/$name.log"; then
		echo "test $name ... skipped: $(head -n 1 "$output/$name.log" | sed 's/.*skipped: //')"
		skipped=$((skipped + 1))
	elif [ "$status" = 0 ]; then
		echo "test $name ... ok"
		passed=$((passed + 1))
	else
		echo "test $name ... FAILED"
		tail -n 60 "$output/$name.log"
		failed=$((failed + 1))
	fi
}

# TAP tests make their own servers, so they run as the server's user, on a copy.
run_tap() {
	local home=$scratch/tap-$1 modules status=0
	# conda-forge ships no test modules, and any major's will do.
	modules=$(find "$pgxs/test/perl" /usr/lib/postgresql/*/lib/pgxs/src/test/perl \
		-path '*/PostgreSQL/Test/Cluster.pm' -print -quit 2>/dev/null || true)
	if [ -z "$modules" ]; then
		echo "PostgreSQL's Perl test modules are not installed"
		return 77
	fi
	server_folder "$home"
	cp -r test examples "$home"
	chmod -R a+rX "$home"/*
	server_cwd=$home as_server env -u PGHOST -u PGPORT -u PGUSER HOME="$home" \
		TESTDIR="$home" PG_REGRESS="$pgxs/test/regress/pg_regress" \
		prove -I "${modules%/PostgreSQL/*}" -I test/perl "test/t/$1.pl" || status=$?
	cp -r "$home/tmp_check/log" "$output/$1" 2>/dev/null || true
	return $status
}

require_postgres
require_tap
stage
start_server
pgxs=$(dirname "$("$PG_CONFIG" --pgxs)")/..
output=$root/build/test-$(pg_major)
rm -rf "$output"
mkdir -p "$output"
"$PG_CONFIG" --version

mapfile -t names < <(select_tests sql/*.sql | grep -vx setup)
[ ${#names[@]} = 0 ] || run_regress regress/pg_regress regress setup "${names[@]}"

mapfile -t names < <(select_tests test/specs/*.spec)
[ ${#names[@]} = 0 ] || run_regress isolation/pg_isolation_regress isolation \
	--inputdir=test --load-extension=sessionwin "${names[@]}"

for name in $(select_tests test/t/*.pl); do
	run_one "$name" run_tap "$name"
done
for name in $(select_tests test/scripts/*.sh); do
	run_one "$name" "test/scripts/$name.sh"
done

cp "$PGHOST/log" "$output/server.log"
[ "$skipped" = 0 ] && rest='' || rest=", $skipped skipped"
echo "$passed passed, $failed failed$rest"
[ "$failed" = 0 ] && [ $((passed + skipped)) != 0 ]
