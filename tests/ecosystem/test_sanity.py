"""ansible-test's sanity tests, as far as they need no network.

For a test that has requirements, ansible-test fetches pip from a server of Ansible's. So validate-modules and
runtime-metadata are run by their own scripts, and the others of that kind not at all.
"""

import json
import re
import sys
from pathlib import Path

import pytest

from tests.integration.building import COLLECTION

SCRIPTS = "ansible_test/_util/controller/sanity"
WITHOUT_REQUIREMENTS = (
    "action-plugin-docs",
    "compile",
    "empty-init",
    "ignores",
    "line-endings",
    "no-assert",
    "no-get-exception",
    "no-illegal-filenames",
    "no-smart-quotes",
    "replace-urlopen",
    "shebang",
    "symlinks",
    "use-argspec-type-path",
    "use-compat-six",
)


def test_the_sanity_tests_without_requirements_pass(copy):
    modules = {Path(path).name for path in copy.files("plugins/modules/*.py")}
    # A private action is documented in its docstring.
    alone = [path for path in copy.files("plugins/action/_*.py") if Path(path).name not in modules]
    ignored = [f"{path} action-plugin-docs" for path in alone]
    core = re.search(r"\d+\.\d+", copy.check("ansible-test", "--version").splitlines()[-1])[0]
    (copy.root / "tests/sanity").mkdir(parents=True)
    (copy.root / f"tests/sanity/ignore-{core}.txt").write_text("".join(f"{line}\n" for line in ignored))

    python = f"--python={sys.version_info.major}.{sys.version_info.minor}"
    log = copy.check("ansible-test", "sanity", python, *(f"--test={name}" for name in WITHOUT_REQUIREMENTS))
    assert set(re.findall(r'Running sanity test "(\S+)"', log)) == set(WITHOUT_REQUIREMENTS)


def is_waived(path, error):
    if error["code"] == "missing-examples":
        return Path(path).name.startswith("_")
    return "DOCUMENTATION.author: Invalid author" in error["msg"]  # It wants a name on GitHub.


@pytest.mark.parametrize(("kind", "folder"), [("module", "modules"), ("inventory", "inventory")])
def test_validate_modules_passes(copy, checkers, kind, folder):
    """Among much else, it compares each module's argument_spec with its DOCUMENTATION."""
    version = json.loads((copy.root / "MANIFEST.json").read_text())["collection_info"]["version"]
    paths = copy.files(f"plugins/{folder}/*.py")
    result = copy.run(
        "python",
        checkers / SCRIPTS / "validate-modules/validate.py",
        *("--format=json", "--arg-spec", f"--plugin-type={kind}"),
        *("--collection", COLLECTION, f"--collection-version={version}", *paths),
    )
    assert result.returncode in (0, 3), result.stdout
    errors = [
        (path, error) for path, report in json.loads(result.stdout).items() for error in report["errors"]
    ]
    assert [f"{path}: {error['msg']}" for path, error in errors if not is_waived(path, error)] == []


def test_runtime_metadata_passes(copy, checkers):
    script = checkers / SCRIPTS / "code-smell/runtime-metadata.py"
    assert copy.check("python", script, "meta/runtime.yml") == ""
