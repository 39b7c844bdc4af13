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


def test_a_program_that_is_still_the_changes_excuses_nothing(project, tmp_path):
    regress(project)
    copy = shutil.copy(project.path / "build/check", tmp_path)
    wrapper = project.write("../wrap.sh", f"exec {project.path}/build/check\n").resolve()
    for command, name in [
        ([copy], f"the change's code, `{copy}`"),
        (["sh", wrapper], str(wrapper)),
    ]:
        result = compare(project, *command)
        assert result.verdict == "uncompared", command
        assert name in " ".join(result.output.split())


def test_an_install_lands_beside_trunks_build_and_is_found_there(project, tmp_path):
    prefix = tmp_path / "prefix"
    rule = f"install:\n\tinstall -D check.in $(DESTDIR)$(PREFIX)/bin/check\nPREFIX={prefix}\n"
    (project.path / "Makefile").write_text(rule)
    regress(project)
    project.call("make", "install")
    build = "make install && make install PREFIX=$PWD/stage && stage/bin/check"
    search = {"PATH": f"{prefix}/bin:{project.env['PATH']}"}
    for command in ([prefix / "bin/check"], ["sh", "-c", "check"]):
        assert compare(project, *command, build=build, env=search).verdict == "new"
    refused = compare(project, prefix / "bin/check", build="make install DESTDIR=")
    assert f"kept from writing to `{prefix}/bin/check`" in " ".join(refused.output.split())
    assert (prefix / "bin/check").read_text() == FAILS


@pytest.mark.parametrize(
    ("folder", "in_shell"),
    [(folder, False) for folder in ("{}/out", "../out", "$BUILD_DIR", "$AREA/out", "~/build")]
    + [(folder, True) for folder in ("{}/out", '"$AREA"/out', "~/out")],
)
def test_trunk_gets_its_own_build_folder_outside_the_checkout(project, tmp_path, folder, in_shell):
    project.write(
        "CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.20)
        project(sums NONE)
        enable_testing()
        configure_file(check.in check COPYONLY)
        add_test(NAME regressed COMMAND sh check)
        add_test(NAME broken COMMAND sh -c "echo AssertionError: wrong sign; exit 1")
        """,
    )
    regress(project)
    env = {"BUILD_DIR": f"{tmp_path}/out", "AREA": str(tmp_path)}
    folder = folder.format(tmp_path)
    build = f"cmake -S . -B {folder}"
    assert project.call("sh", "-c", build, env=env).returncode == 0
    named = project.call("sh", "-c", f"printf %s {folder}", env=env).stdout
    tests = ["sh", "-c", f"cd {folder} && ctest"] if in_shell else ["ctest", "--test-dir", named]
    result = project.run("--no-reruns", "--build", build, "--", *tests, env=env)
    assert result.expect(1).verdicts == {"regressed": "new", "broken": "broken-on-trunk"}


def test_a_search_path_leads_to_trunks_automake_folder(project, tmp_path):
    project.write(
        "configure",
        """
        printf '\\nabs_top_srcdir = %s\\n' "$1" > Makefile
        install "$1/check.in" check
        """,
    )
    regress(project)
    out, root = tmp_path / "out", project.path
    build = f"mkdir -p {out} && cd {out} && sh {root}/configure {root}"
    assert project.call("sh", "-c", build).returncode == 0
    env = {"PATH": f"{project.env['PATH']}:{out}"}
    assert compare(project, "check", build=build, env=env).verdict == "new"


def test_a_link_that_the_build_makes_in_its_home_is_kept(project, tmp_path):
    """Poetry's environment lies there."""
    regress(project)
    project.call("sh", "-c", "mkdir -p ~/.env && ln -s $PWD/build/check ~/.env")
    build = f"{BUILD} && mkdir ~/.env && ln -s $PWD/build/check ~/.env"
    build += f" && echo built >> {tmp_path}/builds"
    for _ in range(2):
        assert compare(project, "sh", "-c", "~/.env/check", build=build).verdict == "new"
    assert (tmp_path / "builds").read_text() == "built\n"


def test_a_kept_build_is_found_as_it_was_left_and_serves_only_its_like(project, tmp_path):
    regress(project)
    build = f"{BUILD} && echo built >> {tmp_path}/builds"

    def builds_after(script, *flags, **env):
        script = f"test ! -e litter && build/check && touch litter && {script}"
        words = ["doctor", "--trunk", "--build", build, *flags, "--", "sh", "-c", script]
        assert "passed)" in project.culprit(*words, env=env).expect(0).stdout
        return (tmp_path / "builds").read_text().count("built")

    assert builds_after("mkdir ~/.jit") == 1
    assert builds_after("test -d ~/.jit && echo exit 1 > build/check", GITHUB_RUN_ID="2") == 1
    assert builds_after("true") == 2
    assert builds_after("true", "--variant", "debug") == 3
    assert builds_after("true", BACKEND="hip") == 4


def test_trunk_is_built_and_run_by_its_own_configuration(project):
    suite = {"name": "unit", "command": "build/check"}
    project.configure(build=BUILD, suites=[suite])
    project.write(".gitignore", "build\n")
    project.write("check.in", '#!/bin/sh\n[ "$1$FUSED" ] || exit 0\necho "Error: sum"; exit 1\n')
    project.commit()
    suites = [suite | {"command": "build/check fast"}, suite | {"name": "added"}]
    project.configure(build="false", env={"FUSED": "1"}, suites=suites)
    project.commit(branch="topic")
    project.call("sh", "-c", BUILD)
    tests = project.run().expect(1).report["tests"]
    assert [test["verdict"] for test in tests] == ["new", "uncompared"]
    assert "has no such suite" in tests[1]["evidence"]


@pytest.mark.parametrize("flag", ["--depth=1", "--filter=blob:none"])
@pytest.mark.usefixtures("libgit2_leaks")
def test_files_that_the_clone_lacks_are_fetched_outside_it(project, flag):
    head = regress(project)
    project.git("checkout", "-q", "-b", "merged", "main")
    project.git("merge", "-q", "--no-ff", "-m", "merge", "topic")
    copy = clone(project, "copy", flag, "-b", "merged")
    copy.call("sh", "-c", BUILD)
    before = contents(copy.path)
    result = compare(copy, "build/check", env=pull_request(project, head))
    assert result.verdict == "new" and "`check.in:2-3`" in result.summary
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
