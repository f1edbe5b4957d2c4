"""The machines that a node can pretend to be."""

from pathlib import Path
from typing import NamedTuple

PROFILE_FILE = Path("/etc/lab-hardware")
NVSWITCH_ID = "22a3"
CONNECTX_7_ID = "1021"

# By device id: NVML's number for the architecture, and the range of the power limit in watts.
_CHIPS = {
    "1db1": (5, 150, 300),
    "20b2": (7, 100, 400),
    "27b8": (8, 40, 72),
    "2330": (9, 200, 700),
    "2901": (10, 200, 1000),
    "2941": (10, 200, 1200),
}


class Profile(NamedTuple):
    gpus: int = 0
    name: str = ""
    device_id: str = ""
    memory_mib: int = 0
    nvswitches: int = 0
    nvswitch_id: str = NVSWITCH_ID
    switch_ports: int = 0  # ConnectX functions that lead to switches which are not on the bus
    fabric_run_by: str = ""  # "node", or "others": a guest's host, or the switches of a rack
    reports_fabric: bool = True  # GPUs register with the fabric from Hopper on.
    has_gsp: bool = True  # The open kernel modules need this processor, which came with Turing.
    last_branch: int = 999
    loads_nouveau: bool = False  # Cloud kernels often lack it.
    nvlinks: int = 0  # that are up on each GPU
    loose_nvlinks: int = 0  # that lead nowhere, as in a guest with one GPU of a board
    nvlink_speed: float = 26.562
    pcie_lanes: int = 16
    rdma: str = "connectx"  # its adapter for the cluster's network: that, "efa" or none

    @property
    def has_mig(self) -> bool:
        return self.device_id in ("20b2", "2330")

    @property
    def gpu_addresses(self) -> list[str]:
        return [f"0000:{0x53 + 0x11 * index:02x}:00.0" for index in range(self.gpus)]

    @property
    def switch_addresses(self) -> list[str]:
        return [f"0000:{0xCB + index:02x}:00.0" for index in range(self.nvswitches)]

    @property
    def switch_port_addresses(self) -> list[str]:
        return [f"0000:05:00.{index}" for index in range(self.switch_ports)]

    def publish(self, folder: Path) -> None:
        """A file for each field, which the fake NVML reads."""
        chip = _CHIPS.get(self.device_id, (0, 0, 0))
        fields = {
            **self._asdict(),
            **dict(zip(("architecture", "least_watts", "most_watts"), chip, strict=True)),
            **{f"address.{minor}": address for minor, address in enumerate(self.gpu_addresses)},
            "has_mig": self.has_mig,
            "nvlink_mbps": round(self.nvlink_speed * 1000),
        }
        folder.mkdir(parents=True, exist_ok=True)
        for name, value in fields.items():
            (folder / name).write_text(f"{int(value) if isinstance(value, bool) else value}\n")


PROFILES = {
    "h100": Profile(
        8,
        "NVIDIA H100 80GB HBM3",
        "2330",
        81559,
        nvswitches=4,
        fabric_run_by="node",
        loads_nouveau=True,
        nvlinks=18,
    ),
    "h100-guest": Profile(8, "NVIDIA H100 80GB HBM3", "2330", 81559, fabric_run_by="others", nvlinks=18),
    "a100": Profile(
        8,
        "NVIDIA A100-SXM4-80GB",
        "20b2",
        81920,
        nvswitches=6,
        nvswitch_id="1af1",
        fabric_run_by="node",
        reports_fabric=False,
        nvlinks=12,
        nvlink_speed=25,
    ),
    "b200": Profile(
        8,
        "NVIDIA B200",
        "2901",
        183359,
        switch_ports=4,
        fabric_run_by="node",
        nvlinks=18,
        nvlink_speed=53.125,
    ),
    "gb200": Profile(
        4,
        "NVIDIA GB200",
        "2941",
        189471,
        fabric_run_by="others",
        nvlinks=18,
        nvlink_speed=53.125,
        pcie_lanes=1,
    ),
    "l4": Profile(1, "NVIDIA L4", "27b8", 23034, pcie_lanes=8),
    "l4-efa": Profile(1, "NVIDIA L4", "27b8", 23034, pcie_lanes=8, rdma="efa"),
    "l4-no-rdma": Profile(1, "NVIDIA L4", "27b8", 23034, pcie_lanes=8, rdma=""),
    "v100": Profile(
        1, "Tesla V100-SXM2-16GB", "1db1", 16384, has_gsp=False, last_branch=580, loose_nvlinks=6
    ),
    "cpu": Profile(),
}


def this_machine() -> Profile:
    return PROFILES[PROFILE_FILE.read_text().strip()]
