---
all:
  vars: {lab_hardware: l4}
  hosts:
    vendor: {ansible_host: 192.0.2.10}
    runfile: {ansible_host: 192.0.2.11}
    mixed: {ansible_host: 192.0.2.12, lab_image: ubuntu2404}
    booting: {ansible_host: 192.0.2.13}
    old_python: {ansible_host: 192.0.2.14, lab_hardware: cpu}
    no_headers: {ansible_host: 192.0.2.15}
    bad_build: {ansible_host: 192.0.2.16, lab_hardware: h100}
    secure_boot: {ansible_host: 192.0.2.17, lab_hardware: h100}
    full_disk: {ansible_host: 192.0.2.18}
    hung: {ansible_host: 192.0.2.19}
    no_gpu: {ansible_host: 192.0.2.20, lab_hardware: cpu, fleet_gpu_count: 8}
    docker: {ansible_host: 192.0.2.23}
    killed: {ansible_host: 192.0.2.21, lab_hardware: h100}
    killed_dpkg: {ansible_host: 192.0.2.22}
