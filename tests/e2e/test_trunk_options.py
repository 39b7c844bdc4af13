"""A trunk that was configured otherwise than the change excuses nothing."""

import pytest
from repositories import branch_off

CHECK = """#!/bin/sh
[ "$1" -ge "$(cat "$2")" ] && exit
echo 'check.cc:5: error: check failed: the tile is too small' >&2
exit 1
"""
PROJECT = """
cmake_minimum_required(VERSION 3.18)
project(p {languages})
enable_testing()
set(P MY)
set(${{P}}_TILE 16 CACHE STRING "")
mark_as_advanced(${{P}}_TILE)
set(LEAST ${{CMAKE_SOURCE_DIR}}/least CACHE FILEPATH "")
option(FAST "" OFF)
set(KEPT "${{KEPT}}" CACHE INTERNAL "")
add_test(NAME tile COMMAND ${{CMAKE_SOURCE_DIR}}/check ${{MY_TILE}} ${{LEAST}})
add_test(NAME other COMMAND true)
"""


def start(project, least, more="", languages="NONE"):
    project.write(".gitignore", "build\nculprit-out")
    project.write("check", CHECK, executable=True)
    project.write("least", str(least))
    project.write("most", "99")
    project.write("CMakeLists.txt", PROJECT.format(languages=languages) + more)
    branch_off(project)


def run(project, here, on_trunk, folder="build"):
    done = project.call("sh", "-c", f"cmake -B {folder} {here}")
    assert done.returncode == 0, done.stderr
    build = f"cmake -B {folder} {on_trunk}"
    return project.run("--build", build, "--", "ctest", "--test-dir", folder)


def append(project, text):
    project.write("CMakeLists.txt", (project.path / "CMakeLists.txt").read_text() + text)


@pytest.mark.parametrize("folder", ["build", ".", "../beside", "{}/apart"])
def test_an_option_that_trunk_lacks_hides_no_regression(project, tmp_path_factory, folder):
    start(project, 20)
    project.write("least", "40")
    append(project, "message(STATUS ${MY_TILE})")
    folder = folder.format(tmp_path_factory.mktemp("builds"))
    result = run(project, "-DMY_TILE=32", "", folder).expect(1)
    assert result.verdicts == {"tile": "uncompared"}
    assert "was built with another `MY_TILE`" in result.summary


@pytest.mark.parametrize(
    ("here", "on_trunk", "named"),
    [
        ("-DUNDECLARED=1", "", "UNDECLARED"),
        ("", "-DUNDECLARED:INTERNAL=0", "UNDECLARED"),
        ("-C early.txt", "", "EARLY"),
        ("-DFAST=ON", "", "FAST"),
        ("-DFLAGS=-DN=2,-DAT=$(git rev-parse HEAD)", "-DFLAGS=-DN=1,-DAT=none", "FLAGS"),
        ("-DCMAKE_TEST_LAUNCHER=env", "", "CMAKE_TEST_LAUNCHER"),
        ("-DLEAST=$PWD/most", "", "LEAST"),
        ("-DFLAGS=-isystem$PWD/a", "-DFLAGS=-isystem$PWD/b", "FLAGS"),
        ("-DMODELS=/mnt/models", "-DMODELS=$HOME/models", "MODELS"),
        ("-DKEPT=32", "", "KEPT"),
        ("-DDATA=/data/a", "-DDATA=/data/b", "DATA"),
        ("-DFROM=https://a.invalid/x", "-DFROM=https://b.invalid/x", "FROM"),
        ("-DFLAGS='-O3 -I'$PWD", "-DFLAGS='-O2 -I'$PWD", "FLAGS"),
    ],
)
def test_any_difference_counts(project, here, on_trunk, named):
    start(project, 20)
    project.write("early.txt", 'set(EARLY 1 CACHE STRING "")')
    assert f"another `{named}`" in run(project, here, on_trunk).expect(1).summary


