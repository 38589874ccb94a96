#!/usr/bin/env bash
# make lint: format check, clang-tidy, compiler warnings, shellcheck, ruff and mypy.
set -euo pipefail
# shellcheck source=tools/server.sh
source "$(dirname "$0")/server.sh"
cd "$root"

files() {
	git ls-files --cached --others --exclude-standard "$@"
}

require_postgres
require git clang-format clang-tidy shellcheck
include=$("$PG_CONFIG" --includedir-server)

echo clang-format
files '*.c' '*.h' | xargs clang-format --dry-run --Werror

echo 'gcc -Wall -Wextra -Werror'
# Callbacks and SQL-callable functions cannot choose their parameters.
files 'src/*.c' | xargs -P 2 -n 1 gcc -O2 -c -o /dev/null -Wall -Wextra -Werror \
	-Wno-unused-parameter -fno-strict-aliasing -D_GNU_SOURCE -Isrc -isystem "$include"

echo clang-tidy
files '*.c' | xargs -P 2 -I{} clang-tidy --quiet {} -- -D_GNU_SOURCE -Isrc -isystem "$include" 2>&1 |
	{ grep -v 'warnings\? generated' || true; }

echo shellcheck
files '*.sh' .ci/run | xargs shellcheck --external-sources

linters=$(conda_prefix linters ruff mypy)/bin
echo ruff
files '*.py' | xargs "$linters/ruff" check --quiet
files '*.py' | xargs "$linters/ruff" format --check --quiet
echo mypy
files '*.py' ':!test' | xargs "$linters/mypy" --strict --ignore-missing-imports
