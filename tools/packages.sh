# shellcheck shell=bash
# Sourced: installs what a tool needs, from Debian's packages or from conda-forge.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
PG_CONFIG=${PG_CONFIG:-pg_config}

# Programs from conda-forge live here. Root's must be readable by the server's user.
if [ "$(id -u)" = 0 ]; then
	cache=${SESSIONWIN_CACHE:-/var/cache/sessionwin}
else
	cache=${SESSIONWIN_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/sessionwin}
fi

die() {
	echo "sessionwin: $*" >&2
	exit 1
}

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_packages() {
	command -v apt-get >/dev/null || die "please install your system's packages for: $*"
	echo "Installing missing packages: $*" >&2
	{
		as_root apt-get update -qq &&
			as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y "$@"
	} >/dev/null || die "could not install packages; as root, run: apt-get install $*"
}

# require COMMAND[:PACKAGE]...
require() {
	local need missing=()
	for need; do
		command -v "${need%%:*}" >/dev/null || missing+=("${need##*:}")
	done
	[ ${#missing[@]} = 0 ] || install_packages "${missing[@]}"
}

# The major version of $PG_CONFIG, or else the one that the system would install.
pg_major() {
	local version
	if version=$("$PG_CONFIG" --version 2>/dev/null); then
		sed -E 's/^PostgreSQL ([0-9]+).*/\1/' <<<"$version"
	elif command -v apt-get >/dev/null; then
		as_root apt-get update -qq >&2
		apt-cache depends postgresql | sed -n 's/.*Depends: postgresql-\([0-9]*\)$/\1/p'
	else
		echo VERSION
	fi
}

require_postgres() {
	local major
	[ "$PG_CONFIG" = pg_config ] || command -v "$PG_CONFIG" >/dev/null ||
		die "PG_CONFIG is $PG_CONFIG, which does not exist"
	require gcc make
	[ -e /usr/include/stdio.h ] || [ "$(uname)" != Linux ] || install_packages libc6-dev
	if [ ! -x "$("$PG_CONFIG" --bindir 2>/dev/null)/initdb" ] ||
		[ ! -e "$("$PG_CONFIG" --includedir-server)/postgres.h" ]; then
		major=$(pg_major)
		install_packages "postgresql-$major" "postgresql-server-dev-$major"
	fi

	# A private installation on PATH has a pg_config too, which must not take over.
	PG_CONFIG=$(command -v "$PG_CONFIG")
	export PG_CONFIG
}

# What PostgreSQL's TAP tests need.
require_tap() {
	require prove:perl
	perl -MIPC::Run -e 1 2>/dev/null || install_packages libipc-run-perl
}

# conda_prefix NAME PACKAGE...: prints the folder that holds these packages.
conda_prefix() {
	local prefix=$cache/$1
	shift
	if [ "$(cat "$prefix/.packages" 2>/dev/null)" != "$*" ]; then
		command -v micromamba >/dev/null ||
			die "please install micromamba, to get from conda-forge: $*"
		echo "Installing from conda-forge into $prefix: $*" >&2
		micromamba create --quiet --yes --prefix "$prefix" --override-channels \
			--channel conda-forge "$@" >&2 || die "could not install: $*"
		echo "$*" >"$prefix/.packages"
	fi
	echo "$prefix"
}

# pg_config_for MAJOR: prints the system's pg_config if it has that major, or else
# conda-forge's.
pg_config_for() {
	local prefix=/usr/lib/postgresql/$1
	if [ ! -x "$prefix/bin/initdb" ] || [ ! -d "/usr/include/postgresql/$1/server" ]; then
		prefix=$(conda_prefix "pg$1" "postgresql=$1") || exit
	fi
	echo "$prefix/bin/pg_config"
}

extension_version() {
	sed -n "s/^default_version = '\(.*\)'/\1/p" "$root/sessionwin.control"
}
