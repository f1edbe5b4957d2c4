"""The policies of examples/iam allow each call that the inventory makes, and nothing else."""

import json
import re
from fnmatch import fnmatchcase
from itertools import product

import boto3
import pytest
import yaml
from botocore.client import BaseClient
from moto import settings

from tests.integration.inventory import cloud_apis
from tests.integration.inventory.cloud_apis import PROJECT, ZONE, Ec2, Gce, declared_ec2, declared_gce
from tests.integration.inventory.stores import saved
from tests.integration.inventory.workdir import ROOT
from tests.servers.aws import aws
from tests.servers.gcs import READER, Gcs, gcs, token_of
from tests.unit.inventory.builders import load, read, refused, resource, state
from tests.unit.inventory.test_encryption import envelope, provider, text

POLICIES = ROOT / "examples/iam"
BUCKET, KEY = "example-tfstate", "gpu/cluster.tfstate"
EVERY_WORKSPACE = {"url": f"s3://{BUCKET}/{KEY}", "workspaces": "*"}
# What Google's API reference asks for each method.
GOOGLE_METHODS = {
    r"GET /storage/v1/b/[^/]+/o": "storage.objects.list",
    r"GET /storage/v1/b/[^/]+/o/.+": "storage.objects.get",
    r"GET /compute/v1/projects/[^/]+/aggregated/instances": "compute.instances.list",
    r"POST /compute/.+/instanceGroupManagers/[^/]+/listManagedInstances": "compute.instanceGroupManagers.get",
}


def aws_calls(monkeypatch):
    """Fills with the action, the resource and the `s3:prefix` of each call from now on."""
    calls, call = set(), BaseClient._make_api_call

    def recorded(client, operation, given):
        action = f"{client.meta.service_model.service_name}:{operation}"
        if "Bucket" in given:
            arn = "arn:aws:s3:::" + "/".join(filter(None, (given["Bucket"], given.get("Key"))))
            calls.add((action.replace("ListObjectsV2", "ListBucket"), arn, given.get("Prefix")))
        elif action != "sts:GetCallerIdentity":  # which needs no permission
            calls.add((action, given.get("KeyId", "*"), None))
        return call(client, operation, given)

    monkeypatch.setattr(BaseClient, "_make_api_call", recorded)
    return calls


def assert_allows_exactly(policy, calls):
    grants = {
        grant
        for each in json.loads(policy)["Statement"]
        for grant in product(
            each["Action"],
            each["Resource"],
            each["Condition"]["StringEquals"]["s3:prefix"] if "Condition" in each else [None],
        )
    }
    uses = {
        (call, grant)
        for call, grant in product(calls, grants)
        if (call[0], call[2]) == (grant[0], grant[2]) and fnmatchcase(call[1], grant[1])
    }
    assert calls - {call for call, _ in uses} == set(), "The policy lacks these."
    assert grants - {grant for _, grant in uses} == set(), "Nothing needs these."


def assert_role_is_exactly(name, requests):
    needed = {
        next((needs for method, needs in GOOGLE_METHODS.items() if re.fullmatch(method, line)), line)
        for line in (f"{request.method} {request.path}" for request in requests)
    }
    assert needed == set(yaml.safe_load((POLICIES / name).read_text())["includedPermissions"])


@pytest.fixture
def s3(monkeypatch):
    with aws() as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        bucket = boto3.Session().resource("s3").create_bucket(Bucket=BUCKET)
        for key, host in {KEY: "a", f"env:/prod/{KEY}": "b", "web/site.tfstate": "c"}.items():
            bucket.put_object(Key=key, Body=saved(host))
        yield bucket
        bucket.objects.delete()


