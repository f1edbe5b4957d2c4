"""Containers that got a GPU by `docker run --gpus` meet a reload of systemd. Only the hook is a stand-in."""

from dataclasses import replace

import pytest

from tests.molecule.scenario import Scenario

lab = Scenario.of(__file__)
roles = replace(lab, playbook=lab.playbook.with_name("containers.yml"))


@pytest.fixture(scope="module")
def node():
    stages = lab.inventory.with_name("stages")
    script = (stages / "common.sh").read_text() + (stages / "containers.sh").read_text()
    lab.play("--limit=docker")
    lab["docker"].check_output("sh -c %s", script)
    return lab["docker"]


def start(node, options="--gpus=all"):
    command = (
        f"docker run --detach --network=none --ulimit nofile=1024 {options} busybox /bin/busybox sleep 999"
    )
    return node.check_output(command)


def has_gpu(node, container):
    """The kernel refuses what the cgroup forbids. Otherwise it finds no driver behind the lab's device."""
    said = node.run("docker exec %s /bin/busybox cat /dev/nvidia0", container).stderr
    assert "No such device" in said or "not permitted" in said, said
    return "No such device" in said


def test_a_reload_takes_the_gpu_from_docker_as_it_comes(node):
    container = start(node)
    assert has_gpu(node, container)
    node.check_output("systemctl daemon-reload")
    assert not has_gpu(node, container)
    node.check_output("docker rm --force %s", container)


def test_a_container_from_before_the_first_run_keeps_it_and_no_other_gains_it(node):
    container, other = start(node), start(node, "")
    device = node.check_output("stat --format='%Hr %Lr' /dev/nvidia0")
    node.check_output(f"docker exec {other} /bin/busybox mknod /dev/nvidia0 c {device}")

    assert "A restart of containerd and docker is pending" in roles.play().text
    node.check_output("systemctl daemon-reload")
    assert (has_gpu(node, container), has_gpu(node, other)) == (True, False)
    node.check_output("docker rm --force %s %s", container, other)


def test_once_docker_is_restarted_no_reload_takes_it(node):
    roles.play()
    container = start(node)
    node.check_output("systemctl daemon-reload")
    assert has_gpu(node, container)
    assert roles.play().changed == set()
