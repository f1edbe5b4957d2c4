import base64

import pytest
import trustme
import yaml
from ansible_collections.gpufleet.cluster.plugins.module_utils._kubernetes import kubelet, trust
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._operations.upgrade import check_free
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._roles.container_toolkit.role import (
    ROLE as CONTAINER_TOOLKIT,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._roles.kubernetes_agent.kubelet import (
    CONFIG,
    DROP_IN,
    LABELS,
    STATIC_PODS,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._roles.kubernetes_agent.role import ROLE

from tests.unit.builders import decide, offline, run, unit, workload
from tests.unit.roles.outcomes import fingerprints_after, guarded, is_idle, of_packages

CA = trustme.CA().cert_pem.bytes().decode()
TOML, KUBECONFIG = "/etc/containerd/config.toml", "/etc/kubernetes/kubelet.conf"
LISTED = {"kubelet": ["1.34.2-1.1", "1.34.3-2.1"], "containerd": ["1.6.20~ds1-1"]}
INSTALLED = {"packages": {"kubelet": "1.34.2-1.1"}, "held_packages": ["kubelet"]}
EMPTY = {"error": None, "is_cordoned": True, "owner": "admin", "pods": [], "why_not_ready": None}
IN_SERVICE = {**EMPTY, "is_cordoned": False, "owner": None}


def seen(has_joined=False, keeps_exiting=False, server="1.34.3", runtime=None, **cri):
    usual = {"is_on": True, "has_nvidia": False, "uses_systemd": True, "cni_folder": "/opt/cni/bin"}
    own = {"has_joined": has_joined, "keeps_exiting": keeps_exiting}
    return {**own, "version": server, "containerd_version": runtime, "containerd": {**usual, **cri}}


def in_kubernetes(state, facts):
    """`state` is what Kubernetes says of a node with a kubelet or pods."""
    if not state:
        return facts
    running = facts.get("workload", workload()) | {"schedulers": ["kubernetes"]}
    return facts | {"workload": running, "also_observed": {"kubernetes_state": state}}


def check(options=None, state=None, **facts):
    """The role's first pass, unless some of its events are `done`."""
    variables = {f"kubernetes_agent_{name}": value for name, value in (options or {}).items()}
    return run(ROLE, variables, name="Node-0", **in_kubernetes(state, facts))


def install(options=None, probed=None, listed=LISTED, **facts):
    done = {"probe": {"seen": probed or seen()}}
    return check(options, done=done, states=2, listing=listed, own=listed, **facts)


def configure(options=None, probed=None, **facts):
    return check(options, done={"probe": None, "admit": {"seen": probed or seen()}}, **facts)


def applied(work):
    return {"texts": work.texts, "fingerprints": fingerprints_after(work)}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"server": "http://192.0.2.5"}, "kubernetes_agent_server is not an address"),
        ({"server": "https://me:SECRET@192.0.2.5"}, "kubernetes_agent_server is not an address"),
        ({"ca_certificate": "/etc/ca.crt"}, "holds no certificate"),
        ({"ca_certificate": "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----"}, "holds no cert"),
        ({"ca_hash": "SECRET"}, "64 hexadecimal digits"),
        ({"ca_certificate": CA, "ca_hash": "sha256:" + "0" * 64}, "is not the hash of"),
        ({"version": 1.34}, "Write it like"),
        ({"node_name": "gpu_0"}, "cannot be a node's name"),
        ({"labels": {"team": "a,b=c"}}, "has 'team': 'a,b=c'"),
        ({"labels": {"node-role.kubernetes.io/gpu": ""}}, "no kubelet may set"),
        ({"labels": ["a"]}, "is not a mapping"),
        ({"taints": ["gpu=true"]}, "Write it like team=vision:NoSchedule"),
        ({"config": {"clusterDNS": "192.0.2.53"}}, "is not a list"),
        ({"config": {"registerWithTaints": []}}, "Use kubernetes_agent_taints"),
        ({"arguments": ["--v=2\nExecStartPre=x"]}, "on one line"),
        ({"arguments": ["--kubeconfig=/x"]}, "which the role sets"),
        ({"repository": {"uri": "x"}}, "no other keys"),
        ({"repository": {"url": "https://me:SECRET@mirror.test"}}, "plain http"),
        ({"timeout": 1}, "from 15"),
    ],
)
def test_a_bad_variable_is_refused_at_the_first_step(options, cause):
    with pytest.raises(Refusal, match=cause) as refusal:
        check(options)
    assert "SECRET" not in str(refusal.value)


