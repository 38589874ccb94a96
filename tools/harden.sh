#!/usr/bin/env bash
# make harden [ARGS='NAME...']: runs the tests on a server with assertions, under
# AddressSanitizer and UBSan. The server is built once, from Debian's source package.
set -euo pipefail
# shellcheck source=tools/server.sh
source "$(dirname "$0")/server.sh"

# The server frees nothing at exit, and measures its stack by the addresses of locals.
export ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0:abort_on_error=1
export UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1

# Unpacks a package's upstream source here, from the system's mirrors. Debian's patches must
# stay off: one of them makes "make install" ignore the prefix and overwrite the system's files.
get_source() {
	local apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sources.list"
		-o Dir::Etc::SourceParts=/dev/null -o "Dir::State::Lists=$PWD/lists"
		-o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= -o APT::Sandbox::User="$(id -un)")
	mkdir -p lists/partial
	as_root apt-get update -qq
	# shellcheck disable=SC2016
	apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' \
		"Origin: $(sed -n 's/^ID=\(.\)/\U\1/p' /etc/os-release)" | sort -u >sources.list
	"${apt[@]}" update
	"${apt[@]}" source --download-only "$1"
	tar --extract --file="$(echo "$1"_*.orig.tar.bz2)"
}

build_server() {
	require bzip2 bison flex
	require_tap
	echo "Building PostgreSQL with assertions and sanitizers in $prefix" >&2
	cd "$scratch"
	get_source "postgresql-$major" >/dev/null
	cd "postgresql-$major".*/
	{
		./configure --prefix="$prefix" --enable-cassert --enable-tap-tests \
			--without-readline --without-zlib --without-icu \
			CFLAGS='-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all' &&
			MAKEFLAGS='' MAKELEVEL=0 make --jobs="$(nproc)" install-world-bin
	} >build.log 2>&1 || die "the build failed: $(tail -n 20 build.log)"
	touch "$prefix/.complete"
}

require_postgres
major=$(pg_major)
prefix=$cache/hardened-$major
[ -e "$prefix/.complete" ] || build_server

PG_CONFIG=$prefix/bin/pg_config FUZZ_ROUNDS=${FUZZ_ROUNDS:-50000} \
	"$root/tools/test.sh" "$@"
