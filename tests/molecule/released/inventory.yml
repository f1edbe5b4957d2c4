---
# The machines. project.py writes the state that has them.
all:
  hosts:
    head: {ansible_host: 192.0.2.10}
    g0: {ansible_host: 192.0.2.20, lab_hardware: h100}
    g1: {ansible_host: 192.0.2.21, lab_hardware: h100}
