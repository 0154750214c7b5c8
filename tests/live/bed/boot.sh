#!/bin/sh
# Inside the bed: bring up the network and Slurm, then run "$@" in the checkout.
set -eu
hostname bed
echo '127.0.0.1 bed localhost' >/etc/hosts
sed -i 's/^hosts:.*/hosts: files/' /etc/nsswitch.conf
ip link set lo up
# With 127.0.0.1 as the only address, Slurm can resolve no name.
ip address add 127.0.0.2/8 dev lo

mknod /dev/fakegpu0 c 1 3
mknod /dev/fakegpu1 c 1 5
echo 'NodeName=bed Name=gpu File=/dev/fakegpu[0-1]' >/etc/slurm/gres.conf
echo 'CgroupPlugin=disabled' >/etc/slurm/cgroup.conf
install -d -o munge /run/munge
install -d -o slurm /bed/slurm
setpriv --reuid munge --regid munge --clear-groups munged </dev/null
slurmctld
slurmd
tries=0
until [ "$(sinfo --noheader --partition cpu --format %t 2>/dev/null)" = idle ]; do
    tries=$((tries + 1))
    [ "$tries" -lt 600 ] || { tail /bed/slurm/*.log >&2; echo "Slurm did not start" >&2; exit 1; }
    sleep 0.2
done

cd "$BED_CHECKOUT"
exec "$@"
