"""The last release, from Git's history."""

from pathlib import Path

from . import host

COMMIT = "896739e"


def unpack(folder: Path) -> Path:
    folder.mkdir()
    archive = folder.with_suffix(".tar")
    try:
        host.run("git", "archive", f"--output={archive}", COMMIT, cwd=host.REPOSITORY)
    except host.LabError as error:
        raise host.LabError(f"{error}In a shallow clone, run `git fetch --unshallow`.") from None
    host.run("tar", "--extract", f"--file={archive}", cwd=folder)
    return folder
