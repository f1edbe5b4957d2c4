---
all:
  vars:
    lab_image: debian12
    cuda_enabled: false
    rdma_enabled: true
    rdma_nccl: {NCCL_DEBUG: WARN}
    monitoring_enabled: true
    monitoring_prometheus_host: control
    shared_storage_mounts:
      - {path: /models, server: 192.0.2.70, export: /srv/models, options: [nconnect=8]}
  children:
    # The user's own control plane and Prometheus.
    watchers:
      hosts:
        control: {ansible_host: 192.0.2.70}
    gpu:
      children:
        kubernetes_node:
          hosts:
            gpu-0:
              ansible_host: 192.0.2.71
              lab_hardware: l4
              kubernetes_agent_ca_hash: "{{ lookup('ansible.builtin.file', lab_kubernetes ~ '/ca.hash') }}"
        model_server:
          hosts:
            serving:
              ansible_host: 192.0.2.72
              lab_hardware: l4
              model_server_model: lab/small
              model_server_cache_dir: /models/cache
              model_server_podman_options: [] # A node has no cgroup controller for the limit on processes.
