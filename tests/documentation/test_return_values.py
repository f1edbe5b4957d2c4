"""What the public modules return, against their RETURN.

Each function that looks at the node answers with a specimen of its return type, which mypy holds it to. So
every field shows, whatever the hardware.
"""

import types
from typing import Literal, Union, get_args, get_origin, get_type_hints, is_typeddict
from unittest.mock import Mock

import pytest
import yaml
from ansible_collections.gpufleet.cluster.plugins.module_utils._gpu import driver, pci, smi
from ansible_collections.gpufleet.cluster.plugins.module_utils._health import checkup
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm import drains

from tests.documentation.pages import MODULES

OBSERVERS = {
    "gpu_facts": [(driver, "observe"), (pci, "scan"), (smi, "query")],
    "gpu_health": [(checkup, "examine")],
    "slurm_node": [(drains, "known"), (drains, "observe"), (drains, "report")],
}
COMMON_TO_ALL_MODULES = ("changed", "diff")
ANY_KEY = "*"


def specimen(annotation):
    origin, arguments = get_origin(annotation), get_args(annotation)
    if is_typeddict(annotation):
        return {name: specimen(each) for name, each in get_type_hints(annotation).items()}
    if origin in (Union, types.UnionType):
        return specimen(arguments[0])
    if origin is list:
        return [specimen(arguments[0])]
    if origin is dict:
        return {ANY_KEY: specimen(arguments[1])}
    return arguments[0] if origin is Literal else annotation()


def returned_by(name, monkeypatch):
    for owner, function in OBSERVERS[name]:
        answer = specimen(get_type_hints(getattr(owner, function))["return"])
        monkeypatch.setattr(owner, function, Mock(return_value=answer))
    ansible = Mock(check_mode=True)

    def start(argument_spec, **_):
        ansible.params = {name: option.get("default") for name, option in argument_spec.items()}
        return ansible

    monkeypatch.setattr(MODULES[name], "AnsibleModule", start)
    MODULES[name].main()
    result = ansible.exit_json.call_args.kwargs
    return {key: value for key, value in result.items() if key not in COMMON_TO_ALL_MODULES}


def fields_of(values, above=""):
    for name, value in values.items():
        if isinstance(value, list):
            [inner] = value
            yield f"{above}{name}", "list", type(inner).__name__
        else:
            inner = value.get(ANY_KEY, value) if isinstance(value, dict) else None
            yield f"{above}{name}", type(value).__name__, None
        if isinstance(inner, dict):
            yield from fields_of(inner, f"{above}{name}.")


def documented_in(entries, above=""):
    for name, entry in entries.items():
        yield f"{above}{name}", entry["type"], entry.get("elements")
        yield from documented_in(entry.get("contains", {}), f"{above}{name}.")


@pytest.mark.parametrize("name", MODULES)
def test_return_has_each_value_with_its_type_and_no_other(name, monkeypatch):
    documented = documented_in(yaml.safe_load(MODULES[name].RETURN))
    assert set(documented) == set(fields_of(returned_by(name, monkeypatch)))
