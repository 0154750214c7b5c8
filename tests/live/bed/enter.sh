#!/bin/sh
# In new namespaces: lay a throw-away layer over the image, then become its pid 1 and run "$@".
set -eu
here=$(dirname "$0")
layers=$BED_STATE/layers
root=$layers/root

mkdir "$layers" "$BED_STATE/bed"
mount -t tmpfs -o mode=755 tmpfs "$layers"
mkdir "$layers/upper" "$layers/work" "$root"
mount -t overlay overlay -o "lowerdir=$BED_IMAGE,upperdir=$layers/upper,workdir=$layers/work" "$root"
mount -t proc proc "$root/proc"
mount --bind -o ro "$root/proc/sys" "$root/proc/sys"
mount -t sysfs -o ro sysfs "$root/sys"
mount -t devpts -o newinstance,ptmxmode=666 devpts "$root/dev/pts"
mount -t tmpfs tmpfs "$root/dev/shm"
mkdir "$root/bed"
mount --bind "$BED_STATE/bed" "$root/bed"

# Python or the checkout may live under /root. This is the bed's own /root, not the host's.
chmod 755 "$root/root"
printf '%s\n' "$BED_VISIBLE" | while IFS= read -r path; do
    mkdir -p "$root$(dirname "$path")"
    if [ -d "$path" ]; then mkdir -p "$root$path"; else touch "$root$path"; fi
    mount --bind "$path" "$root$path"
done
# A virtual environment may reach its Python through this link.
case $BED_PYTHON in /usr/bin/python3.*) ln -sf "$BED_PYTHON" "$root/usr/bin/python3" ;; esac

if [ -n "$BED_HTCONDOR" ]; then
    # Without their library, the packaged programs that are not replaced fail, and so cannot mix in.
    rm -r "$root"/usr/lib/libcondor_utils* "$root"/usr/lib/python3/dist-packages/htcondor2 \
        "$root"/usr/lib/python3/dist-packages/classad2
    cp -R "$BED_HTCONDOR"/. "$root/usr"
fi

cp "$here/slurm.conf" "$root/etc/slurm/"
exec chroot "$root" tini -- sh "$here/boot.sh" "$@"
