#!/bin/sh
# Run by `make demo`.
set -eu
cd "$(dirname "$0")"

show() {
    printf '\n$ %s\n' "$*"
    eval "$*"
}

show 'shunter route -c site.conf jobs.ads | grep -E "^(Cmd|RouteName|GridResource|Batch|Request|$)"'
