"""What AWX 24.6 does around Ansible for a sync and a job, less the container and the database."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

REPOSITORY = Path(__file__).parents[2]
EXAMPLE = REPOSITORY / "examples/awx"
COLLECTION = "ansible_collections/gpufleet/cluster"


class _Loader(yaml.SafeLoader):
    pass


_Loader.add_constructor("!unsafe", _Loader.construct_scalar)


def example(name):
    """The one variable in a file of the example."""
    (value,) = yaml.load((EXAMPLE / f"vars/{name}.yml").read_text(), _Loader).values()
    return value


def project_in(folder, **options):
    """The example's project, with options in place of those of its inventory file."""
    project = shutil.copytree(EXAMPLE / "project", folder / "project")
    if options:
        inventory = {"plugin": "gpufleet.cluster.terraform_state", **options}
        (project / "inventory/fleet.yml").write_text(yaml.safe_dump(inventory))
    return project


class Run:
    """The private folder of one sync or job. Nothing in it, the home included, is there for the next."""

    def __init__(self, project, programs=Path(sys.executable).parent):
        self._scratch = TemporaryDirectory()  # a short path, for SSH's sockets
        self.folder, self.programs = Path(self._scratch.name), programs
        shutil.copytree(project, self.folder / "project")
        for name in ("artifacts/1", "cp", "env", "home/.ansible", "inventory"):
            (self.folder / name).mkdir(parents=True)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
        inherited.pop("PYTHONPATH", None)
        self.environment = inherited | {
            "HOME": str(self.folder / "home"),
            "PATH": f"{programs}:/usr/bin:/bin",
            "LC_ALL": "C.UTF-8",
        }
        self.arguments = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._scratch.cleanup()


class Sync(Run):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        required = self.folder / "requirements_collections"
        required.symlink_to(REPOSITORY / "collections")
        self.in_the_image = self.folder / "home/.ansible/collections"
        self.in_the_image.symlink_to(REPOSITORY / "collections")
        self.environment |= {
            "INVENTORY_SOURCE_ID": "1",
            "INVENTORY_UPDATE_ID": "1",
            "ANSIBLE_INVENTORY_UNPARSED_FAILED": "True",
            "ANSIBLE_INVENTORY_EXPORT": "True",
            "ANSIBLE_VERBOSE_TO_STDERR": "True",
            "ANSIBLE_HOST_PATTERN_MISMATCH": "error",
            "ANSIBLE_COLLECTIONS_PATHS": f"{required}:~/.ansible/collections",
        }
        self.output = self.folder / "artifacts/1/output.json"

    def run(self):
        """At AWX's highest verbosity."""
        source = self.folder / "project/inventory/fleet.yml"
        command = ["ansible-inventory", "--list", "--export", "-i", source, "--output", self.output]
        result = subprocess.run(
            [*command, "--playbook-dir", source.parent, "-vvvvv"],
            cwd=self.folder / "project",
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert "SECRET" not in result.stdout
        return result

    def exported(self):
        result = self.run()
        assert result.returncode == 0, result.stdout
        assert "SECRET" not in self.output.read_text()
        return json.loads(self.output.read_text())

    def hosts(self):
        return sorted(self.exported()["_meta"]["hostvars"])

    def error(self):
        result = self.run()
        assert result.returncode != 0
        assert not self.output.exists()
        return " ".join(result.stdout.split())


def for_a_job(exported, number=1, slices=1):
    """The inventory as AWX imports it and writes it for a job. A slice has every n-th host by name."""
    groups = {name: group for name, group in exported.items() if name not in ("_meta", "all", "ungrouped")}
    known = {host for name, group in exported.items() if name != "_meta" for host in group.get("hosts", [])}
    hosts = sorted(known)[number - 1 :: slices]
    inventory = {}
    for name, group in groups.items():
        cut = group | {"hosts": [host for host in group.get("hosts", []) if host in hosts]}
        if kept := {key: value for key, value in cut.items() if value}:
            inventory[name] = kept
    grouped = {host for group in inventory.values() for host in group.get("hosts", [])}
    inventory["all"] = {
        "vars": exported["all"].get("vars", {}),
        "hosts": [host for host in hosts if host not in grouped],
        "children": sorted({*groups, *exported["all"]["children"]} - {"ungrouped"}),
    }
    variables = exported["_meta"]["hostvars"]
    added = {"remote_host_enabled": "true", "remote_tower_enabled": "true"}
    return inventory | {"_meta": {"hostvars": {host: variables.get(host, {}) | added for host in hosts}}}


@dataclass(frozen=True)
class Outcome:
    status: int
    output: str
    events: list

    @property
    def totals(self):
        (last,) = (each["event_data"] for each in self.events if each["event"] == "playbook_on_stats")
        return last

    @property
    def artifacts(self):
        return self.totals["artifact_data"]


class Job(Run):
    """It has the collection without its inventory plugin, and the project without its inventory."""

    def __init__(self, project, inventory, *arguments):
        super().__init__(project, *arguments)
        shutil.rmtree(self.folder / "project/inventory")
        required = self.folder / "requirements_collections"
        unwanted = shutil.ignore_patterns("inventory", "__pycache__")
        shutil.copytree(REPOSITORY / "collections" / COLLECTION, required / COLLECTION, ignore=unwanted)
        script = self.folder / "inventory/hosts"
        script.write_text(f"#! /usr/bin/env python3\nprint({json.dumps(inventory)!r})\n")
        script.chmod(0o700)
        self.environment |= {
            "JOB_ID": "1",
            "ANSIBLE_COLLECTIONS_PATH": str(required),
            "ANSIBLE_SSH_CONTROL_PATH_DIR": str(self.folder / "cp"),
        }

    def run(self, playbook, *options, **answers):
        """AWX marks each text in a survey's answers as unsafe."""
        lines = (
            f"{name}: {'!unsafe ' * isinstance(value, str)}{json.dumps(value)}\n"
            for name, value in (answers | {"awx_job_id": 1, "tower_job_id": 1}).items()
        )
        (self.folder / "env/extravars").write_text("".join(lines))
        command = ["ansible-runner", "run", self.folder, "--ident=1", f"--playbook={playbook}"]
        rest = shlex.join([*options, *self.arguments])
        result = subprocess.run(
            [*command, f"--inventory={self.folder}/inventory/hosts", f"--cmdline={rest}"],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        events = [json.loads(path.read_text()) for path in self.folder.glob("artifacts/1/job_events/*.json")]
        return Outcome(result.returncode, result.stdout + result.stderr, events)
