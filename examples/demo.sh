#!/bin/sh
# Run by `make demo`. Needs neither HTCondor nor Slurm, and leaves nothing behind.
set -eu
cd "$(dirname "$0")"

show() {
    printf '\n$ %s\n' "$*"
    eval "$*"
}

show 'shunter route -c site.conf jobs.ads | grep -E "^(Cmd|RouteName|GridResource|Batch|Request|$)"'

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp embedded/local.conf embedded/jobs.sub "$scratch"
cd "$scratch"
export XDG_STATE_HOME="$scratch"

show 'shunter submit jobs.sub'
show 'shunter q'
show 'shunter serve --embedded -c local.conf --until-empty'
show 'shunter q --all'
show 'cat job*.out'
