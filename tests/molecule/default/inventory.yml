---
all:
  hosts:
    h100: {ansible_host: 192.0.2.10, lab_hardware: h100}
    l4: {ansible_host: 192.0.2.11, lab_hardware: l4}
    v100: {ansible_host: 192.0.2.12, lab_hardware: v100}
    newer: {ansible_host: 192.0.2.13, lab_hardware: gb200, lab_image: debian13}
