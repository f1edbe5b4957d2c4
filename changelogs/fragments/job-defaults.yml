minor_changes:
  - >-
    slurm - a job that names no CPUs or memory gets its GPUs' share of them, also in a partition of mixed nodes.
    Your own ``DefCpuPerGPU``, ``DefMemPer...`` and ``job_submit.lua`` win.
  - slurm - a batch job starts once its prolog has passed on all of its nodes, and goes back to the queue unheld if not.
  - slurm - a prolog or epilog is ended after 30 minutes.
  - slurm - with accounting, a QOS's ``Priority``, an account's ``Fairshare`` and a job's age order the queue.
bugfixes:
  - slurm - a node's own name resolves to the address that its peers use, not to 127.0.1.1.
  - slurm, cuda - ``srun nvcc`` works from a login node without CUDA.
  - slurm - a logout no longer deletes the shared memory of its user's jobs.
  - slurm - needrestart and unattended-upgrades leave alone the daemons that jobs need.
  - slurm - a process that takes minutes to free its GPUs no longer drains the node.
  - "slurm - ``Nodes: ALL`` in a partition leaves out login nodes."
  - slurm - a job without GPUs no longer gets a node's whole memory in a partition of ``slurm_partitions``, or beside ``DefMemPerGPU``.
  - slurm - the controller's MariaDB listens only on 127.0.0.1, also on EL.
