"""The daemon of a node's NVLink fabric: fabric manager or IMEX."""
