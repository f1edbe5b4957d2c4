---
argument_specs:
  main:
    short_description: Export a node's metrics to Prometheus
    description:
      - Installs the node exporter, and where the bus shows a GPU, DCGM for its driver and DCGM's exporter.
      - Writes targets, rules and a dashboard for a Prometheus and a Grafana that you run.
    options:
      monitoring_enabled:
        description: Whether the role does anything. The playbook C(site) runs it only where this is set.
        type: bool
        default: true
      monitoring_address:
        description:
          - The IP address on which the exporters listen. Set it in the inventory, from which the targets come.
          - Unset, it is C(fleet_private_ip), else the address that Ansible connects to if that is private.
        type: str
      monitoring_dcgm_version:
        description: Such as V(4.6.0). Unset, a node keeps the DCGM 4 that it has, and a new one gets 4.7.1.
        type: str
      monitoring_exporter_version:
        description: Of DCGM's exporter, such as V(4.8.3). Unset, it is the one that goes with the node's DCGM.
        type: str
      monitoring_replace:
        description: Whether an installed DCGM or exporter may be replaced. The node must be drained and empty.
        type: bool
        default: false
      monitoring_node_exporter:
        description: Set it to V(false) where you run a node exporter yourself. Port 9100 stays among the targets.
        type: bool
        default: true
      monitoring_prometheus_host:
        description: The host that gets the targets, the rules and the dashboard, or V(localhost). Unset, none does.
        type: str
      monitoring_prometheus_dir:
        description: The folder for them on that host.
        type: str
        default: /etc/prometheus/gpufleet
      monitoring_groups:
        description: The groups whose hosts are targets. Those that are also in C(gpu) have one for DCGM.
        type: list
        elements: str
        default: [gpu, slurm_controller, slurm_compute, slurm_login, kubernetes_node]
      monitoring_prune:
        description:
          - Whether the targets of hosts that the inventory no longer has are removed.
          - Unset, they are, except in a job of AWX, which may be a slice.
        type: bool
