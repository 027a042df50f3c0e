#!/usr/bin/env bash
# Runs the tests in test/model against a real model that llama.cpp serves
# on loopback. Arguments go to `go test`. Downloads are kept in .cache/model.
#
#   PATCHBAY_MODEL_FILE  a GGUF file to serve in place of granite-4.0-350m
#   HF_ENDPOINT          a mirror of the Hugging Face Hub
set -euo pipefail
case ${PATCHBAY_MODEL_FILE:-/} in
/*) ;;
*) PATCHBAY_MODEL_FILE=$PWD/$PATCHBAY_MODEL_FILE ;;
esac
cd "$(dirname "$0")/../.."
cache=$PWD/.cache/model
mkdir -p "$cache"

if ! server=$(command -v llama-server); then
	server=$cache/llama/bin/llama-server
	if [ ! -x "$server" ]; then
		conda=$(command -v micromamba || command -v mamba || command -v conda) || {
			echo "test-model needs llama-server on PATH, or micromamba or conda to install it" >&2
			exit 1
		}
		"$conda" create -q -y -p "$cache/llama" -c conda-forge llama.cpp
	fi
fi

model=${PATCHBAY_MODEL_FILE:-$cache/granite-4.0-350m.gguf}
if [ -z "${PATCHBAY_MODEL_FILE:-}" ] && [ ! "$model" -nt test/model/convert.py ]; then
	python3 -m venv "$cache/venv"
	"$cache/venv/bin/pip" install -q --disable-pip-version-check -r test/model/requirements.txt
	"$cache/venv/bin/hf" download --quiet --local-dir "$cache/checkpoint" \
		ibm-granite/granite-4.0-350m config.json tokenizer.json chat_template.jinja model.safetensors
	"$cache/venv/bin/python" test/model/convert.py "$cache/checkpoint" "$model.part"
	mv "$model.part" "$model"
fi

PATCHBAY_LLAMA_SERVER=$server PATCHBAY_MODEL_FILE=$model \
	exec go test -count=1 -timeout 20m -v "$@" ./test/model
