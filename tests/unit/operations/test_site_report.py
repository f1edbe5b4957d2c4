from ansible_collections.gpufleet.cluster.plugins.plugin_utils._operations.site.report import (
    NodePlan,
    plan,
    summary,
)

NEW = NodePlan("h100", ["driver 580.95.05", "reboot"], ["nvidia-driver-cuda=580.95.05-1"], [])


def test_nodes_that_are_alike_share_a_line_and_those_with_work_come_first():
    nodes = {"a-head": NodePlan("cpu", [], [], []), **{f"gpu-{index}": NEW for index in range(4)}}
    assert plan(nodes, in_full=False) == [
        "4 \N{MULTIPLICATION SIGN} h100 (gpu-[0-3]): driver 580.95.05, reboot",
        "1 \N{MULTIPLICATION SIGN} cpu (a-head): up to date",
    ]
    assert plan(nodes, in_full=True)[-1] == "Install on gpu-[0-3]: nvidia-driver-cuda=580.95.05-1"


def test_a_thousand_unlike_nodes_fit_one_screen():
    nodes = {
        f"ip-{index}-x": NodePlan("l4", [f"step {index % 500}"], [], [f"note {index}"])
        for index in range(1000)
    }
    lines = plan(nodes, in_full=False)
    assert (len(lines), lines[10]) == (22, "And 490 more lines. Show all with -v.")
    assert len(plan(nodes, in_full=True)) == 1500


def test_many_names_that_do_not_fold_are_cut_short():
    [line] = plan({f"ip-{index}-x": NEW for index in range(1000)}, in_full=False)
    assert len(line) < 110


def end(changed=None, held_back=None, failed=(), check_mode=False):
    return summary(
        changed=changed or {"a": []}, held_back=held_back or {}, failed=failed, check_mode=check_mode
    )


def test_the_summary_says_what_changed_what_waits_and_what_comes_next():
    lines = end({"g1": ["CUDA"], "g2": ["CUDA"], "g3": []}, {"g3": ["A reboot is pending."]})
    assert lines[:2] == ["Changed g[1-2]: CUDA", "Held back on g3: A reboot is pending."]
    assert lines[2].startswith("Next: Do what each line above says")


def test_a_failure_comes_before_any_other_advice():
    assert "g2, and run site again" in end({"g1": ["CUDA"]}, {"g1": ["It waits."]}, failed=["g2"])[-1]


def test_a_check_run_claims_no_change():
    assert end({"g1": ["CUDA"]}, check_mode=True) == [
        "Would change g1: CUDA",
        "Next: Run site without --check.",
    ]
    assert end() == ["No node has changed.", "Next: Nothing."]
