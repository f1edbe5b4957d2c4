---
major_changes:
  - node_health - a check runs before and after every job. A broken node drains and starts no job, and a batch job that
    fails because its node broke is requeued, at most ``node_health_max_requeues`` times.
minor_changes:
  - node_health - a fatal Xid drains its node at once, and so does an ``nvidia-smi`` that gives no answer twice in a row.
  - node_health - ``node_health_max_drained`` holds back only the drains for findings that may be a false alarm, and
    ``audit`` reports a node that it keeps in service as ``drain_cap``. With 0 the check still only reports.
  - node_health - compute nodes without GPUs get the check too, for their shared mounts.
  - A two-node ``torchrun`` job that resumes from its checkpoint is in ``examples/training``.
