#!/usr/bin/env bash
# Runs each fuzz target for the given time. Go keeps an input that fails under the
# package's testdata/fuzz, where `make test` runs it from then on.
set -euo pipefail
cd "$(dirname "$0")/.."

failed=0
while IFS=: read -r file declaration; do
	target=${declaration#func }
	echo "== ${file%/*} $target"
	go test -run '^$' -fuzz "^$target\$" -fuzztime "$1" -fuzzminimizetime 20x "./${file%/*}" </dev/null | tail -n 30 || failed=1
done < <(git grep -o '^func Fuzz[A-Za-z0-9_]*' -- '*_test.go')
exit $failed
