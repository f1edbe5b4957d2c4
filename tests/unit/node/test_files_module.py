import base64
import json
import os
import subprocess
import sys

import pytest


@pytest.fixture
def apply(tmp_path):
    def apply(*files, check_mode=False):
        arguments = {"files": files, "_ansible_check_mode": check_mode, "_ansible_remote_tmp": str(tmp_path)}
        module = "ansible_collections.gpufleet.cluster.plugins.modules._files"
        done = subprocess.run(
            [sys.executable, "-m", module],
            input=json.dumps({"ANSIBLE_MODULE_ARGS": arguments}, default=str),
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            text=True,
            umask=0o077,
        )
        return json.loads(done.stdout)

    return apply


def file(path, content=b"new\n", mode=0o644):
    return {"path": path, "state": "file", "content": base64.b64encode(content).decode(), "mode": mode}


def test_a_file_and_its_folders_can_be_read_by_all_whatever_the_umask(apply, tmp_path):
    path = tmp_path / "a/b/c"
    assert apply(file(path, b"{{ \xff }}", 0o755))["changed"]
    assert path.read_bytes() == b"{{ \xff }}"
    assert {each.stat().st_mode & 0o777 for each in (path, path.parent, path.parent.parent)} == {0o755}
    assert not apply(file(path, b"{{ \xff }}", 0o755))["changed"]


def test_a_wrong_mode_is_put_right_and_a_link_is_written_through(apply, tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_text("new\n")
    target.chmod(0o666)
    link.symlink_to(target)
    assert (apply(file(link))["changed"], target.stat().st_mode & 0o777) == (True, 0o644)
    apply(file(link, b"newer\n"))
    assert (link.is_symlink(), target.read_text()) == (True, "newer\n")


def test_a_check_run_shows_every_change_and_makes_none(apply, tmp_path):
    old, gone = tmp_path / "old", tmp_path / "gone"
    for path in (old, gone):
        path.write_text("old\n")
    link, folder = {"path": tmp_path / "l", "state": "link", "target": "x"}, tmp_path / "f"
    others = [{"path": gone, "state": "absent"}, {"path": folder, "state": "directory", "owner": "root"}]
    first, *rest = apply(file(old), file(tmp_path / "p", b"\0"), link, *others, check_mode=True)["diff"]
    assert (first["before"], first["after"], len(rest)) == ("old\n", "new\n", 4)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old": "old\n", "gone": "old\n"}


def test_a_link_never_takes_the_place_of_a_folder_with_something_in_it(apply, tmp_path):
    (kept := tmp_path / "cuda/bin").mkdir(parents=True)
    result = apply({"path": kept.parent, "state": "link", "target": "cuda-13.0"})
    assert (result["failed"], str(kept.parent) in result["msg"], kept.is_dir()) == (True, True, True)


def test_removing_a_link_leaves_what_it_points_to(apply, tmp_path):
    (kept := tmp_path / "real/data").mkdir(parents=True)
    (link := tmp_path / "link").symlink_to(kept.parent)
    assert apply({"path": link, "state": "absent"})["changed"]
    assert (link.is_symlink(), kept.is_dir()) == (False, True)
