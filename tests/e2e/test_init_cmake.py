"""`culprit init` gives trunk's build the options that the user's CMake folder was made with."""

import json
import re
import shlex
import shutil
import venv

import pytest

DECLARATIONS = r"""
    option(CUDA "Use the GPU (slow)" OFF)
    OPTION ( DOCS "Say \"yes\" # here" )
    include(CMakeDependentOption)
    cmake_dependent_option(FAST "Fast" ON "NOT MISSING" OFF)
    # set(TILE 32 CACHE STRING "")
    #[=[
    set(TILE 32 CACHE STRING "")
    ]=]
    Set (
        TILE # the size
        "16" CACHE STRING "Tile size")
    set(SIZES 1 2 CACHE STRING [[Sizes )]])
    macro(own_option name help default)
        option(${name} "${help}" ${default})
    endmacro()
    own_option(WRAPPED "A help that is so long that the cache has to wrap it onto a second line" ON)
    include(cmake/paths.cmake)
    add_subdirectory(third_party/a/b/c/d)
    include(CTest)
"""


def configure(project, body, *given, languages="NONE"):
    head = f"cmake_minimum_required(VERSION 3.18)\nproject(p {languages})\nenable_testing()\n"
    project.write("CMakeLists.txt", head + body)
    done = project.call("cmake", "-B", "build", *given)
    assert done.returncode == 0, done.stderr


def options(project):
    (build,) = re.findall(r'"build": (".*")', project.culprit("init", "--print").stdout)
    words = shlex.split(json.loads(build))
    assert words[:5] == ["cmake", "-S", ".", "-B", "build"]
    return sorted(words[5 : words.index("&&")])


@pytest.mark.parametrize(
    "chosen",
    [
        "",
        "-DCUDA=ON -DDOCS=ON -DFAST=OFF -DTILE=32 -DSIZES=1;3 -DWRAPPED=OFF -DSDK=/opt/b -DDEEP=",
        "-DBUILD_TESTING=OFF -DBUILD_SHARED_LIBS=ON -DCMAKE_CXX_STANDARD=20 -DARCHS=80;90",
        "-DCMAKE_PREFIX_PATH=/opt/a;/opt/b -DTILE:STRING=8 -DOTHER:BOOL=ON",
    ],
)
def test_the_chosen_options_alone_are_copied(project, chosen):
    project.write("cmake/paths.cmake", 'set(SDK /opt/a CACHE PATH "")')
    project.write("third_party/a/b/c/d/CMakeLists.txt", 'set(DEEP x CACHE STRING "")')
    project.write("build/stale.cmake", 'set(TILE 4 CACHE STRING "")')
    configure(project, DECLARATIONS, "-DFAST=yes", "-DTILE=16", *chosen.split())
    assert options(project) == sorted(chosen.split())
    assert "Left out" not in project.culprit("init").expect(0).stdout


def test_a_chosen_compiler_and_generator_are_copied(project):
    project.env.pop("CC", None)
    configure(project, "", languages="C")
    assert not [word for word in options(project) if "COMPILER=" in word or "FLAGS_" in word]
    shutil.rmtree(project.path / "build")
    project.write("tools/compiler", '#!/bin/sh\nexec cc "$@"', executable=True)
    compiler = f"-DCMAKE_C_COMPILER={project.path}/tools/compiler"
    configure(project, "", "-G", "Ninja", compiler, "-DCMAKE_C_FLAGS_DEBUG=-g3", languages="C")
    wanted = {"Ninja", "-DCMAKE_C_COMPILER=$PWD/tools/compiler", "-DCMAKE_C_FLAGS_DEBUG=-g3"}
    assert wanted <= set(options(project))


def test_an_option_with_an_unknown_default_is_copied_or_named(project):
    body = """
        option(GPU "" ${UNIX})
        set(BACKEND ${CMAKE_SYSTEM_NAME} CACHE STRING "")
        set(DATA ${CMAKE_SOURCE_DIR}/data CACHE PATH "")
        foreach(number RANGE 9)
            option(PART_${number} "" OFF)
        endforeach()
    """
    configure(project, body, "-DGPU=OFF", "-DBACKEND=hip", "-DDATA=/opt/sets", "-DPART_9=ON")
    assert options(project) == ["-DDATA=/opt/sets", "-DGPU=OFF"]
    assert re.search("BACKEND, PART_0, .* and 5 more", project.culprit("init").expect(0).stdout)
    assert "PART_9" in (project.path / "culprit.json").read_text()


def test_secrets_are_named_and_not_written(project):
    plain = ["-DDEFINES=-DMAX_TOKENS=4096", "-DMAX_TOKENS=131072", "-DUSE_KEY_CACHE=ON"]
    secret = {
        "DB_PASSWORD": "7654321",
        "EXTRA": "-DAPI_KEY=abc7654321",
        "MIRROR": "https://ci:pw7654321@127.0.0.1/x",
        "UPLOAD_TOKEN": "hunter7654321",
    }
    configure(project, "", *plain, *(f"-D{name}={value}" for name, value in secret.items()))
    assert options(project) == plain
    told = project.culprit("init").expect(0).stdout
    assert f"secrets: {', '.join(secret)}\n" in told
    assert "7654321" not in told + (project.path / "culprit.json").read_text()


def test_paths_in_the_checkout_follow_the_tree_that_is_built(project):
    root = project.path
    venv.create(root / ".venv", symlinks=True)
    kept = [f"-DC={root}-other;/mnt{root}", f"-DD={root}/.venv/bin/python"]
    configure(project, "", f"-DA={root};{root}/a b", f"-DB=-I{root}/inc -L{root}/lib", *kept)
    assert options(project) == ["-DA=$PWD;$PWD/a b", "-DB=-I$PWD/inc -L$PWD/lib", *kept]


def test_trunk_is_built_with_the_chosen_value_and_its_own_files(project):
    body = """
        set(TILE 16 CACHE STRING "")
        add_test(NAME fits COMMAND sh -c "test ${TILE} -ge $(cat '${DATA}/least')")
        add_test(NAME other COMMAND true)
    """
    project.write(".gitignore", "build\nculprit-out\n.culprit\n")
    project.write("data/least", "32")
    configure(project, body, "-DTILE=32", f"-DDATA={project.path}/data")
    project.commit()
    project.culprit("init").expect(0)
    project.commit()
    project.write("data/least", "64")
    project.commit(branch="change")
    assert "1 new failure" in project.run().expect(1).stdout
