from io import BytesIO
from zipfile import ZipFile

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._roles.model_server.options import (
    VLLM,
    environment_text,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._roles.model_server.role import ROLE
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._state.unit_quoting import quote

from tests.unit.builders import H100, V100, driver, host, run, unit
from tests.unit.roles.outcomes import guarded, of_packages

KEY = "SECRET-key"
SPEC = "/var/run/cdi/nvidia.yaml"
OTHER_ENGINE = {"image": "localhost/engine:1", "arguments": ["--listen={host}:{port}"], "model": None}


def variables(options):
    given = {"model": "org/model", **options}
    return {name if name.startswith("fleet_") else f"model_server_{name}": given[name] for name in given}


def serve(options=None, **node):
    return run(ROLE, variables(options or {}), **{"driver": driver("580.105.08", "580.105.08"), **node})


def engine_arguments(serving):
    command = serving.details["unit"].partition(f"{serving.details['image']} \\\n")[2]
    return [line.strip() for line in command.partition("\nExecStartPost")[0].split(" \\\n")]


def podman(version):
    return {"programs": ["podman"], "packages": {"podman": version}}


def test_vllm_gets_every_gpu_and_loopback():
    serving = serve(gpus=[H100] * 4)

    assert serving.details["image"] == VLLM
    expected = ["org/model", "--host=127.0.0.1", "--port=8000", "--tensor-parallel-size=4"]
    assert engine_arguments(serving) == expected


@pytest.mark.parametrize(
    ("options", "host"),
    [
        ({"fleet_private_ip": "192.0.2.5"}, "127.0.0.1"),
        ({"fleet_private_ip": "192.0.2.5", "api_key": ""}, "127.0.0.1"),
        ({"fleet_private_ip": "192.0.2.5", "api_key": KEY}, "192.0.2.5"),
        ({"fleet_private_ip": "", "api_key": KEY}, "0.0.0.0"),
        ({"address": "127.0.0.1", "api_key": KEY}, "127.0.0.1"),
        ({"address": "::1"}, "::1"),
    ],
)
def test_only_a_key_takes_it_off_loopback(options, host):
    assert f"--host={host}" in engine_arguments(serve(options))


def test_vllm_with_a_key_gets_the_guard_and_keeps_the_users_python_path():
    serving = serve(
        {"api_key": KEY, "extra_arguments": ["--middleware=a.B"], "environment": {"PYTHONPATH": "/a"}}
    )

    [probe] = serving.of("files")
    option, _, import_path = engine_arguments(serving)[-1].partition("=")
    assert option == "--middleware"
    assert f"--env=PYTHONPATH={probe.path}:/a " in serving.details["unit"]
    assert "--key-file=" in serving.details["unit"]
    module = import_path.rpartition(".")[0].replace(".", "/")
    assert f"{module}.py" in ZipFile(BytesIO(probe.content)).namelist()
    assert "--middleware" not in serve({"api_key": KEY, "api_key_variable": "LLAMA_API_KEY"}).details["unit"]


def test_no_secret_is_in_the_plan_or_the_baseline():
    serving = serve({"api_key": KEY, "hf_token": "hf_SECRET", "environment": {"PROXY": "SECRET"}})

    assert "SECRET" not in str(serving.states)
    assert guarded(serving)["files"] == ["/etc/systemd/system/gpufleet-model-server.service"]


def test_the_environment_is_written_as_it_stands():
    options = {"api_key": "$a'b\"c#d%\n", "api_key_variable": "KEY", "environment": {"N": 1}}
    text = environment_text(host(variables(options)))
    assert text.splitlines()[1:] == ["KEY=$a'b\"c#d%", "N=1"]


def test_placeholders_are_filled_in_once_and_not_in_extra_arguments():
    arguments = engine_arguments(serve({"model": "{port}", "extra_arguments": ["{port}", 4096]}))
    assert [arguments[0], *arguments[-2:]] == ['"{port}"', '"{port}"', "4096"]


@pytest.mark.parametrize(
    ("word", "written"),
    [
        ("--a=b", "--a=b"),
        ("", '""'),
        (";", '";"'),
        ("%n $A", '"%%n $$A"'),
        ('"\\', r'"\"\\"'),
        ("a\nb", r'"a\x0ab"'),
    ],
)
def test_systemd_expands_nothing(word, written):
    assert quote(word) == written


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": None}, "model_server_model names no model"),
        ({"model": "--help"}, "model_server_model names no model"),
        ({"address": "0.0.0.0"}, "Set model_server_api_key"),
        ({"address": "localhost"}, "Give an IP address"),
        ({"port": 65536}, "from 1 to 65535"),
        ({"timeout": 0}, "model_server_timeout"),
        ({"image": "--rootfs"}, "model_server_image"),
        ({"cache_dir": "models"}, "model_server_cache_dir"),
        ({"cache_dir": "/"}, "model_server_cache_dir"),
        ({"cache_dir": "/a:/b"}, "model_server_cache_dir"),
        ({"health_path": "health"}, "model_server_health_path"),
        ({"arguments": ["{model}", "--port={port}"]}, "lacks {host}"),
        ({"extra_arguments": "--a --b"}, "not a list"),
        ({"extra_arguments": ["--config", {"a": 1}]}, "Item 2 of model_server_extra_arguments"),
        ({"extra_arguments": ["--api_key=SECRET"]}, "Set model_server_api_key instead"),
        ({"arguments": ["{host}{port}", "--hf-token", "SECRET"]}, "Set model_server_hf_token instead"),
        ({"extra_arguments": ["--host", "0.0.0.0"]}, "Set model_server_address instead"),
        ({"api_key": "SECRET"}, "8 or more"),
        ({"hf_token": "SECRET\nA=b"}, "model_server_hf_token cannot be used"),
        ({"environment": "A=SECRET"}, "not a mapping"),
        ({"environment": {"A=SECRET": ""}}, "A name in"),
        ({"environment": {"A": "SECRET\nB=c"}}, "not one line"),
        ({"environment": {"A": True}}, "Put it in quotes"),
        ({"environment": {"VLLM_API_KEY": KEY}}, "Set model_server_api_key instead"),
        ({"environment": {"HF_HOME": "/x"}}, "Set model_server_cache_dir instead"),
    ],
)
def test_bad_input_is_refused_without_its_secret(options, message):
    with pytest.raises(Refusal, match=message) as refusal:
        serve(options)
    assert "SECRET" not in str(refusal.value)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ({"gpus": []}, "no GPU"),
        ({"driver": driver(None, "580.105.08")}, "driver is not running"),
        ({"os": "ubuntu 22.04"}, "Install 4.1 or newer"),
        (podman("3.4.4+ds1-1ubuntu1"), "Install 4.1 or newer"),
        ({"os": "amzn 2023"}, "spal-release"),
    ],
)
def test_a_node_that_can_run_no_engine_is_refused(node, message):
    with pytest.raises(Refusal, match=message):
        serve(OTHER_ENGINE, **node)