def test_states_in_s3(s3, monkeypatch):
    kms = boto3.Session().client("kms")
    arn = kms.create_key()["KeyMetadata"]["Arn"]
    made = kms.generate_data_key(KeyId=arn, KeySpec="AES_256")
    metadata = {"key_provider.aws_kms.main": {"ciphertext_blob": text(made["CiphertextBlob"])}}
    s3.put_object(Key=f"env:/sealed/{KEY}", Body=json.dumps(envelope(metadata, made["Plaintext"])))
    monkeypatch.setenv("TF_ENCRYPTION", provider(f'kms_key_id = "{arn}"', "aws_kms"))
    with monkeypatch.context() as patch:
        calls = aws_calls(patch)
        assert sorted(load(EVERY_WORKSPACE)) == ["a", "b", "node"]
    policy = (POLICIES / "aws-state.json").read_text().replace("KEY-ID", arn.rpartition("/")[2])
    assert_allows_exactly(policy, calls)


def test_under_motos_iam_the_policy_opens_this_project_and_no_other(s3, monkeypatch):
    policy = json.loads((POLICIES / "aws-state.json").read_text())
    iam = boto3.Session().client("iam")
    user = {"UserName": iam.create_user(UserName="state-reader")["User"]["UserName"]}
    for statement in policy["Statement"]:
        statement.pop("Condition", None)  # moto does not know s3:prefix
    iam.put_user_policy(**user, PolicyName="read", PolicyDocument=json.dumps(policy))
    key = iam.create_access_key(**user)["AccessKey"]
    config = {"backend_config": {"access_key": key["AccessKeyId"], "secret_key": key["SecretAccessKey"]}}
    with monkeypatch.context() as patch:
        patch.setattr(settings, "INITIAL_NO_AUTH_ACTION_COUNT", 0)
        assert sorted(load(EVERY_WORKSPACE | config)) == ["a", "b"]
        with refused("AccessDenied"):
            load({"url": f"s3://{BUCKET}/web/site.tfstate"} | config)


def test_ec2(monkeypatch):
    arn = f"arn:aws:autoscaling:us-east-1:{cloud_apis.ACCOUNT}:autoScalingGroup:1:autoScalingGroupName/burst"
    group = resource("aws_autoscaling_group", "burst", {"name": "burst", "arn": arn})
    with cloud_apis.serving(Ec2()) as cloud:
        monkeypatch.setenv("AWS_ENDPOINT_URL", cloud.url)
        cloud.add("a")
        cloud.add("member", {"aws:autoscaling:groupName": "burst"}, kind="p5.48xlarge")
        calls = aws_calls(monkeypatch)
        assert len(read(state(declared_ec2("a"), group), clouds=[{"provider": "aws"}])) == 2
    assert_allows_exactly((POLICIES / "aws-clouds.json").read_text(), calls)


def test_states_in_cloud_storage(monkeypatch):
    requests, answer = [], Gcs.answer
    monkeypatch.setattr(
        Gcs, "answer", lambda self, request: requests.append(request) or answer(self, request)
    )
    with gcs() as server:
        server.create_bucket(BUCKET)
        server.put(BUCKET, "gpu/prod.tfstate", saved("a"))
        config = {"storage_custom_endpoint": server.url, "access_token": token_of(READER)}
        assert list(load({"url": f"gs://{BUCKET}/gpu", "workspaces": "*", "backend_config": config})) == ["a"]
    assert_role_is_exactly("gcp-state.yml", requests)


def test_compute_engine():
    with cloud_apis.serving(Gce()) as cloud:
        declared = [declared_gce(1)]
        cloud.add(1)
        for number, place in enumerate((f"zones/{ZONE}", "regions/us-central1"), start=2):
            path = f"{place}/instanceGroupManagers/burst"
            link = {"self_link": f"projects/{PROJECT}/{path}"}
            declared.append(resource("google_compute_instance_group_manager", f"g{number}", link))
            cloud.add(number, kind="a3-highgpu-8g")
            cloud.groups[path] = [number]
        entry = {"provider": "gcp", "compute_custom_endpoint": cloud.url, "access_token": cloud_apis.TOKEN}
        assert len(read(state(*declared), clouds=[entry])) == 3
    assert_role_is_exactly("gcp-clouds.yml", cloud.requests)
