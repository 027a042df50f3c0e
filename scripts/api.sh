#!/usr/bin/env bash
# usage: api.sh APIDIFF check|update
# Compares the exported API of each published module with its baseline in api/,
# or writes the baselines anew. Additions pass; anything incompatible fails.
set -euo pipefail
cd "$(dirname "$0")/.."
apidiff=$1 root=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

for dir in . contrib/otel contrib/redis; do
	cd "$root/$dir"
	module=$(go list -m)
	baseline=$root/api/${module##*/}.gz
	if [ "$2" = update ]; then
		mkdir -p "$root/api"
		# Export data names source files; -trimpath keeps this machine's folders out.
		GOFLAGS="$(go env GOFLAGS) -trimpath" "$apidiff" -m -w "$scratch/api" "$module"
		gzip -9 -n <"$scratch/api" >"$baseline"
		continue
	fi
	gunzip <"$baseline" >"$scratch/api"
	"$apidiff" -m -incompatible "$scratch/api" "$module" 2>"$scratch/log" >"$scratch/report" || { cat "$scratch/log"; exit 1; }
	if grep -v '^Ignoring internal package' "$scratch/report" | grep .; then
		echo "$module: the changes above would break programs that use it" >&2
		exit 1
	fi
done
