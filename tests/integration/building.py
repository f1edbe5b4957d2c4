"""Builds the collection in each form that users get it in."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
COLLECTION = "ansible_collections/gpufleet/cluster"
# Git ignores these, but ansible-galaxy does not read .gitignore. A state can hold secrets.
LOCAL_FILES = (
    ".venv/pyvenv.cfg",
    "examples/aws/.terraform/terraform.tfstate",
    "examples/aws/.terraform.lock.hcl",
    "examples/aws/terraform.tfstate",
    "examples/aws/terraform.tfstate.backup",
    "examples/aws/terraform.tfstate.d/staging/terraform.tfstate",
    "examples/aws/terraform.tfvars",
)


def run(*command, cwd, **environment):
    """Run with none of the caller's Ansible, pip or Git settings, nor the collections in their home."""
    isolated = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "HOME": str(cwd),
        "LC_ALL": "C.UTF-8",
    }
    result = subprocess.run(
        command, cwd=cwd, env=isolated | environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def commit_work_tree(copy):
    """The work tree as it would be committed now, with the ignored files of a checkout in use."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=REPOSITORY, text=True).split("\0")[:-1]:
        if os.path.lexists(REPOSITORY / name):  # A deleted file is listed until its deletion is staged.
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, copy / name, follow_symlinks=False)
    for name in LOCAL_FILES:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).touch()
    run("git", "init", cwd=copy)
    run("git", "add", "--all", cwd=copy)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-m", "-", cwd=copy)
    return copy


def git_url(repository):
    return f"git+{repository.as_uri()}"


def build_wheel(project, scratch, *options):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", scratch, *options, project, cwd=scratch)
    [wheel] = scratch.glob("*.whl")
    return wheel


def build_tarball(project, scratch):
    run("ansible-galaxy", "collection", "build", project, cwd=scratch)
    [tarball] = scratch.glob("*.tar.gz")
    return tarball


def loaded_from(verbose_output):
    """Return where Ansible says, at -vvvv, that it found the collection."""
    return {
        Path(path) for path in re.findall(r"Loading collection gpufleet\.cluster from (.+)", verbose_output)
    }
