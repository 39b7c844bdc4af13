"""Building the baseline beside the checkout, and running trunk's program and never the change's."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import Project
from repositories import clone, pull_request

PASSES = "#!/bin/sh\nexit 0\n"
FAILS = "#!/bin/sh\necho 'AssertionError: wrong sum'\nexit 1\n"
BUILD = "mkdir -p build && cp check.in build/check && chmod +x build/check"


def regress(project):
    """The change breaks build/check, and is built."""
    project.write(".gitignore", "build\n.venv\n")
    project.write("check.in", PASSES)
    project.commit()
    project.write("check.in", FAILS)
    head = project.commit(branch="topic")
    project.call("sh", "-c", BUILD)
    return head


def compare(project, *command, build=BUILD, flags=(), **options):
    result = project.run("--build", build, *flags, "--", *command, **options).expect(1)
    (result.verdict,) = result.verdicts.values()
    return result


def kept_builds(project):
    return list(Path(project.env["HOME"]).glob(".cache/culprit-trunk-*/*"))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if "culprit-out" not in path.parts}


def test_the_checkout_is_untouched_and_the_build_is_kept(project, tmp_path):
    regress(project)
    before = contents(project.path)
    build = f"cd {project.path} && {BUILD} && echo built >> {tmp_path}/builds"
    for _ in range(2):
        assert compare(project, "build/check", build=build).verdict == "new"
    assert (tmp_path / "builds").read_text() == "built\n"
    assert contents(project.path) == before


def test_two_runs_share_one_build(project, tmp_path):
    regress(project)
    build = f"sleep 0.3 && {BUILD} && echo built >> {tmp_path}/builds"
    with ThreadPoolExecutor() as pool:
        runs = pool.map(
            lambda out: compare(project, "build/check", build=build, flags=["--out", out]), "ab"
        )
    assert [run.verdict for run in runs] == ["new", "new"]
    assert (tmp_path / "builds").read_text() == "built\n"


def test_a_failed_build_is_quoted_and_never_reused(project, tmp_path):
    regress(project)
    build = f"{BUILD} && cat {tmp_path}/licence"
    result = compare(project, "build/check", build=build)
    assert result.verdict == "uncompared"
    assert "licence: No such file" in result.output
    assert not kept_builds(project)
    (tmp_path / "licence").touch()
    assert compare(project, "build/check", build=build).verdict == "new"


def test_only_a_few_builds_are_kept(project):
    regress(project)
    for number in range(4):
        compare(project, "build/check", build=f"{BUILD} # {number}")
    assert len(kept_builds(project)) == 3


def test_no_home_is_needed(project, tmp_path):
    regress(project)
    env = {"HOME": "/nonexistent", "TMPDIR": str(tmp_path)}
    assert compare(project, "build/check", env=env).verdict == "new"
    assert list(tmp_path.glob("culprit-trunk-*/*/tree/build/check"))


def test_every_way_of_naming_the_program_leads_to_trunks(tmp_path):
    project = Project(tmp_path / "my projé", tmp_path / "home")
    regress(project)
    program = project.path / "build/check"
    (tmp_path / "alias").symlink_to(project.path)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/linked").symlink_to(program)
    search = {"PATH": f"{program.parent}:{tmp_path}/bin:{project.env['PATH']}", "CHECK": program}
    for command in [
        [program],
        [tmp_path / "alias/build/check"],
        ["../my projé/build/check"],
        ["check"],
        ["linked"],
        ["sh", "-c", f"cd '{project.path}' && build/check"],
        ["sh", "-c", 'exec "$CHECK"'],
    ]:
        assert compare(project, *command, env=search).verdict == "new", command


def test_a_virtual_environment_in_the_checkout_is_kept(project):
    regress(project)
    project.write(".venv/pyvenv.cfg", "")
    launcher = project.write(".venv/bin/python", '#!/bin/sh\nexec "$@"\n', executable=True)
    search = {"PATH": f"{launcher.parent}:{project.env['PATH']}"}
    for python in (".venv/bin/python", launcher, "python"):
        assert compare(project, python, "build/check", env=search).verdict == "new"


def test_what_would_still_be_the_changes_is_refused(project, tmp_path):
    regress(project)
    outside = Project(tmp_path / "outside", tmp_path / "home")
    copy = shutil.copy(project.path / "build/check", outside.path)
    wrapper = outside.write("wrap.sh", f"exec {project.path}/build/check\n")
    outside.write("cmake/CMakeCache.txt", f"CMAKE_HOME_DIRECTORY:INTERNAL={project.path}\n")
    installed = {"PATH": f"{outside.path}:{project.env['PATH']}"}
    libraries = {"LD_LIBRARY_PATH": str(outside.path / "cmake")}
    linking = (
        f"mkdir build && ln -s $(echo {str(project.path)[1:]} | sed 's,^,/,')/build/check build"
    )
    for command, options, reason in [
        ([copy], {}, "may have been built from the change"),
        (["env", copy], {}, "may have been built from the change"),
        (["sh", "-c", f"{copy} --all"], {}, "may have been built from the change"),
        (["env", "check"], {"env": installed}, "may have been built from the change"),
        (["sh", wrapper], {}, "names the change's checkout"),
        (["build/check"], {"env": libraries}, "was built from the change"),
        (["build/check"], {"build": linking}, "leads into the change's checkout"),
        (["build/check"], {"build": "pip install -e ."}, "shared Python environment"),
    ]:
        result = compare(project, *command, **options)
        assert result.verdict == "uncompared", command
        assert reason in " ".join(result.output.split())


@pytest.mark.parametrize("flag", ["--depth=1", "--filter=blob:none"])
@pytest.mark.usefixtures("libgit2_leaks")
def test_files_that_the_clone_lacks_are_fetched_outside_it(project, flag):
    head = regress(project)
    project.git("checkout", "-q", "-b", "merged", "main")
    project.git("merge", "-q", "--no-ff", "-m", "merge", "topic")
    copy = clone(project, "copy", flag, "-b", "merged")
    copy.call("sh", "-c", BUILD)
    before = contents(copy.path)
    assert compare(copy, "build/check", env=pull_request(project, head)).verdict == "new"
    assert contents(copy.path) == before


def test_submodules_and_tags_are_as_trunk_has_them(project, tmp_path):
    library = Project(tmp_path / "library", tmp_path / "home")
    library.write("check", PASSES, executable=True)
    library.commit()
    project.commit()
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.path, "lib")
    project.commit()
    project.git("tag", "-a", "-m", "release", "v1")
    project.write("lib/check", FAILS)
    project.git("-C", "lib", "commit", "-qam", "break")
    project.commit(branch="topic")
    assert compare(project, "lib/check", build="git describe | grep -x v1").verdict == "new"


def test_lfs_files_have_their_content(project):
    assert shutil.which("git-lfs"), "git-lfs is not on PATH; scripts/test installs it"
    project.commit()
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "check.in")
    regress(project)
    assert compare(project, "build/check").verdict == "new"
