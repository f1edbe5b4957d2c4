minor_changes:
  - gpu_health, audit - the check ``mounts`` finds a mount of ``shared_storage`` that is missing, stale or silent, on any node.
