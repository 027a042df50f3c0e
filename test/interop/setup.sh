#!/bin/sh
# Installs the pinned TypeScript and Python peers. It needs Node 22 and
# Python 3.10 or later on PATH, and does nothing when they are up to date.
set -eu
cd "$(dirname "$0")"

node -e 'process.exit(process.features.typescript ? 0 : 1)' || {
	echo "interop: Node 22.18 or later must be on PATH" >&2
	exit 1
}

if ! cmp -s package-lock.json node_modules/.installed; then
	npm ci --ignore-scripts
	cp package-lock.json node_modules/.installed
fi

venv=../../.cache/interop-venv
if ! cmp -s requirements.txt "$venv/.installed"; then
	python3 -m venv --clear "$venv"
	"$venv/bin/python" -m pip install --quiet --disable-pip-version-check -r requirements.txt
	cp requirements.txt "$venv/.installed"
fi