def test_but_not_one_that_no_test_can_feel(project):
    stamp = "execute_process(COMMAND git rev-parse --short HEAD OUTPUT_VARIABLE at)\n"
    start(project, 20, stamp + 'set(AT "v1-g${at}" CACHE STRING "")\n', "C")
    append(project, 'option(NEW "" ON)')
    alike = "-DCMAKE_C_FLAGS=-isystem$PWD/include -DMODELS=$HOME/models"
    here = f"{alike} -G Ninja -DFAST=1 -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DCMAKE_C_COMPILER=cc"
    here += " -DSEARCH=/usr -DTOOLS=/usr/bin -DAS_OF=$(git rev-parse HEAD)"
    there = f"{alike} -DFAST=yes -DSEARCH=$DESTDIR/usr\\;/usr -DTOOLS=$TMPDIR/gone/bin"
    result = run(project, here, there).expect(0)
    assert result.verdicts == {"tile": "broken-on-trunk"}


def test_a_pass_on_trunk_still_counts_and_the_option_is_named(project):
    start(project, 10)
    recipe = project.path / "CMakeLists.txt"
    recipe.write_text(recipe.read_text().replace("TILE 16", "TILE 8"))
    result = run(project, "", "").expect(1)
    assert result.verdicts == {"tile": "new"}
    assert "trunk passed, but was built with another `MY_TILE`" in result.summary


@pytest.mark.parametrize(("here", "status"), [("-Dtile=18", 1), ("--prefix /opt --werror", 0)])
def test_so_do_the_options_of_meson(project, here, status):
    project.write("meson_options.txt", "option('tile', type: 'string', value: '16')")
    project.write(
        "meson.build",
        "project('p')\ntest('other', find_program('true'))\n"
        "test('tile', find_program('check'), args: [get_option('tile'), files('least')])",
    )
    start(project, 20)
    project.call("meson", "setup", "build", *here.split())
    result = project.run("--build", "meson setup build", "--", "meson", "test", "-C", "build")
    assert ("another `tile`" in result.expect(status).summary) == bool(status)


CONFIGURE = 'printf "was\\n\\n  $ $0 $*\\n\\nac_cv_env_CC_value=$CC\\n" >config.log'


@pytest.mark.parametrize(
    ("here", "named"),
    [
        ("sh configure {} --with-cache-size=18", "--with-cache-size"),
        ("CC=clang sh configure {}", "CC"),
        ("sh configure {} -DN=2", "CFLAGS"),
        ("sh configure --prefix /opt {} --no-create", None),
    ],
)
def test_and_those_of_a_configure_script(project, here, named):
    alike = 'CFLAGS="-I$PWD/a -I$PWD/b"'
    project.write("configure", CONFIGURE)
    project.write("CTestTestfile.cmake", "add_test(tile check 16 least)\nadd_test(other true)")
    start(project, 20)
    project.call("sh", "-c", here.format(alike))
    result = project.run("--build", f"sh configure {alike}", "--", "ctest").expect(int(bool(named)))
    assert (f"another `{named}`" in result.summary) == bool(named)


def test_the_change_may_have_been_built_under_another_name(project):
    project.write("CTestTestfile.cmake", "add_test(tile check 16 least)\nadd_test(other true)")
    start(project, 20)
    project.call("cmake", "-B", "build/lint")
    project.call("cmake", "-B", "build/own", "-DMY_TILE=18")
    result = project.run("--build", "cmake -B out", "--", "ctest").expect(1)
    assert "another `MY_TILE`" in result.summary


def test_an_option_that_the_change_renames_is_not_given_to_trunk(project):
    start(project, 20)
    recipe = project.path / "CMakeLists.txt"
    recipe.write_text(recipe.read_text().replace("FAST", "MY_FAST"))
    assert "another `FAST`" in run(project, "-DMY_FAST=ON", "-DMY_FAST=ON").expect(1).summary


def test_two_links_to_one_program_may_be_two_compilers(project, tmp_path):
    start(project, 20)
    for name in "gcc", "clang":
        (tmp_path / name).symlink_to("/bin/true")
    result = run(project, f"-DTOOL={tmp_path}/gcc", f"-DTOOL={tmp_path}/clang").expect(1)
    assert "another `TOOL`" in result.summary
