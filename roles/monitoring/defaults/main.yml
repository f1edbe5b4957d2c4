---
monitoring_enabled: true
monitoring_address: null
monitoring_dcgm_version: null
monitoring_exporter_version: null
monitoring_replace: false
monitoring_node_exporter: true
monitoring_prometheus_host: null
monitoring_prometheus_dir: /etc/prometheus/gpufleet
monitoring_groups: [gpu, slurm_controller, slurm_compute, slurm_login, kubernetes_node]
monitoring_prune: null
