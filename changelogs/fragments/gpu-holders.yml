bugfixes:
  - A ``slurmd`` that has loaded NVML, or a running ``nvidia-smi``, no longer counts as a user's process that holds back a reboot or a change of MIG.
