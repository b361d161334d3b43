#!/bin/sh
# Makes a new environment with tokviz, from a wheel, and each direct dependency at the lower bound
# in pyproject.toml. The torch extra is left out, since torch is a download of several GB.
set -eu

environment=${1:?usage: scripts/install-lowest.sh DIRECTORY}
uv=.venv/bin/uv

# uv does not read pip's configuration, so hand it the mirror and the certificates that pip uses.
pip_setting() {
  .venv/bin/python -m pip config list | sed -n "s/^[^.]*\.$1='\(.*\)'\$/\1/p" | head -n 1
}
index=${UV_DEFAULT_INDEX:-$(pip_setting index-url)}
certificates=${SSL_CERT_FILE:-$(pip_setting cert)}
if [ -n "$index" ]; then export UV_DEFAULT_INDEX="$index"; fi
if [ -n "$certificates" ]; then export SSL_CERT_FILE="$certificates"; fi

"$uv" venv --quiet --clear --python .venv/bin/python "$environment"
# Some bounds have no wheel for a Python after 3.11, which gets the lowest version that has one.
"$uv" pip install --quiet --python "$environment" --resolution lowest-direct --only-binary :all: \
  --requirements pyproject.toml --extra dask --extra transformers
"$uv" build --quiet --python "$environment" --wheel --out-dir "$environment/dist"
"$uv" pip install --quiet --python "$environment" --no-deps "$environment"/dist/*.whl
