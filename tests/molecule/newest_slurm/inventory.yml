---
# Debian's testing suite has the newest Slurm.
all:
  children:
    slurm_controller:
      hosts:
        head: {ansible_host: 192.0.2.10, lab_image: forky}
    gpu:
      hosts:
        gpu0: {ansible_host: 192.0.2.20, lab_image: forky, lab_hardware: h100-guest}
    slurm_compute:
      children:
        gpu:
