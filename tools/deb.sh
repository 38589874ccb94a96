#!/usr/bin/env bash
# make deb: writes a Debian package for $PG_CONFIG's server to build/, and prints its path.
set -euo pipefail
# shellcheck source=tools/server.sh
source "$(dirname "$0")/server.sh"

require_postgres
require dpkg-shlibdeps:dpkg-dev
major=$(pg_major)
[ "$("$PG_CONFIG" --pkglibdir)" = "/usr/lib/postgresql/$major/lib" ] ||
	die "a .deb can only be made for a PostgreSQL from Debian, Ubuntu or PGDG"

package=postgresql-$major-sessionwin
architecture=$(dpkg --print-architecture)
tree=$scratch/debian/$package
library=$tree/usr/lib/postgresql/$major/lib/sessionwin.so
deb=$root/build/${package}_$(extension_version)_$architecture.deb

umask 022
make_extension install DESTDIR="$tree"
strip --strip-unneeded "$library"
mkdir -p "$tree/DEBIAN" "$tree/usr/share/doc/$package"
cp -r "$root"/{README.md,CHANGELOG.md,docs,examples} "$tree/usr/share/doc/$package"

# dpkg-shlibdeps wants a debian/control, and warns of every symbol that the server supplies.
touch "$scratch/debian/control"
libraries=$(cd "$scratch" && dpkg-shlibdeps --warnings=0 -O "$library")

cat >"$tree/DEBIAN/control" <<CONTROL
Package: $package
Version: $(extension_version)
Architecture: $architecture
Maintainer: $(git -C "$root" log -1 --format='%an <%ae>' 2>/dev/null || echo 'The sessionwin maintainers')
Depends: postgresql-$major, ${libraries#*=}
Section: database
Priority: optional
Description: session windows for PostgreSQL
 Groups each key's events until a gap of silence: in GROUP BY, as an aggregate,
 as window functions, and as tables that are kept current.
CONTROL
dpkg-deb --root-owner-group --build "$tree" "$deb" >&2
echo "$deb"
