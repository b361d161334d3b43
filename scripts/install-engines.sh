#!/bin/sh
# Installs the other engines that the tests compare with, each in an environment of its own.
set -eu

if [ ! -d .venv/tokenizers-1/ready ]; then
  .venv/bin/python -m venv .venv/tokenizers-1
  .venv/tokenizers-1/bin/pip install --quiet --disable-pip-version-check --no-deps tokenizers==1.0.0
  mkdir .venv/tokenizers-1/ready
fi

if ! command -v llama-tokenize >/dev/null && command -v micromamba >/dev/null; then
  micromamba create --quiet --yes --prefix "$PWD/.venv/llama" --channel conda-forge \
    'llama.cpp=9222=cpu*' >/dev/null || echo "llama.cpp is not installed, so its tests will skip."
fi

if [ ! -x .venv/ollama/bin/ollama ] && command -v micromamba >/dev/null; then
  micromamba create --quiet --yes --prefix "$PWD/.venv/ollama" --channel conda-forge \
    'ollama=0.24.0=cpu*' >/dev/null || echo "Ollama is not installed, so its tests will skip."
fi

if [ ! -d .venv/transformers-4/ready ]; then
  .venv/bin/python -m venv .venv/transformers-4
  .venv/transformers-4/bin/pip install --quiet --disable-pip-version-check \
    'transformers==4.57.6' jinja2 protobuf sentencepiece tiktoken
  mkdir .venv/transformers-4/ready
fi
