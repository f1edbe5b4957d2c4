---
name: Test

"on":
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # The lab needs root on Debian, and boots its nodes in namespaces and cgroups of their own.
    container:
      image: debian:12
      options: --privileged --init --cgroupns=host --volume /var/lib/gpufleet-lab
    steps:
      - name: Install what `make test` starts from
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends bzip2 ca-certificates curl git make python3-venv
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The scenario released builds a cluster with an earlier commit.
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: make test
        env:
          # The runner's user owns the checkout, and the tests ask Git for its files.
          GIT_CONFIG_COUNT: "1"
          GIT_CONFIG_KEY_0: safe.directory
          GIT_CONFIG_VALUE_0: "*"
