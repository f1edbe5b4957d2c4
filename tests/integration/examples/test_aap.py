"""examples/aap launches a job template that examples/awx defines."""

import re

import yaml

from tests.integration.inventory.workdir import ROOT


def test_the_job_template_exists_and_asks_nothing_that_the_launch_leaves_open():
    settings, templates, (play,) = (
        yaml.load((ROOT / "examples/awx" / name).read_text(), yaml.CSafeLoader)
        for name in ("vars/settings.yml", "vars/job_templates.yml", "configure.yml")
    )
    tasks = {module: given for task in play["tasks"] for module, given in task.items()}
    defined = {
        tasks["awx.awx.job_template"]["name"].replace("{{ item.key }}", key): template
        for key, template in templates["gpufleet_job_templates"].items()
    }
    wanted = dict(re.findall(r'(\w*name) += "(.+)"', (ROOT / "examples/aap/main.tf").read_text()))

    assert wanted["organization_name"] == settings["gpufleet_organization"]
    assert not any(question["required"] for question in defined[wanted["name"]]["questions"])
    assert tasks["awx.awx.inventory_source"]["update_on_launch"], "The job would miss the new machines."
