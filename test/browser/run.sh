#!/bin/sh
# Lints and type-checks the webchat's script, and runs the browser tests. With
# arguments it only runs node's test runner on them. It needs Node 22 and Chromium.
set -eu
cd "$(dirname "$0")"

[ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --ignore-scripts
if [ $# -eq 0 ]; then
	node_modules/.bin/tsc -p .
	(cd ../.. && test/browser/node_modules/.bin/oxlint -c test/browser/.oxlintrc.json --deny-warnings examples/webchat/static session/apps test/browser)
	set -- ./*.test.js
fi
go build -o ../../.cache/browser/ ../../examples/webchat ./desk
exec node --test --test-concurrency=1 --test-timeout=600000 --test-reporter=spec "$@"
