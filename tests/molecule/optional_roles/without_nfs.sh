#!/bin/sh
# A lab node has neither NFS nor autofs. tests/slow/test_real_storage.py has both.
set -eu

dpkg-divert --quiet --local --no-rename /sbin/mount.nfs
cat > /sbin/mount.nfs <<'END'
#!/bin/sh
[ "$1" = 192.0.2.70:/srv/models ] || { echo "mount.nfs: access denied by server while mounting $1" >&2; exit 32; }
echo "$@" > /run/lab-mounted
exec mount --no-canonicalize -t tmpfs "$1" "$2"
END
chmod +x /sbin/mount.nfs

mkdir /etc/systemd/system/automount.d
printf '[Unit]\nConditionPathExists=/dev/autofs\n' > /etc/systemd/system/automount.d/lab.conf
