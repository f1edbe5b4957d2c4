"""What the lab's dnf is hard to bring to. The scenarios `rpm` and `rpm_changes` have the rest."""

import platform
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._node import commands, dnf
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.commands import NodeError, Outcome
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.versionlock import Locks

OPEN, PROPRIETARY = "kmod-nvidia-open-dkms", "kmod-nvidia-latest-dkms"
OLD, NEW = "3:580.95.05-1.el9", "3:595.58.03-1.el9"
DONE = Outcome(0, "Complete!\n")


@pytest.fixture
def node(tmp_path, monkeypatch):
    """It has the open module, held. `answers` are dnf's, by a word of the command."""
    node = SimpleNamespace(rows=[f"1 {OPEN} {OLD} noarch"], answers={}, commands=[])
    node.locks, node.plugin = tmp_path / "list", tmp_path / "conf"
    node.locks.write_text(Locks(held={OPEN: OLD}).text())
    node.plugin.write_text(f"[main]\nenabled = 1\nlocklist = {node.locks}\n")

    def run(program, *arguments, timeout=None):
        if program == "rpm":
            return Outcome(0, "\n".join(node.rows))
        node.commands.append((program, *arguments))
        return next(
            (answers.pop(0) for word, answers in node.answers.items() if word in arguments and answers), DONE
        )

    monkeypatch.setattr(dnf, "run", run)
    monkeypatch.setattr(dnf, "LIST_FILE", str(node.locks))
    monkeypatch.setattr(dnf, "_LOCK_SETTINGS", node.plugin)
    monkeypatch.setattr(commands.time, "sleep", lambda seconds: None)
    return node


def test_two_versions_are_unfinished_unless_they_are_kernels_or_of_another_architecture(node):
    machine = platform.machine()
    node.rows = [
        f"2 {OPEN} {OLD} noarch",
        f"1 {OPEN} {NEW} noarch",
        *(f"{each} kernel-devel 5.14.0-{each}.el9 {machine}" for each in (1, 2)),
        *(f"1 libnvidia-ml 0:1-1 {each}" for each in (machine, "i686")),
    ]

    assert dnf.installed(["k*", "lib*"]) == (
        {"kernel-devel": "5.14.0-2.el9", "libnvidia-ml": "1-1"},
        {OPEN: OLD},
    )


def test_a_lock_that_the_user_adds_for_another_version_is_overruled_and_left_there(node):
    theirs = f"# mine\n{OPEN}-{NEW}.*\nkernel-0:5.14.0-1.el9.*\n"
    assert dnf.held() == [OPEN]
    node.locks.write_text(node.locks.read_text() + theirs)
    assert dnf.held() == []

    dnf.hold([OPEN])

    assert dnf.held() == [OPEN]
    assert node.locks.read_text().startswith(theirs)
    assert [line for line in node.locks.read_text().splitlines() if line[0] == "!"] == [f"!{OPEN}-{NEW}.*"]


@pytest.mark.parametrize("line", [f"{OPEN}-{OLD}.*", f"{OPEN}-580.95.05-1.el9.noarch", "kmod-*-3:580.*-*.*"])
def test_a_lock_that_allows_our_version_is_not_overruled(line):
    assert "!" not in Locks([line], held={OPEN: OLD}).text()


def test_a_line_for_a_longer_name_is_not_taken_for_a_version():
    assert "!" not in Locks(["nvidia-driver-cuda-3:580.*"], held={"nvidia-driver": OLD}).text()


def test_the_block_of_format_1_is_read_and_a_later_format_is_refused():
    text = (
        "# BEGIN gpufleet.cluster, format 1\n# These stay as they are:\ncuda-toolkit-13-0-0:13.0.2-1.*\n"
        f"# If these are installed, then in the driver's release:\nnvidia-open-{OLD}.*\n"
        "# END gpufleet.cluster\n"
    )

    assert Locks.parse(text) == Locks([], {"cuda-toolkit-13-0": "13.0.2-1"}, {"nvidia-open": OLD})
    assert Locks.parse(text).text() == text
    with pytest.raises(NodeError, match=r"A newer gpufleet\.cluster"):
        Locks.parse(text.replace("format 1", "format 2"))


def test_a_plugin_that_is_off_holds_nothing(node):
    node.plugin.write_text(node.plugin.read_text().replace("enabled = 1", "enabled = 0"))

    assert dnf.held() == []
    with pytest.raises(NodeError, match="versionlock plugin is off"):
        dnf.hold([OPEN])


def test_a_download_is_tried_again_and_a_conflict_is_not(node):
    node.answers["--downloadonly"] = [
        Outcome(1, stderr="Error: Error downloading packages: Status code: 503"),
        Outcome(1, stderr="Error: Problem: conflicting requests from https://me:secret@mirror.example/"),
    ]

    with pytest.raises(NodeError, match=r"conflicting requests from https://mirror\.example/"):
        dnf.change([], ["cuda-toolkit-13-0=13.0.2-1"], [])
    assert sum("install" in command for command in node.commands) == 2


@pytest.mark.parametrize(
    ("rehearsal", "message"),
    [
        (Outcome(0, "\n Problem: conflicting requests\nNothing to do.\nComplete!\n"), "conflicting requests"),
        (Outcome(0, "Complete!\n", "Error: Unable to find a match: x\n"), "Unable to find a match"),
        (
            Outcome(
                0,
                "Removing dependent packages:\n cuda-runtime-13-0  x86_64 13.0.2-1 @cuda 0\n"
                " a-tool-with-a-long-name\n                    x86_64 1-1      @own  0\n\nComplete!\n",
            ),
            "This change would also remove a-tool-with-a-long-name. ",
        ),
    ],
)
def test_a_replacement_ends_at_a_rehearsal_that_goes_wrong(node, rehearsal, message):
    node.answers["shell"], before = [rehearsal], node.locks.read_text()

    with pytest.raises(NodeError, match=message):
        dnf.change([], [f"{OPEN}={NEW}"], [OPEN])
    assert "--setopt=tsflags=test" in node.commands[-1]
    assert node.locks.read_text() == before


def test_dkms_learns_again_of_a_version_that_the_other_flavours_script_took_from_it(node):
    dnf.change([], [f"{PROPRIETARY}={OLD}"], [OPEN])

    assert node.commands[-1] == ("dkms", "add", "nvidia/580.95.05")


@pytest.mark.parametrize("replaced", [[], [OPEN]])
def test_way_is_made_only_between_the_download_and_the_installation(node, replaced):
    done = []
    dnf.change([], [f"{PROPRIETARY}={OLD}"], replaced, lambda: done.extend(node.commands))

    assert any("--downloadonly" in command for command in done)
    assert node.commands[len(done)][0] == "dnf"
    assert {"install", "shell"} & set(node.commands[len(done)])
    assert not {"--downloadonly", "--setopt=tsflags=test"} & set(node.commands[len(done)])
