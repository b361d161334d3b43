#!/bin/sh
# Installs the linter and the type checker for JavaScript, and Node.js if there is none.
set -eu

if ! command -v npm >/dev/null; then
  if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
    echo "The JavaScript checks need Node.js and npm. Install them, and run this again." >&2
    exit 1
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends nodejs npm
fi

npm ci --silent --ignore-scripts --no-audit --no-fund