def test_the_cluster_is_taken_as_kubeadm_and_terraform_write_it():
    options = {"server": "192.0.2.5:6443", "ca_certificate": base64.b64encode(CA.encode()).decode()}
    wanted = {"server": "https://192.0.2.5:6443", "certificate": CA, "hashes": []}
    assert check(options).details["cluster"] == wanted


def test_a_hash_vouches_for_one_certificate_and_not_for_its_neighbours():
    other = trustme.CA().cert_pem.bytes().decode()
    assert trust.pinned(other + CA + other, [trust.hash_of(CA)]) == CA


def test_another_tools_kubelet_is_left_alone_and_slurm_or_a_new_name_is_refused():
    joined = {"changed_at": {KUBECONFIG: 1.0}}
    assert not check(**joined).events
    assert not check(state=IN_SERVICE).events
    ours = {"texts": {DROP_IN: configure().texts[DROP_IN]}, **joined}
    assert check(state=IN_SERVICE, **ours).events
    with pytest.raises(Refusal, match="has joined as node-0"):
        check({"node_name": "other"}, **ours)
    with pytest.raises(Refusal, match="Slurm runs on this node"):
        check(workload=workload(schedulers=["slurm"]))


@pytest.mark.parametrize(("os", "folder"), [("debian 12", "deb"), ("amzn 2023", "rpm")])
def test_a_new_node_takes_the_servers_version_and_holds_it(os, folder):
    work = install(os=os)

    assert work.packages == ["containerd=1.6.20~ds1-1", "kubelet=1.34.3-2.1"]
    assert work.differences[1].packages.hold == "kubelet"
    assert any(f"/core:/stable:/v1.34/{folder}/\n" in text for text in work.texts.values())
    assert "SystemdCgroup = true" in work.texts[TOML]
    assert work.details["needs_toolkit"]
    assert not install(os=os, gpus=()).details["needs_toolkit"]


def test_a_converged_node_reads_no_repository():
    there = {"programs": ["containerd", "nvidia-ctk"], **INSTALLED}
    work = install(probed=seen(True, has_nvidia=True), listed=offline, changed_at={TOML: 1.0}, **there)
    assert is_idle(work)
    assert not work.details["needs_toolkit"]


def test_a_converged_kubelet_is_left_alone():
    work = configure(
        None, seen(True), state=IN_SERVICE, changed_at={STATIC_PODS: 1.0}, **applied(configure()), **INSTALLED
    )
    assert is_idle(work)
    assert (work.notices, work.details["awaited"]["was_started"]) == ([], False)
    assert (set(guarded(work)["files"]), guarded(work)["held"]) == ({CONFIG, DROP_IN, LABELS}, "kubelet")


def test_a_key_that_was_removed_is_fetched_again_and_anothers_entry_is_not_doubled():
    source = "/etc/apt/sources.list.d/gpufleet-kubernetes.sources"
    assert "KEY" in install(texts={source: "x"}, **INSTALLED).texts.values()
    theirs = {"/etc/apt/sources.list.d/k.list": ["https://pkgs.k8s.io/core:/stable:/v1.34/deb"]}
    assert list(install(package_sources=theirs).texts) == [TOML]


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ({"options": {"version": "1.35.0"}}, "a release of 1.31 to 1.34"),
        ({"options": {"version": "1.30.9"}}, "a release of 1.31 to 1.34"),
        ({"options": {"version": "v1.34.1"}}, "no kubelet 1.34.1. Set kubernetes_agent_version to 1.34.2"),
        ({"listed": {}}, "have no containerd"),
        ({"probed": seen(is_on=False), "changed_at": {TOML: 1.0}}, "turns the plugin cri off"),
        ({"workload": workload(containers=1)}, "a restart, but containers are running"),
    ],
)
def test_what_cannot_be_installed_is_refused(case, cause):
    with pytest.raises(Refusal, match=cause):
        install(**case)


def offering(runtimes):
    return {"kubelet": ["1.37.4-1.1", "1.38.1-1.1"], **runtimes}


