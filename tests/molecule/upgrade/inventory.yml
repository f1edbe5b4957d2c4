---
slurm_controller:
  hosts:
    head: {ansible_host: 192.0.2.10}
slurm_login:
  hosts:
    login: {ansible_host: 192.0.2.11}
gpu:
  vars: {lab_hardware: h100, cuda_nccl: true}
  hosts:
    g0: {ansible_host: 192.0.2.20}
    g1: {ansible_host: 192.0.2.21}
    g2: {ansible_host: 192.0.2.22}
slurm_compute:
  children:
    gpu:
fleet_offline:
