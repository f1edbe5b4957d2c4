"""The check that Ansible makes when a role starts, for a role that has not started and perhaps will not."""

from __future__ import annotations

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.common.yaml import yaml_load

from .._refusal import Refusal
from .._state.options import ROLES_FOLDER, Variables

_SPECS = {
    path.parents[1].name: yaml_load(path.read_bytes())["argument_specs"]["main"]["options"]
    for path in ROLES_FOLDER.glob("*/meta/argument_specs.yml")
}


def validate(role: str, variables: Variables) -> None:
    spec = {name: each for name, each in _SPECS[role].items() if variables.is_set(name)}
    result = ArgumentSpecValidator(spec).validate({name: variables[name] for name in spec})
    if result.error_messages:
        raise Refusal(f"A variable of the role {role} is wrong: {'; '.join(result.error_messages)}")
