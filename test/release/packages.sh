#!/usr/bin/env bash
# The zip, the .deb and a clone each go into a private copy of the system's PostgreSQL,
# outside the checkout, and then run the README's examples.
set -euo pipefail
# shellcheck source=tools/server.sh
source "$(dirname "$0")/../../tools/server.sh"

require_postgres
require git pgxn:pgxnclient
PG_CONFIG=$("$PG_CONFIG" --bindir)/pg_config
zip=$("$root/tools/dist.sh")
deb=$("$root/tools/deb.sh")
cd "$scratch"

for source in zip deb clone; do
	prefix=$scratch/$source
	stage_postgres "$prefix"
	# A link to a copy that is installed system-wide must be neither used nor overwritten.
	find "$prefix" -name 'sessionwin*' -type l -delete
	mkdir -p "$prefix$(dirname "$("$PG_CONFIG" --includedir-server)")" "$prefix$("$PG_CONFIG" --libdir)"
	ln -s "$("$PG_CONFIG" --includedir-server)" "$prefix$("$PG_CONFIG" --includedir-server)"

	case $source in
	zip) pgxn install --nosudo --pg_config "$bindir/pg_config" "$zip" ;;
	deb) dpkg-deb --extract "$deb" "$prefix" ;;
	clone)
		git clone --quiet "file://$root" checkout
		make --directory=checkout install PG_CONFIG="$bindir/pg_config"
		;;
	esac >"$source.log" 2>&1 || die "could not install the $source: $(cat "$source.log")"

	start_server
	(cd "$root" && test/scripts/docs.sh README.md)
	echo "$source: ok"
done