@pytest.mark.parametrize(
    ("kubelet_version", "runtimes", "taken"),
    [
        (None, {"containerd": ["1.7.24~ds1-6"], "containerd.io": ["2.2.1-1"]}, "containerd.io=2.2.1-1"),
        (None, {"containerd": ["1.7.12-0ubuntu4", "2.2.1-0ubuntu1"]}, "containerd=2.2.1-0ubuntu1"),
        (None, {"containerd": ["3:1.7.27-1"], "containerd.io": ["2.1.5-1.el9"]}, "containerd.io=2.1.5-1.el9"),
        ("1.37.4", {"containerd": ["1.7.24~ds1-6"], "containerd.io": ["2.2.1-1"]}, "containerd=1.7.24~ds1-6"),
    ],
)
def test_from_kubelet_1_38_on_a_new_node_gets_containerd_2(kubelet_version, runtimes, taken):
    work = install({"version": kubelet_version}, seen(server="1.38.1"), offering(runtimes))
    assert work.packages[0] == taken


def test_kubelet_1_38_is_never_installed_beside_containerd_1():
    with pytest.raises(Refusal, match=r"repositories have only 1.7.24~ds1\. .* a release of 1\.37"):
        install(probed=seen(server="1.38.1"), listed=offering({"containerd": ["1.7.24~ds1-6"]}))
    there = {"programs": ["containerd"]}
    with pytest.raises(Refusal, match=r"this node has 1.6.20\. Upgrade containerd\.$"):
        install(probed=seen(server="1.41.0", runtime="1.6.20"), **there)
    assert install(None, seen(server="1.38.1", runtime="2.0.0"), offering({}), **there).packages == [
        "kubelet=1.38.1-1.1"
    ]


def test_a_node_with_containerd_1_keeps_its_kubelet_when_the_server_moves_to_1_38():
    probed = seen(True, server="1.38.1", runtime="1.7.24")
    there = {"programs": ["containerd"], "changed_at": {TOML: 1.0}, "packages": {"kubelet": "1.37.4-1.1"}}
    work = install(probed=probed, **there)
    assert (work.packages, work.notices) == ([], [])
    with pytest.raises(Refusal, match="needs containerd 2"):
        install({"version": "1.38.1"}, probed, state=EMPTY, **there)
    stuck = install(probed=probed, **there | {"packages": {"kubelet": "1.38.1-1.1"}})
    assert "needs containerd 2" in stuck.notices[0]


def test_the_version_changes_only_on_a_drained_node():
    request, there = (
        {"version": "1.34.3"},
        {"programs": ["containerd"], "changed_at": {TOML: 1.0}, **INSTALLED},
    )
    busy = install(request, seen(True), state=IN_SERVICE, **there)
    assert busy.packages == []
    assert "Kubelet 1.34.2 stays" in busy.notices[0]
    work = install(request, seen(True), state=EMPTY, **there)
    assert (work.packages, of_packages(work, "replaced")) == (["kubelet=1.34.3-2.1"], ["kubelet"])


def test_the_settings_follow_the_hardware_containerd_and_the_user():
    options = {"config": {"authentication": {"webhook": {"cacheTTL": "1m"}}}, "labels": {"spot": True}}
    work = configure(options, seen(uses_systemd=False, cni_folder="/usr/lib/cni"))
    config = yaml.safe_load(work.texts[CONFIG])

    assert config["authentication"]["webhook"] == {"enabled": True, "cacheTTL": "1m"}
    assert config["authentication"]["anonymous"] == {"enabled": False}
    assert config["cgroupDriver"] == "cgroupfs"
    assert config["registerWithTaints"][0]["key"] == "nvidia.com/gpu"
    assert work.texts[LABELS].endswith("gpu-model=h100,nvidia.com/gpu.present=true,spot=true\n")
    assert len(work.notices) == 2
    for plain in (configure(gpus=()), configure({"taints": []})):
        assert yaml.safe_load(plain.texts[CONFIG])["registerWithTaints"] == []


def test_pods_are_not_given_the_loopback_address_of_systemd_resolved():
    upstream = "/run/systemd/resolve/resolv.conf"
    assert yaml.safe_load(configure(changed_at={upstream: 1.0}).texts[CONFIG])["resolvConf"] == upstream
    assert "resolvConf" not in configure().texts[CONFIG]


def test_a_kubelet_that_its_package_has_started_is_not_taken_for_anothers():
    unjoined = {**IN_SERVICE, "error": "Its kubelet has no client certificate."}
    work = configure(state=unjoined)
    assert (DROP_IN in work.texts, work.notices) == (True, [])


