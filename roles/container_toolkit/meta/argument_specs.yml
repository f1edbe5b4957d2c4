---
argument_specs:
  main:
    short_description: Give containers the GPUs
    description:
      - Installs and pins the NVIDIA Container Toolkit, keeps a CDI specification, and adds the C(nvidia)
        runtime to Docker and containerd beside their existing settings. A node without a GPU is left alone.
      - It installs no container runtime, and restarts one only on a node that has no work.
      - Packages come from NVIDIA, or from the mirror in C(nvidia_driver_repository).
    options:
      container_toolkit_enabled:
        description: Whether the role does anything.
        type: bool
        default: true
      container_toolkit_version:
        description: The release, such as V(1.20.2). Unset, it is the installed one, else the cluster's, else the newest.
        type: str
      container_toolkit_runtimes:
        description: Which of V(containerd), V(docker) and V(podman) to configure. Unset, those that are installed.
        type: list
        elements: str
