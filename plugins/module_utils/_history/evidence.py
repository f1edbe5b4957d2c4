"""What a provider asks to see of a sick node, without secrets and without anything of its jobs."""

from __future__ import annotations

import gzip
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from .._acceptance import dcgm, programs
from .._node.commands import NodeError, find, run
from .._node.files import read

_BUG_REPORT = "nvidia-bug-report.sh"
_BUG_REPORT_SECONDS = 600
_MOST_LINES = 5000
# The kernel tells of a process that crashed as NAME[PID].
_OF_HARDWARE = (
    r"^(?!.{1,15}\[\d+\]:)(NVRM|nvidia|pcieport|mce: |EDAC|mlx5_core|efa )|^(\{\d+\})?\[Hardware Error\]"
)
_RULE = "_" * 44
# The others have logs, process lists, the kernel's command line and files from people's homes.
_PLAIN_SECTIONS = re.compile(
    r"Start of NVIDIA bug report"
    r"|\*\*\* /+(proc/driver/nvidia/[\w./:]*(version|information|params|power)|proc/(cpuinfo|version|modules)"
    r"|sys/bus/pci/devices/|etc/os-release)"
    r"|\S*/(lspci|dmidecode)\b"
    r"|\S*/nvidia-smi (--query|-q|nvlink|topo)\b"
)
_OEM_STRINGS = re.compile(r"(?m)^OEM Strings\n(?:\t.*\n)*")  # A hypervisor can pass credentials there.


def gather() -> dict[str, str]:
    """By file name."""
    parts: dict[str, Callable[[], str]] = {
        "kernel.log": _kernel_lines,
        "nvidia-bug-report.log": _bug_report,
        "dcgm-diagnostic.txt": _last_diagnostic,
    }
    found = {"missing.txt": ""}
    for name, part in parts.items():
        try:
            found[name] = part()
        except NodeError as error:
            found["missing.txt"] += f"{name}, since {error}.\n"
    return found


def without_processes(text: str) -> str:
    """A name has at most 15 characters, and may hold a comma."""
    text = re.sub(r"(?m)\bname=(?:[^\n]{0,15}(?=, |$)|[^\n,]*)", "name=(withheld)", text)
    text = re.sub(r"client '.{0,15}'", "client (withheld)", text)
    return re.sub(r"(?m)^( +)((?:Accounted )?Processes)\b.*(?:\n\1 .*)*", r"\1\2 : (withheld)", text)


def _kernel_lines() -> str:
    """Of earlier boots too, since a repair often reboots."""
    form = ("--quiet", "--no-pager", "--utc", "--output=short-iso", f"--lines={_MOST_LINES}")
    logged = run("journalctl", "_TRANSPORT=kernel", *form, f"--grep={_OF_HARDWARE}", timeout=120).stdout
    buffer = run("dmesg")
    if not (buffer.ok or logged):
        raise NodeError(f"the kernel's log cannot be read ({buffer.complaint})")
    messages = (re.fullmatch(r"(?:\[ *[\d.]+\] )?(.*)", line) for line in buffer.stdout.splitlines())
    recent = [each[0] for each in messages if each and re.search(_OF_HARDWARE, each[1])][-_MOST_LINES:]
    lines = [
        "# From the journal",
        *sorted(logged.splitlines()),
        "# From dmesg, in seconds since the boot",
        *recent,
    ]
    return without_processes("\n".join(lines)) + "\n"


def _bug_report() -> str:
    if not (program := find(_BUG_REPORT)):
        raise NodeError(f"{_BUG_REPORT} is not installed")
    with TemporaryDirectory() as folder:
        outcome = programs.launch([program, "--output-file", f"{folder}/report.log"], _BUG_REPORT_SECONDS)
        try:
            content = gzip.decompress(Path(folder, "report.log.gz").read_bytes())
        except (OSError, EOFError, zlib.error):
            raise NodeError(f"{_BUG_REPORT} wrote no whole report: {programs.complaint(outcome)}") from None
    return plain_sections(content.decode(errors="replace"))


def plain_sections(report: str) -> str:
    sections = re.split(rf"(?m)^{_RULE}\n", _OEM_STRINGS.sub("", report))
    kept = [without_processes(each) for each in sections if _PLAIN_SECTIONS.match(each.lstrip())]
    note = f"{len(kept)} of {len(sections) - 1} sections. The others could hold secrets, or traces of jobs.\n"
    return f"{_RULE}\n".join([note, *kept])


def _last_diagnostic() -> str:
    if (text := read(dcgm.LAST)) is None:
        raise NodeError("verify and reconcile have run no diagnostic on it")
    return text
