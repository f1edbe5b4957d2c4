"""AWX's own code, where it is published without the server: its injectors and its collection."""

import sys
import zipfile
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from tests.integration.awx_runs import example
from tests.lab.host import run

_PLUGINS = ("awx-plugins-core==0.2.0a0", "awx-plugins-interfaces==0.0.1a5")
_BUNDLE = "ansible==11.1.0"  # has awx.awx 24.6.1


def collection_in(folder):
    run(sys.executable, "-m", "pip", "download", "--no-deps", "--dest", folder, _BUNDLE)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder, [name for name in wheel.namelist() if "_collections/awx/" in name])
    return folder


@cache
def plugins():
    kept = TemporaryDirectory()
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", kept.name, *_PLUGINS)
    sys.path.append(kept.name)
    return kept


def _interface(name):
    plugins()
    return import_module(f"awx_plugins.interfaces._temporary_private_{name}")


def _credential_type(name):
    make = _interface("api").ManagedCredentialType
    for own in example("credential_types"):
        if own["name"] == name:
            return make("", name, "cloud", own["inputs"], own["injectors"])
    modules = (
        import_module(f"awx_plugins.credentials.{each}") for each in ("plugins", "_managed_types.terraform")
    )
    return next(
        each
        for module in modules
        for each in vars(module).values()
        if isinstance(each, make) and each.name == name
    )


def attach(to, name, **inputs):
    """Give a sync or a job a credential of a built-in type, or of one of the example's."""
    kind, stored = _credential_type(name), {}
    assert set(kind.inputs["required"]) <= set(inputs) <= {field["id"] for field in kind.inputs["fields"]}
    credential = _interface("credential_api").Credential(inputs)
    with patch.object(_interface("container_api"), "CONTAINER_ROOT", Path(to.folder)):
        _interface("inject_api").inject_credential(
            kind, credential, to.environment, stored, to.arguments, to.folder
        )
    assert "SECRET" not in str(stored.values()), "AWX shows these with the job"
