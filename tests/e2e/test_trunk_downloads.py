"""Trunk shares what was downloaded, and nothing that the change's code put in the same caches."""

import hashlib
import os
import shutil

import pytest
from harness import PYTEST
from test_trunk_inputs import OLD, standing, start_change

HUB = ".cache/huggingface/hub"
CACHED = """
    import os, pathlib, lib
    def test_table():
        file = pathlib.Path(os.path.expandvars("{}")) / "tables/squares"
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(str(lib.square(3)))
        assert file.read_text() == "9"
    def test_fine(): pass
    """


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def hub_download(hub, name, text, digest):
    put(hub / f"models--a--b/blobs/{digest}", text)
    put(hub / "models--a--b/refs/main", "c0ffee")
    (hub / "models--a--b/snapshots/c0ffee").mkdir(parents=True, exist_ok=True)
    (hub / f"models--a--b/snapshots/c0ffee/{name}").symlink_to(f"../../blobs/{digest}")


@pytest.mark.parametrize("cache", [f"$HOME/{HUB}", "$TORCH_HOME/hub"])
def test_trunk_computes_for_itself_what_the_change_left_in_a_download_cache(project, cache):
    project.env["TORCH_HOME"] = str(project.path / "torch")
    project.write(".gitignore", "torch\n")
    project.write("lib.py", "def square(x): return x * x")
    project.write("test_a.py", CACHED.format(cache))
    start_change(project, **{"lib.py": "def square(x): return x + x + 0"})
    result = project.run("--no-reruns", "--", *PYTEST).expect(1)
    assert result.verdicts == {"test_a.py::test_table": "new"}


def test_trunk_sees_only_proven_downloads(project, tmp_path):
    home, models = tmp_path / "home", tmp_path / "models"
    put(home / "nltk_data/corpora/old", "old")
    put(models / "accelerate/config", "old")
    start_change(project)
    hub_download(models / "hub", "weights", "large", sha256("large"))
    hub_download(models / "hub", "config", "{}", hashlib.sha1(b"blob 2\0{}").hexdigest())
    hub_download(models / "hub", "overwritten", "tuned", sha256("as published"))
    put(models / "token", "made up")
    put(home / f".cache/torch/hub/checkpoints/net-{sha256('net')[:8]}.pth", "net")
    put(home / ".cache/torch/hub/checkpoints/net-0123abcd.pth", "computed")
    put(home / "nltk_data/computed/done", "")
    os.utime(put(home / ".keras/datasets/restored", "by CI's cache"), (OLD, OLD))
    script = """set -e; cat ~/nltk_data/corpora/old ~/.keras/datasets/restored; cd $HF_HOME
        cat token accelerate/config; cd hub/models--a--b; cd snapshots/$(cat refs/main); cat *
        test "$(echo *)" = "config weights"; test ! -e ~/nltk_data/computed
        test "$(cat ~/.cache/torch/hub/checkpoints/*)" = net"""
    said = standing(project, script, env={"HF_HOME": str(models)})
    assert said.startswith("clean") and said.endswith("passed)")


def test_an_unproven_file_taints_a_run_that_reaches_it_another_way(project, tmp_path):
    pip = put(tmp_path / "pip/_internal/cache.py", "")
    start_change(project)
    hub, store = tmp_path / "home" / HUB, put(tmp_path / "home/.cache/pip/entry", "new")
    hub_download(hub, "weights", "large", sha256("large"))
    lock = put(hub / ".locks/a.lock", "")
    assert standing(project, f"cat {hub}/*/blobs/*; : >{lock}").startswith("clean")
    for path in (put(hub / "table", "computed"), store):
        assert f"`{path}`, which is new in a download cache" in standing(project, f"cat {path}")
    install = f"cat {pip} {store}"
    assert standing(project, install, "--build", install).startswith("clean")
    assert "its build used" in standing(project, "true", "--build", f"cat {store}")


def test_a_store_gives_away_the_change_under_any_name(project, tmp_path):
    pip, cache = put(tmp_path / "pip/_internal/cache.py", ""), tmp_path / "home/.cache"
    project.write("src/ops.py", "old")
    put(tmp_path / "other/ops.py", "as long as the change's, and not the same")
    start_change(project, **{"src/ops.py": "an edited kernel, long enough to tell by."})

    def pack(folder, kind):
        packed = shutil.make_archive(str(tmp_path / "packed"), kind, folder)
        return shutil.move(packed, put(cache / f"pip/http/{folder.name}-{kind}", ""))

    for kind in ("zip", "gztar"):
        entry = pack(project.path / "src", kind)
        assert "a copy of the change's code" in standing(project, f"cat {pip} {entry} | wc")
    for name, url in [("ours", "file:///dist/a.tar.gz"), ("theirs", "https://example.test/a")]:
        put(cache / f"pip/wheels/{name}/origin.json", f'{{"url": "{url}"}}')
    for built in ("pip/wheels/ours/a-1.whl", "uv/sdists-v9/path/0a/revision.rev"):
        assert "an installed copy" in standing(project, f"cat {pip} {put(cache / built, 'built')}")
    theirs = [pack(tmp_path / "other", kind) for kind in ("zip", "gztar")]
    theirs += [put(cache / "pip/wheels/theirs/a-1.whl", "PK\3\4" + "cut short" * 9)]
    assert standing(project, f"cat {pip} {' '.join(map(str, theirs))} | wc").startswith("clean")


def test_a_stored_wheel_is_trunks_own_once_its_build_gives_the_same(project, tmp_path):
    uv, store = put(tmp_path / "bin/uv", ""), tmp_path / "home/.cache/uv"
    project.write("kernels/__init__.py", "")
    project.write("kernels/ops.py", "pass\n")
    start_change(project)
    wheel, built = store / "archive-v0/a", store / "sdists-v9/path/0a"
    shutil.copytree(project.path / "kernels", wheel / "kernels")
    install = f"cat {uv} {wheel}/kernels/ops.py"
    assert "an installed copy" in standing(project, "true", "--build", install)
    build = f"mkdir -p {built} && ln -s {wheel} {built}/kernels && {install}"
    assert standing(project, "true", "--build", build).startswith("clean")


def test_what_trunk_writes_in_a_download_cache_stays_its_own(project, tmp_path):
    hub = tmp_path / "home" / HUB
    index = put(hub / "index", "old\n")
    start_change(project)
    script = f"set -e; cd ~/{HUB}; echo 1 >table; echo more >>index; grep old index"
    said = standing(project, script)
    assert said.startswith("clean") and said.endswith("passed)")
    assert list(hub.iterdir()) == [index] and index.read_text() == "old\n"
    assert "kept from writing" in standing(project, f"echo 1 >{hub}/table")
