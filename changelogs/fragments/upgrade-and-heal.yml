---
breaking_changes:
  - upgrade - the run fails if a node was put off or passed over, except under ``--check``. Leave nodes that are known
    to be broken out with ``--limit``. In the example's AWX workflow, the audit then does not follow.
  - "upgrade - a node with ``nvidia_driver_reboot: false`` is passed over if its upgrade needs a reboot. To upgrade it,
    add ``-e nvidia_driver_reboot=true``."
  - upgrade - ``upgrade_os_packages`` also patches login nodes and controllers, and reboots them once no job needs them.
    To leave them out, add ``--limit '!slurm_controller:!slurm_login'``.
minor_changes:
  - heal - a node that is known to fail jobs is drained at once, whatever ``heal_budget`` is. The budget limits resets
    and reboots, and a warning names the nodes that wait for a later run.
bugfixes:
  - container_toolkit - a reload of systemd no longer takes the GPUs from containers of ``docker run --gpus``. Docker
    gets the cgroup driver ``cgroupfs`` unless one was chosen. Drain a node and run ``site`` to have Docker restarted.
  - heal, fabric_manager - the GPUs and switches are reset before a stopped fabric manager is started, and ``heal`` no
    longer starts it on a node without switches.
  - upgrade - a new kernel gets ``shared_storage_lustre_packages``, and no node is rebooted into one that lacks its
    Lustre client.
  - nvidia_driver - a runfile's driver is removed only once the packages have been downloaded.
  - nvidia_driver, fabric_manager, rdma - ``modprobe``, DKMS and the units that load modules have time limits.
