"""The Markdown pages, and the documentation inside the plugins."""

from importlib import import_module
from pathlib import Path

from markdown_it import MarkdownIt

REPOSITORY = Path(__file__).resolve().parents[2]

PAGES = {
    path: MarkdownIt("commonmark").enable("table").parse(path.read_text())
    for pattern in ("README.md", "CONTRIBUTING.md", "docs/**/*.md", "examples/**/*.md", "roles/*/*.md")
    for path in sorted(REPOSITORY.glob(pattern))
    if ".terraform" not in path.parts
}


def _public(folder):
    return {
        path.stem: import_module(f"ansible_collections.gpufleet.cluster.plugins.{folder}.{path.stem}")
        for path in sorted(REPOSITORY.glob(f"plugins/{folder}/[!_]*.py"))
    }


MODULES = _public("modules")
INVENTORY = _public("inventory")["terraform_state"]


def name_of(path):
    return str(path.relative_to(REPOSITORY))
