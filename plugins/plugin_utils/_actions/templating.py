"""A task's variables, with their templates worked out."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial

from ansible import template
from ansible.errors import AnsibleError

from .._refusal import Refusal
from .._state.options import DEFAULTS, Variables

_BROKEN_TEMPLATE = "cannot be worked out. Check its template, its lookups and its vault password"
# From ansible-core 2.19 on, only text that is marked so counts as a template.
_as_template = getattr(template, "trust_as_template", str)
_DEFAULTS = {
    name: _as_template(value) if isinstance(value, str) else value for name, value in DEFAULTS.items()
}


def variables_of(templar: template.Templar, task_vars: Mapping[str, object]) -> Variables:
    templar.available_variables = {**_DEFAULTS, **task_vars}
    return Variables(task_vars, partial(render, templar))


def render(templar: template.Templar, value: object, name: str) -> object:
    if _is_plain(value):  # Most are, and compiling an expression for each would be most of a plan's cost.
        return value
    try:
        if isinstance(value, str):
            return templar.template(_DEFAULTS[name] if value is DEFAULTS.get(name) else value)
        return templar.template(_as_template(f"{{{{ {name} }}}}"))  # which also opens a vault's value in it
    except AnsibleError as error:
        # Ansible's own message quotes the variable's line and those above it, which may hold a secret.
        undefined = re.search(r"'(\w+)' is undefined", str(error))
        cause = f"uses {undefined[1]}, which is undefined. Define that" if undefined else _BROKEN_TEMPLATE
        raise Refusal(f"{name} {cause}.") from None


def _is_plain(value: object) -> bool:
    if isinstance(value, list | dict):
        return all(map(_is_plain, [*value, *value.values()] if isinstance(value, dict) else value))
    return value is None or isinstance(value, int | float) or (isinstance(value, str) and "{" not in value)
