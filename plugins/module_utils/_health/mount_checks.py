"""What the state of a shared mount means for a node."""

from __future__ import annotations

from .findings import Action, Finding, finding
from .judging import Result, could_not_run
from .observation import Observation

# A reboot cures none of these if the server is at fault, and all nodes would ask for one.
_FAULTS: dict[str, tuple[str, Action]] = {
    "missing": ("is not mounted", "converge"),
    "broken": ("gives an error", "investigate"),
    "silent": ("does not answer", "investigate"),
}


def mounts(seen: Observation) -> Result:
    if seen.mounts is None:
        return [could_not_run("mounts", "the list of mounts gave no answer")]
    findings: list[Finding] = []
    for path, (word, cause) in seen.mounts.items():
        if word in _FAULTS:
            text, action = _FAULTS[word]
            message = f"{path} {text}" + (f": {cause}" if cause else "")
            findings.append(finding("mounts", "critical", message, action, subject=f"{word}:{path}"))
    if unknown := [cause for word, cause in seen.mounts.values() if word == "unknown"]:
        findings.append(could_not_run("mounts", unknown[0]))
    return findings if seen.mounts else None
