---
# The sync copies these into AWX, where all who may read the inventory see them. Secrets go in credentials.
nvidia_driver_reboot: true
