#!/usr/bin/env bash
# make dist: writes the last commit to build/ as a zip for PGXN, and prints its path.
set -euo pipefail
# shellcheck source=tools/packages.sh
source "$(dirname "$0")/packages.sh"
cd "$root"

name=sessionwin-$(extension_version)
grep -q "\"version\": \"$(extension_version)\"" META.json ||
	die "META.json and sessionwin.control differ in their version"
mkdir -p build
git archive --format=zip --prefix="$name/" --output="build/$name.zip" HEAD
echo "$root/build/$name.zip"
