#!/usr/bin/env bash
# usage: api.sh APIDIFF check|update
# Compares the exported API of each public package with its baseline in api/, or
# writes the baselines anew. Additions pass; anything incompatible fails.
set -euo pipefail
cd "$(dirname "$0")/.."
apidiff=$1 root=$PWD module=$(go list -m)
scratch=$(mktemp)
trap 'rm -f "$scratch"' EXIT

# The baseline of package a/b is api/a.b.gz, which holds Go export data.
baseline() { echo "$root/api/${1//\//.}.gz"; }

public() {
	for dir in . contrib/*; do
		(cd "$dir" && go list -f '{{if ne .Name "main"}}{{.ImportPath}}{{end}}' ./...)
	done | sed "s|^$module/||" | grep -Ev '(^|/)internal(/|$)|^(examples|test)/'
}

if [ "$2" = update ]; then
	rm -rf api && mkdir api
	for package in $(public); do
		# Export data names source files; -trimpath keeps this machine's folders out.
		(cd "$package" && GOFLAGS="$(go env GOFLAGS) -trimpath" "$apidiff" -w "$scratch" "$module/$package")
		gzip -9 -n <"$scratch" >"$(baseline "$package")"
	done
	exit
fi

failed=0
for package in $({ public; ls api | sed 's/\.gz$//; s|\.|/|g'; } | sort -u); do
	if [ ! -d "$package" ] || [ ! -f "$(baseline "$package")" ]; then
		report="the package is gone, or has no baseline yet (make api-update)"
	else
		gunzip <"$(baseline "$package")" >"$scratch"
		report=$(cd "$package" && "$apidiff" -incompatible "$scratch" "$module/$package")
	fi
	if [ -n "$report" ]; then
		printf '%s:\n%s\n' "$package" "$report" >&2
		failed=1
	fi
done
exit $failed
