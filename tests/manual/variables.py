"""The reference of the roles' variables, from their argument specs."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

REPOSITORY = Path(__file__).parents[2]
PAGE = REPOSITORY / "docs/variables.md"

_HEAD = """\
<!-- Generated from roles/*/meta/argument_specs.yml. Edit those, and run `make docs`. -->
# Variables

Set these in `group_vars` or `host_vars` beside the inventory file. Other pages have the variables of the
playbooks [`audit`](audit.md), [`heal`](audit.md#heal), [`upgrade`](upgrade.md),
[`verify`](verify.md#variables), [`drain` and `retire`](slurm-operations.md#draining-and-shrinking) and
[`image`](gpu-stack.md#images), those for [alerts](alerts.md), and those that the
[inventory](inventory.md#variables) sets.
"""
_TYPES = {"bool": "boolean", "dict": "mapping", "int": "integer", "list": "list", "raw": "", "str": "string"}
_MARKUP = re.compile(r"\b[CMOV]\(([^)]*)\)")


def page() -> str:
    roles = [path.parents[1] for path in sorted(REPOSITORY.glob("roles/*/meta/argument_specs.yml"))]
    contents = ", ".join(f"[`{role.name}`](#{role.name})" for role in roles)
    return "\n".join([_HEAD, f"Roles: {contents}.\n", *map(_section, roles)])


def rows(options: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, option in options.items():
        cells = (f"`{prefix}{name}`", _TYPES[option["type"]], _default(option), _meaning(option))
        yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
        parent = f"{prefix}{name}{'[]' if option['type'] == 'list' else ''}."
        yield from rows(option.get("options", {}), parent)


def _section(role: Path) -> str:
    spec = yaml.safe_load((role / "meta/argument_specs.yml").read_text())["argument_specs"]["main"]
    # The role's README names the page that explains it.
    (topic,) = set(re.findall(r"docs/([\w-]+\.md)", (role / "README.md").read_text())) - {PAGE.name}
    lines = [
        f"## {role.name}\n",
        f"{spec['short_description']}. See [{topic}]({topic}).\n",
        "| Variable | Type | Default | Meaning |",
        "|---|---|---|---|",
        *rows(spec["options"]),
    ]
    return "\n".join(lines) + "\n"


def _default(option: Mapping[str, Any]) -> str:
    if option.get("required"):
        return "required"
    if option.get("default") in (None, "", [], {}):
        return ""
    text = yaml.safe_dump(option["default"], default_flow_style=True, width=1000)
    return f"`{text.splitlines()[0]}`"


def _meaning(option: Mapping[str, Any]) -> str:
    sentences = option["description"]
    text = _MARKUP.sub(r"`\1`", sentences if isinstance(sentences, str) else " ".join(sentences))
    if choices := option.get("choices"):
        text += " One of " + ", ".join(f"`{choice}`" for choice in choices) + "."
    return text
