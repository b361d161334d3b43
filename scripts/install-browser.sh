#!/bin/sh
# Makes sure that the browser tests have a Chromium and, on Debian, a Firefox.
set -eu

has() {
  for name in "$@"; do
    command -v "$name" >/dev/null && return 0
  done
  return 1
}

has_chromium() {
  [ -n "${CHROMIUM:-}" ] || has chromium chromium-browser google-chrome
}

if [ "$(id -u)" = 0 ] && grep -qs '^ID=debian' /etc/os-release; then
  packages=""
  has_chromium || packages="chromium fonts-noto-core fonts-noto-cjk fonts-noto-color-emoji"
  # The tests prefer the shell, which takes less processor time than the whole browser.
  [ -n "${CHROMIUM:-}" ] || has chromium-headless-shell || packages="$packages chromium-headless-shell"
  has firefox-esr || packages="$packages firefox-esr"
  if [ -n "$packages" ]; then
    apt-get update -qq
    # shellcheck disable=SC2086
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages
  fi
elif ! has_chromium; then
  .venv/bin/playwright install chromium
fi