@pytest.mark.parametrize(
    ("node", "message"), [({"gpus": [V100]}, "Volta"), ({"driver": driver("575.57.08")}, "needs driver 580")]
)
def test_only_the_default_image_is_held_to_cuda_13(node, message):
    with pytest.raises(Refusal, match=message):
        serve(**node)
    assert engine_arguments(serve(OTHER_ENGINE, **node)) == ["--listen=127.0.0.1:8000"]


@pytest.mark.parametrize("os", ["debian 12", "rocky 9.6"])
def test_a_new_node_can_be_previewed_and_gets_podman(os):
    assert of_packages(serve(os=os, driver=driver(), check_mode=True), "prerequisites") == ["podman"]
    assert of_packages(serve(os=os, **podman("5:5.6.0-1.el9")), "prerequisites") == []


@pytest.mark.parametrize(
    ("node", "spec", "is_needed"),
    [
        ({}, "cdiVersion: 0.7.0", True),
        (podman("4.3.1+ds1-8"), "---\ncdiVersion: 0.7.0", True),  # a run was killed after the installation
        (podman("4.3.1+ds1-8"), '{"cdiVersion": "0.5.0"}', False),
        (podman("5:5.6.0-1.el9"), "cdiVersion: 0.7.0", False),
        (podman("5.4.2+ds1-2"), None, True),
    ],
)
def test_the_toolkit_runs_again_until_podman_can_read_a_specification(node, spec, is_needed):
    assert serve(texts={SPEC: spec}, **node).details["needs_toolkit"] == is_needed


def test_the_probe_is_told_of_a_key():
    assert "--has-key" in serve({"api_key": KEY}).details["unit"]
    assert "--has-key" not in serve().details["unit"]


def test_a_paused_server_is_not_started():
    paused = {"gpufleet-model-server.service": unit(active=False, enabled=False)}
    assert serve(units=paused).units == {}
