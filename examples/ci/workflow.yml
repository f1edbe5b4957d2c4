---
name: Converge the cluster
"on": workflow_dispatch
concurrency: cluster

env:
  COLLECTION: gpufleet-cluster[aws] @ git+https://git.example.com/platform/gpufleet.git

jobs:
  # May read the state, and reaches no node.
  inventory:
    runs-on: ubuntu-24.04
    permissions: {contents: read, id-token: write}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: {python-version: "3.12"}
      - run: pip install "$COLLECTION"
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: arn:aws:iam::123456789012:role/read-state
          aws-region: us-east-1
      - run: python static_inventory.py inventory/fleet.yml inventory/static.yml
      - uses: actions/upload-artifact@v4
        with: {name: inventory, path: inventory/static.yml, retention-days: 1}

  # Reaches the nodes with the runner's SSH key, and cannot read the state.
  site:
    needs: inventory
    runs-on: self-hosted
    permissions: {contents: read}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: {python-version: "3.12"}
      - run: pip install "$COLLECTION"
      - uses: actions/download-artifact@v5
        with: {name: inventory, path: inventory}
      - run: ansible-playbook -i inventory/static.yml gpufleet.cluster.site
