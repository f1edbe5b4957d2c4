---
# ansible-builder build --tag registry.example.com/gpufleet-ee:0.1.0
version: 3

images:
  base_image:
    name: almalinux:9

dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core>=2.16
  ansible_runner:
    package_pip: ansible-runner
  # Keep it equal to your project's copy, so that the image and the jobs have one version of the collection.
  galaxy: project/collections/requirements.yml
  python: ../../meta/requirements.txt
  system:
    - openssh-clients [platform:rpm]
    - sshpass [platform:rpm]

additional_build_steps:
  prepend_galaxy:
    - RUN $PKGMGR install -y git-core
  append_final:
    # It builds its parser on first use, which would otherwise take seconds of every sync.
    - RUN $PYCMD -c "import hcl2; hcl2.loads('')"
