"""A node has the standard library and what Ansible sends along. `make other-versions` runs this on 3.9."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

PLUGINS = Path(__file__).resolve().parents[3] / "plugins"
PACKAGE = "ansible_collections.gpufleet.cluster.plugins"
ON_NODES = ("module_utils", "modules")


def test_all_node_code_imports_with_nothing_of_the_controller(tmp_path):
    (tmp_path / "ansible").mkdir()
    (tmp_path / "ansible/__init__.py").touch()
    (tmp_path / "ansible/module_utils").symlink_to(Path(find_spec("ansible").origin).parent / "module_utils")
    sent = tmp_path.joinpath(*PACKAGE.split("."))
    sent.mkdir(parents=True)
    for folder in ON_NODES:
        (sent / folder).symlink_to(PLUGINS / folder)

    files = [path.relative_to(PLUGINS) for folder in ON_NODES for path in (PLUGINS / folder).rglob("*.py")]
    imports = [f"import {PACKAGE}.{'.'.join(path.with_suffix('').parts)}" for path in files]
    assert f"import {PACKAGE}.modules.gpu_facts" in imports
    without_packages = [sys.executable, "-E", "-S", "-c", "\n".join(imports)]
    result = subprocess.run(without_packages, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
