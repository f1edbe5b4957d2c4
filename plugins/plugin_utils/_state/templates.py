"""The files in `roles/*/templates`."""

from __future__ import annotations

from jinja2 import Environment, StrictUndefined

from ...module_utils._node.files import HEADER
from .options import ROLES_FOLDER

_JINJA = Environment(trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined)
# Compiled on import, which Ansible does once, and not in the worker that it forks for each host and task.
_TEMPLATES = {
    f"{path.parents[1].name}/{path.stem}": _JINJA.from_string(path.read_text(encoding="utf-8"))
    for path in ROLES_FOLDER.glob("*/templates/*.j2")
}


def render(template: str, /, **values: object) -> str:
    """`cuda/profile.sh` stands for roles/cuda/templates/profile.sh.j2."""
    return _TEMPLATES[template].render(header=HEADER, **values)
