"""NVIDIA GPU models, by the names that groups and Slurm's GRES types use."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    """What a generation of GPUs asks of the driver and of CUDA."""

    name: str
    flavors: tuple[str, ...]  # kernel module flavours that drive it, the preferred one first
    first_cuda: tuple[int, int]
    last_cuda_major: int | None = None
    last_branch: int | None = None


KEPLER = Architecture("Kepler", ("proprietary",), (5, 0), last_cuda_major=11, last_branch=470)
MAXWELL = Architecture("Maxwell", ("proprietary",), (6, 5), last_cuda_major=12, last_branch=580)
PASCAL = Architecture("Pascal", ("proprietary",), (8, 0), last_cuda_major=12, last_branch=580)
VOLTA = Architecture("Volta", ("proprietary",), (9, 0), last_cuda_major=12, last_branch=580)
TURING = Architecture("Turing", ("open", "proprietary"), (10, 0))
AMPERE = Architecture("Ampere", ("open", "proprietary"), (11, 1))
ADA = Architecture("Ada", ("open", "proprietary"), (11, 8))
HOPPER = Architecture("Hopper", ("open", "proprietary"), (11, 8))
GRACE_HOPPER = Architecture("Grace Hopper", ("open",), (12, 2))
BLACKWELL = Architecture("Blackwell", ("open",), (12, 8))


@dataclass(frozen=True)
class Model:
    name: str
    architecture: Architecture
    pci_ids: tuple[str, ...]
    first_driver: str = "0"  # the oldest driver that runs it


MODELS = {
    model.name: model
    for model in (
        Model("k80", KEPLER, ("102d",)),
        Model("m60", MAXWELL, ("13f2",)),
        Model("p4", PASCAL, ("1bb3",)),
        Model("p100", PASCAL, ("15f7", "15f8", "15f9")),
        Model("v100", VOLTA, ("1db1", "1db3", "1db4", "1db5", "1db6", "1db7", "1db8", "1df5", "1df6")),
        Model("t4", TURING, ("1eb8",)),
        Model("t4g", TURING, ("1eb4",)),
        Model("a10", AMPERE, ("2236",)),
        Model("a10g", AMPERE, ("2237",)),
        Model("a30", AMPERE, ("20b7",)),
        Model("a40", AMPERE, ("2235",)),
        Model("a100", AMPERE, ("20b0", "20b2", "20b3", "20b5", "20f1")),
        Model("l4", ADA, ("27b8",), "525"),
        Model("l40", ADA, ("26b5",), "525"),
        Model("l40s", ADA, ("26b9",), "535.104.05"),
        Model("h100", HOPPER, ("2321", "2330", "2331", "2339"), "535"),
        Model("h20", HOPPER, ("2329",), "535.161.07"),
        Model("h200", HOPPER, ("2335", "233b"), "550.90.07"),
        Model("gh200", GRACE_HOPPER, ("2342", "2348"), "535.129.03"),
        Model("b200", BLACKWELL, ("2901", "2909"), "570.133.20"),
        Model("gb200", BLACKWELL, ("2941",), "570.124.04"),
        Model("b300", BLACKWELL, ("3182",), "580.82.07"),
        Model("gb300", BLACKWELL, ("31c2", "31c3"), "580.82.07"),
        Model("rtxpro4500", BLACKWELL, ("2c31", "2c3a"), "580"),
        Model("rtxpro6000", BLACKWELL, ("2bb1", "2bb4", "2bb5"), "575.57.08"),
    )
}

# The NVSwitches of these are in the rack, and those of the others are managed through ConnectX ports.
MULTI_NODE_MODELS = ("gb200", "gb300")
MODELS_WITH_SWITCH_PORTS = ("b200", "b300")

_BY_PCI_ID = {pci_id: model for model in MODELS.values() for pci_id in model.pci_ids}

# Device ids rise with the generations, which places a card that the table lacks.
_FIRST_PCI_IDS = (
    ("2900", BLACKWELL),
    ("2680", ADA),
    ("2400", AMPERE),
    ("2300", HOPPER),
    ("2200", AMPERE),
    ("2180", TURING),
    ("2080", AMPERE),
    ("1e00", TURING),
    ("1d80", VOLTA),
    ("1b00", PASCAL),
    ("1340", MAXWELL),
)


def model_of(pci_id: str) -> Model | None:
    return _BY_PCI_ID.get(pci_id)


def architecture_of(pci_id: str) -> Architecture:
    model = model_of(pci_id)
    if model:
        return model.architecture
    return next((architecture for first, architecture in _FIRST_PCI_IDS if pci_id >= first), KEPLER)


def is_newer_than_catalog(pci_id: str) -> bool:
    return pci_id > max(_BY_PCI_ID)
