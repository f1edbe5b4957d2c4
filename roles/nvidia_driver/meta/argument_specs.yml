---
argument_specs:
  main:
    short_description: Install and pin the compute-only NVIDIA driver
    description:
      - Installs the driver in the flavour that the GPUs on the PCI bus need, turns nouveau off and keeps
        the persistence daemon running. A node without a GPU is left alone.
      - It adopts a driver that is there, changes a version only when asked to, and reboots only a node that
        needs it and has no work.
    options:
      nvidia_driver_enabled:
        description: Whether the role does anything.
        type: bool
        default: true
      nvidia_driver_branch:
        description:
          - The branch, such as V(595).
          - Unset, it is the cluster's, else the first long-term branch that the GPU and the repository allow, 580 or 620.
        type: int
      nvidia_driver_version:
        description:
          - The exact release, such as V(580.95.05).
          - Unset, it is the installed one, else the cluster's, else the newest of the branch.
        type: str
      nvidia_driver_flavor:
        description:
          - The kernel modules, V(open) or V(proprietary).
          - Unset, they are the open ones from branch 560 on, where the GPU allows.
        type: str
      nvidia_driver_source:
        description: Whose packages to install, V(nvidia) or V(distribution). Unset, they are NVIDIA's.
        type: str
      nvidia_driver_replace:
        description:
          - Whether to replace an installed driver that differs from the variables above or from the lock file,
            that came from a runfile, or that mixes two sources. The node must be drained and empty.
        type: bool
        default: false
      nvidia_driver_module_options:
        description:
          - Options of the module C(nvidia) by name, such as C(NVreg_EnableGpuFirmware).
          - A change needs a reboot.
        type: dict
        default: {}
      nvidia_driver_power_limit:
        description: Each GPU's power limit in watts, set again at every boot.
        type: raw
      nvidia_driver_mig:
        description:
          - A list of MIG profiles for every GPU, or a mapping from a GPU's index to such a list.
          - An empty list turns MIG off. Unset, MIG is left alone.
        type: raw
      nvidia_driver_reboot:
        description: Whether the role may reboot. If not, it warns that a reboot is pending.
        type: bool
        default: true
      nvidia_driver_repository:
        description: A mirror of NVIDIA's repository. The other NVIDIA roles use it too.
        type: dict
        default: {}
        options:
          url:
            description: The folder that holds C(debian12/x86_64/) and its like.
            type: str
          key_url:
            description: The ASCII-armoured signing key, for a mirror that signs with its own.
            type: str
          key_fingerprint:
            description: That key's fingerprint. Unset, only NVIDIA's signature is accepted.
            type: str
          proxy:
            description: An HTTP proxy for this repository alone.
            type: str
