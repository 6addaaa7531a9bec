#!/usr/bin/env bash
# Installs the programs named (by default, all in pins.txt) and runs the tests that need no others.
#
#   tests/real/run.sh [NAME...] [-- PYTEST-ARGUMENT...]
set -euo pipefail
cd "$(dirname "$0")/../.."
names=()
while (($#)) && [[ $1 != -- ]]; do names+=("$1") && shift; done
(($#)) && shift

tests/real/install.sh ${names[@]+"${names[@]}"}
exec tests/real/sealed.sh REAL_TOOLS="${names[*]:-}" RECORD_STREAMS="${RECORD_STREAMS:-}" \
  .venv/bin/pytest -m real --timeout 300 tests/real "$@"
