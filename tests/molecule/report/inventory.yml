---
# The lab's machines. The tests write a state that declares them.
all:
  vars:
    lab_image: debian13 # Debian 12's Slurm records no utilisation.
  hosts:
    head: {ansible_host: 192.0.2.10}
    g0: {ansible_host: 192.0.2.20, lab_hardware: l4}
    g1: {ansible_host: 192.0.2.21, lab_hardware: l4}
    split: {ansible_host: 192.0.2.22, lab_hardware: h100}
    solo-head: {ansible_host: 192.0.2.30, lab_hardware: l4, cluster: solo}
