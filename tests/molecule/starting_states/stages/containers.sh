# Docker as it comes, which on cgroup v2 means the cgroup driver systemd.
mkdir -p /etc/docker
echo '{"bridge": "none", "iptables": false, "storage-driver": "vfs"}' >/etc/docker/daemon.json

# NVIDIA's hook mounts a GPU and swaps the cgroup's device filters for wider ones, and tells neither runc nor
# systemd. This one only takes the filters off.
program /usr/local/bin/nvidia-container-runtime-hook <<'END'
#!/usr/bin/python3
import ctypes, json, os, re, struct, subprocess, sys

BPF, DETACH, FD_BY_ID, QUERY, CGROUP_DEVICE = 321, 9, 13, 16, 6

def bpf(command, layout, *fields):
    attributes = ctypes.create_string_buffer(struct.pack(layout, *fields), 64)
    result = ctypes.CDLL(None, use_errno=True).syscall(BPF, command, attributes, 64)
    assert result >= 0, os.strerror(ctypes.get_errno())
    return result

state = json.load(sys.stdin)
pid = str(state["pid"])
target = json.load(open(state["bundle"] + "/config.json"))["root"]["path"] + "/dev/nvidia0"
mount = 'touch "$0" && mount --bind /dev/nvidia0 "$0"'
subprocess.run(["/usr/bin/nsenter", "-m", "-t", pid, "/bin/sh", "-c", mount, target], check=True)

group = os.open("/sys/fs/cgroup" + re.search(r"(?m)^0::(.*)", open(f"/proc/{pid}/cgroup").read())[1], os.O_RDONLY)
filters = (ctypes.c_uint32 * 8)()
bpf(QUERY, "IIIIQI", group, CGROUP_DEVICE, 0, 0, ctypes.addressof(filters), len(filters))
for each in filter(None, filters):
    bpf(DETACH, "III", group, bpf(FD_BY_ID, "I", each), CGROUP_DEVICE)
END

apt-get update
apt-get install -y --no-install-recommends docker.io busybox-static
systemctl start docker
tar -C / -c bin/busybox | docker import - busybox