def test_an_argument_stays_text_in_the_unit():
    text = configure({"arguments": ['--x=$A %H "\\']}).texts[DROP_IN]
    assert '"--x=$$A %%H \\"\\\\"\n' in text


def test_new_settings_wait_for_a_drain_but_labels_do_not():
    now = applied(configure())
    options = {"config": {"maxPods": 20}, "labels": {"a": "b"}}

    busy = configure(options, seen(True), state=IN_SERVICE, **now)
    assert (list(busy.texts), busy.details["previous"]) == ([LABELS], {})
    record = check(
        options,
        IN_SERVICE,
        done={"admit": {"seen": seen(True)}, "await": {}},
        texts=now["texts"] | busy.texts,
    )
    assert (guarded(record)["files"], guarded(record)["kept"]) == ([LABELS, DROP_IN], [CONFIG])
    drained = configure(options, seen(True), state=EMPTY, **now)
    assert drained.details["previous"] == {CONFIG: now["texts"][CONFIG]}


@pytest.mark.parametrize(
    ("keeps_exiting", "state", "is_written"),
    [
        (False, IN_SERVICE, False),
        (False, {**EMPTY, "pods": ["ml/train"]}, False),
        (True, IN_SERVICE, False),
        (True, {**EMPTY, "pods": ["ml/train"]}, True),
        (True, None, True),
    ],
)
def test_a_kubelet_that_is_down_gets_no_settings_without_a_cordon(keeps_exiting, state, is_written):
    down = {"workload": workload(gpu_processes=["a"])}
    probed = seen(True, keeps_exiting)
    work = configure({"config": {"maxPods": 20}}, probed, state=state, **applied(configure()), **down)
    assert (CONFIG in work.texts, work.details["previous"]) == (is_written, {})


@pytest.mark.parametrize(("stale", "action"), [(False, "started"), (True, "restarted")])
def test_a_kubelet_that_is_down_is_started_under_pods(stale, action):
    units = {"containerd": unit(), "kubelet": unit(active=False, stale=stale)}
    work = configure(probed=seen(True), state=IN_SERVICE, units=units)
    assert work.units == {"kubelet": action}
    assert work.details["awaited"]["was_started"]


def test_nothing_is_restarted_under_pods():
    stale = {"units": {"containerd": unit(stale=True), "kubelet": unit(stale=True)}}

    busy = configure(probed=seen(True), state=IN_SERVICE, **stale)
    assert (busy.units, len(busy.notices), busy.details["awaited"]["was_started"]) == ({}, 2, False)
    unjoined = {**IN_SERVICE, "error": "Its kubelet has no client certificate."}
    for work in (
        configure(probed=seen(True), state=EMPTY, **stale),
        configure(probed=seen(), state=unjoined, **stale),
    ):
        assert list(work.units.values()) == ["restarted", "restarted"]
    with pytest.raises(Refusal, match="before the node joins"):
        configure(probed=seen(), workload=workload(containers=1), **stale)
    assert "awaited" not in configure(probed=seen(), check_mode=True).details


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        (IN_SERVICE, "can start pods"),
        ({**EMPTY, "pods": ["ml/train"], "why_not_ready": kubelet.NOT_RUNNING}, "Start kubelet, drain it"),
        ({**EMPTY, "error": "No answer."}, "remove the pods that are left"),
        ({**EMPTY, "pods": ["ml/train"]}, "still has ml/train"),
        ({**EMPTY, "error": "It cannot be reached."}, "cannot vouch that it is empty. It cannot be reached"),
    ],
)
def test_a_node_is_free_only_when_it_is_cordoned_and_empty(state, cause):
    with pytest.raises(Refusal, match=cause):
        decide(check_free, **in_kubernetes(state, {}))
    decide(check_free, **in_kubernetes(EMPTY, {}))
    with pytest.raises(Refusal, match="used by python"):
        decide(check_free, **in_kubernetes(EMPTY, {"workload": workload(gpu_processes=["python (pid 7)"])}))


def test_the_toolkit_lets_a_node_of_kubernetes_name_containerd_before_it_has_it():
    variables = {"container_toolkit_runtimes": ["containerd"]}
    assert run(CONTAINER_TOOLKIT, variables, groups=["kubernetes_node"]).of("runtimes") == []
    with pytest.raises(Refusal, match="names containerd"):
        run(CONTAINER_TOOLKIT, variables)
