"""What Galaxy and Ansible's documentation site ask of a collection, by their own tools."""

import json

import yaml


def test_galaxy_imports_the_tarball_without_a_warning(copy, tarball):
    # Its ansible-lint only warns, and would repeat `make lint` without the settings in .ansible-lint.
    log = copy.check("python", "-m", "galaxy_importer.main", tarball, GALAXY_IMPORTER_RUN_ANSIBLE_LINT="no")
    assert [line for line in log.splitlines() if line.startswith(("WARNING", "ERROR"))] == []

    contents = json.loads((copy.root / "importer_result.json").read_text())["docs_blob"]["contents"]
    documented = {each["content_name"] for each in contents if each["doc_strings"] or each["readme_html"]}
    public = [*copy.root.glob("roles/[!_]*"), *copy.root.glob("plugins/*/[!_]*.py")]
    assert documented >= {path.stem for path in public}


def test_the_plugins_and_roles_can_be_rendered_and_their_references_resolve(copy):
    strictly = ["--validate-collection-refs=all", "--disallow-unknown-collection-refs"]
    copy.check("antsibull-docs", "lint-collection-docs", "--plugin-docs", *strictly, ".")


def test_the_changelog_and_its_fragments_are_valid(copy):
    copy.check("antsibull-changelog", "lint-changelog-yaml", "--strict", "changelogs/changelog.yaml")
    copy.check("antsibull-changelog", "lint")


def test_the_readable_changelog_is_current_and_has_this_version(copy):
    committed = (copy.root / "CHANGELOG.rst").read_text()
    copy.check("antsibull-changelog", "generate")
    assert (copy.root / "CHANGELOG.rst").read_text() == committed, "Run `make changelog`."

    version = yaml.safe_load((copy.root / "galaxy.yml").read_text())["version"]
    assert version in yaml.safe_load((copy.root / "changelogs/changelog.yaml").read_text())["releases"]
