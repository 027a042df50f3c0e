#!/usr/bin/env bash
# usage: api.sh APIDIFF COMMIT
# Compares the exported API of each public package with that of COMMIT, which is
# read from git. Additions pass; anything incompatible fails.
set -euo pipefail
cd "$(dirname "$0")/.."
apidiff=$1 commit=$2 root=$PWD module=$(go list -m)

if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
	echo "api: could not compare: this checkout lacks the released commit $commit (in a shallow clone, run git fetch --unshallow)" >&2
	exit 1
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git archive --prefix=released/ "$commit" | tar -x -C "$scratch"
cd "$scratch/released"

packages=$(
	for dir in . contrib/*; do
		(cd "$dir" && go list -f '{{if ne .Name "main"}}{{.ImportPath}}{{end}}' ./...) || exit
	done | sed "s|^$module/||" | grep -Ev '(^|/)internal(/|$)|^(examples|test)/'
)

failed=0
for package in $packages; do
	(cd "$package" && "$apidiff" -w "$scratch/exports" "$module/$package")
	report="the package is gone"
	if [ -d "$root/$package" ]; then
		report=$(cd "$root/$package" && "$apidiff" -incompatible "$scratch/exports" "$module/$package")
	fi
	if [ -n "$report" ]; then
		printf '%s:\n%s\n' "$package" "$report" >&2
		failed=1
	fi
done
[ $failed = 1 ] || echo "api: $(wc -w <<<"$packages") packages are compatible with $commit"
exit $failed
