#!/bin/sh
# Build the test bed's root file system in $1: Debian forky with HTCondor and Slurm. Needs root and apt.
set -eu
image=$1
export DEBIAN_FRONTEND=noninteractive

apt-get update -qq || echo "some package lists could not be updated" >&2
command -v debootstrap >/dev/null || apt-get install -qq -y --no-install-recommends debootstrap
# shellcheck disable=SC2016
mirror=${SHUNTER_DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)}
: "${mirror:?apt knows no Debian mirror; set SHUNTER_DEBIAN_MIRROR}"

# An older debootstrap has no script for this suite.
debootstrap --variant=minbase forky "$image" "$mirror" sid
mount -t proc proc "$image/proc"
printf '#!/bin/sh\nexit 101\n' >"$image/usr/sbin/policy-rc.d"
chmod +x "$image/usr/sbin/policy-rc.d"
cp /etc/hosts "$image/etc/hosts"

chroot "$image" sh -eu <<'INSIDE'
apt-get install -qq -y --no-install-recommends -o Dpkg::Options::=--force-unsafe-io \
    condor slurmctld slurmd slurm-client slurmdbd mariadb-server munge tini iproute2 procps openssl \
    libffi8 libsqlite3-0 libreadline8t64 </dev/null
apt-get clean
useradd --create-home --uid 2001 alice
useradd --create-home --uid 2002 bob
# It crashes on Python 3.13. Without it the blahp asks scontrol.
find /usr/libexec -name slurm_status.py -exec chmod -x {} +
INSIDE
