#!/bin/sh
set -eu
K=/srv/shared/kubernetes

if [ "$1" = control ]; then
    unit() { name=$1; shift; systemd-run -q -p Restart=always -p RestartSec=2 --unit="$name" "$K/$name" "$@"; }
    unit etcd --data-dir=/var/lib/etcd --unsafe-no-fsync \
        --listen-client-urls=http://127.0.0.1:2379 --advertise-client-urls=http://127.0.0.1:2379 \
        --listen-peer-urls=http://127.0.0.1:2380
    unit kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address=192.0.2.70 \
        --tls-cert-file=$K/server.pem --tls-private-key-file=$K/server.pem --client-ca-file=$K/ca.pem \
        --token-auth-file=$K/tokens --enable-bootstrap-token-auth --authorization-mode=Node,RBAC \
        --enable-admission-plugins=NodeRestriction --disable-admission-plugins=ServiceAccount \
        --service-account-issuer=https://192.0.2.70:6443 --service-account-key-file=$K/server.key \
        --service-account-signing-key-file=$K/server.key --service-cluster-ip-range=198.51.100.0/24
    common="--kubeconfig=$K/admin.conf --leader-elect=false --secure-port=0"
    unit kube-controller-manager $common --cluster-signing-cert-file=$K/ca.pem --cluster-signing-key-file=$K/ca.key \
        --controllers=csrapproving,csrsigning,daemonset,disruption,job,nodelifecycle,replicaset
    unit kube-scheduler $common
    exit
fi

# The kernel's log and these three settings are the host's, so the kubelet is given files in their place.
mkdir -p /etc/systemd/system/kubelet.service.d /etc/cni/net.d
cat > /usr/local/sbin/lab-kubelet <<'END'
#!/bin/sh
[ -e /dev/kmsg ] || ln -s /dev/console /dev/kmsg
for each in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1; do
    name=${each%=*}
    echo "${each#*=}" > "/run/lab-${name#*/}"
    mountpoint -q "/proc/sys/$name" || mount --bind "/run/lab-${name#*/}" "/proc/sys/$name"
done
END
chmod +x /usr/local/sbin/lab-kubelet
printf '[Service]\nExecStartPre=/usr/local/sbin/lab-kubelet\n' > /etc/systemd/system/kubelet.service.d/lab.conf
# In place of the cluster's network plugin. The pods use the node's network.
echo '{"cniVersion": "0.4.0", "name": "lab", "plugins": [{"type": "loopback"}]}' > /etc/cni/net.d/lab.conflist

case $1 in
gpu-0)
    mkdir -p /etc/containerd /etc/systemd/system/containerd.service.d
    cat > /etc/containerd/config.toml <<'END'
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/busybox:1"
disable_cgroup = true
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
[plugins."io.containerd.grpc.v1.cri".containerd]
snapshotter = "native"
[plugins."io.containerd.grpc.v1.cri".registry.configs."registry.invalid".auth]
password = "secret-of-the-registry"
END
    # Else a reboot waits 90 seconds for the pods' shims.
    printf '[Service]\nKillMode=mixed\n' > /etc/systemd/system/containerd.service.d/lab.conf
    # For the container with which upgrade tries the node.
    install $K/nvidia-container-runtime /usr/local/bin/
    ;;
cpu-0)
    cp $K/unpacked/usr/bin/containerd /usr/bin/
    cp $K/unpacked/lib/systemd/system/containerd.service /etc/systemd/system/
    ;;
esac
