#!/usr/bin/env bash
# Lints and type-checks the converter. The tools are kept in .cache/model.
set -euo pipefail
cd "$(dirname "$0")/../.."
cache=$PWD/.cache/model
python3 -m venv "$cache/venv"
"$cache/venv/bin/pip" install -q --disable-pip-version-check -r test/model/requirements.txt ruff==0.17.8 mypy==2.5.0
"$cache/venv/bin/ruff" check --no-cache --line-length 120 --select E,F,W,B,I,UP,ANN test/model
"$cache/venv/bin/mypy" --strict --cache-dir "$cache/mypy" test/model/convert.py
