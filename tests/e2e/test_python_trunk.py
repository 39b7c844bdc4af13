"""A trunk run must not import the change, however the project was installed."""

import json
import shutil
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from harness import PYTEST

TESTS = """
    import subprocess, sys, kernels

    def test_regressed(): assert kernels.ANSWER == 42
    def test_always_broken(): assert kernels.OTHER == 1
    def test_regressed_in_a_child():
        child = [sys.executable, "-c", "import kernels; print(kernels.ANSWER)"]
        assert int(subprocess.check_output(child)) == 42
"""


@pytest.fixture
def site(project):
    """The site-packages of an environment inside the checkout, which holds a regression."""
    project.write(".gitignore", ".venv/\n__pycache__/\n")
    project.write("src/kernels/__init__.py", "ANSWER = 42\nOTHER = 0\n")
    project.write("tests/test_a.py", "    import third_party" + TESTS)
    project.commit()
    project.write("src/kernels/__init__.py", "ANSWER = 41\nOTHER = 0\n")
    project.write("tests/test_added.py", "def test_added(): assert False\n")
    project.commit(branch="change")
    venv.create(project.path / ".venv", symlinks=True)
    site = next(project.path.glob(".venv/lib/*/site-packages"))
    (site / "tools.pth").write_text(sysconfig.get_path("purelib") + "\n")
    (site / "third_party.py").write_text("")
    (site / "third_party-1.dist-info").mkdir()
    (site / "third_party-1.dist-info/RECORD").write_text("third_party.py,,\n")
    return site


def verdicts(project):
    command = [project.path / ".venv/bin/python", "-m", "pytest", "-p", "no:cacheprovider"]
    command += ["tests/test_a.py", "tests/test_added.py"]
    result = project.run("--base", "main", "--no-reruns", "--", *command).expect(1)
    return {name.partition("::")[2]: verdict for name, verdict in result.verdicts.items()}


def install_with_a_path_file(project, site):
    (site / "kernels.pth").write_text(f"{project.path / 'src'}\n")


def install_with_setuptools_finder(project, site):
    code = (
        "import sys; from setuptools.command.editable_wheel import _finder_template as t;"
        "print(t('__editable__.kernels.finder', {'kernels': sys.argv[1]}, {}))"
    )
    finder = project.call(sys.executable, "-c", code, project.path / "src/kernels")
    assert finder.returncode == 0, finder.stderr
    name = "__editable___kernels_finder"
    (site / f"{name}.py").write_text(finder.stdout)
    (site / "__editable__.kernels.pth").write_text(f"import {name}; {name}.install()\n")


@pytest.mark.parametrize("install", [install_with_a_path_file, install_with_setuptools_finder])
def test_an_editable_install_is_mapped_to_the_worktree(project, site, install):
    install(project, site)
    assert verdicts(project) == {
        "test_regressed": "new",
        "test_regressed_in_a_child": "new",
        "test_always_broken": "broken-on-trunk",
        "test_added": "new",
    }


def test_a_copy_of_the_change_in_site_packages_excuses_nothing(project, site):
    shutil.copytree(project.path / "src/kernels", site / "kernels")
    found = verdicts(project)
    assert found["test_regressed"] == found["test_always_broken"] == "uncompared"


def test_a_module_built_from_the_checkout_excuses_nothing(project, site):
    install_with_a_path_file(project, site)
    record = site / "third_party-1.dist-info"
    (record / "direct_url.json").write_text(json.dumps({"url": Path(project.path).as_uri()}))
    assert verdicts(project)["test_always_broken"] == "uncompared"


def test_an_install_that_only_a_child_imports_is_not_taken_for_trunk(project, site):
    project.git("checkout", "-q", "main")
    project.write(
        "tests/test_child.py",
        """
        import subprocess, sys
        def test_child():
            child = [sys.executable, "-c", "import kernels; print(kernels.ANSWER)"]
            assert int(subprocess.check_output(child)) == 42
        """,
    )
    project.commit()
    project.git("checkout", "-q", "change")
    project.git("merge", "-q", "--no-edit", "main")
    shutil.copytree(project.path / "src/kernels", site / "kernels")
    command = [project.path / ".venv/bin/python", "-m", "pytest", "tests/test_child.py"]
    result = project.run("--base", "main", "--build", "true", "--no-reruns", "--", *command)
    assert result.expect(1).verdicts == {"tests/test_child.py::test_child": "uncompared"}


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_trunks_install_lands_in_a_layer_and_the_change_stays(project, tmp_path, installer):
    """The environment is named by its absolute path, and both wheels have the same version."""
    venv.create(tmp_path / "env", symlinks=True)
    python = tmp_path / "env/bin/python"
    site = next(tmp_path.glob("env/lib/*/site-packages"))
    (site / "tools.pth").write_text(sysconfig.get_path("purelib") + "\n")
    info = "kernels-1.dist-info"
    project.write(
        f"src/{info}/METADATA",
        "Metadata-Version: 2.1\nName: kernels\nVersion: 1\nRequires-Dist: pytest\n",
    )
    project.write(f"src/{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
    project.write(f"src/{info}/RECORD", "")
    project.write("pyproject.toml", '[project]\nname = "kernels"\n')
    project.write("src/kernels/__init__.py", "ANSWER = 42\nOTHER = 0\n")
    project.write("tests/test_a.py", TESTS)
    project.commit()
    project.write("src/kernels/__init__.py", "ANSWER = 41\nOTHER = 0\n")
    project.commit(branch="change")
    wheel = "kernels-1-py3-none-any.whl"
    pack = f"cd src && {python} -m zipfile -c ../{wheel} * && cd .."
    uv = f"uv pip install --no-index --python {python}"
    install = uv if installer == "uv" else f"{python} -m pip install --no-index"
    assert project.call("sh", "-c", f"{pack} && {uv} --no-deps {wheel}").returncode == 0
    words = ["--no-reruns", "--build", f"{pack} && {install} {wheel}", "--", python, *PYTEST[1:]]
    found = project.run(*words).expect(1).verdicts
    assert list(found.values()) == ["new", "broken-on-trunk", "new"]
    assert "41" in (site / "kernels/__init__.py").read_text()


def test_trunks_editable_finder_replaces_both_of_the_changes(project, tmp_path):
    """meson-python's path file adds a finder each time that it runs."""
    venv.create(tmp_path / "env", symlinks=True)
    python = tmp_path / "env/bin/python"
    site = next(tmp_path.glob("env/lib/*/site-packages"))
    (site / "tools.pth").write_text(sysconfig.get_path("purelib") + "\n")
    project.write(
        "loader.in",
        """
        import importlib.util, sys
        class Finder:
            def find_spec(self, name, path, target=None):
                if name == "kernels":
                    return importlib.util.spec_from_file_location(name, "ROOT/src/kernels.py")
        def init(): sys.meta_path[:0] = [Finder(), Finder()]
        """,
    )
    project.write(
        "setup.py",
        """
        import os, pathlib, sysconfig
        site, name = pathlib.Path(sysconfig.get_path("purelib")), "_kernels_editable_loader"
        (site / "kernels-1.dist-info").mkdir()
        (site / "kernels-editable.pth").write_text(f"import {name}; {name}.init()")
        (site / f"{name}.py").write_text(open("loader.in").read().replace("ROOT", os.getcwd()))
        """,
    )
    project.write("pyproject.toml", '[project]\nname = "kernels"\n')
    project.write("src/kernels.py", "ANSWER = 42\nOTHER = 0\n")
    project.write("tests/test_a.py", TESTS)
    project.commit()
    project.write("src/kernels.py", "ANSWER = 41\nOTHER = 0\n")
    project.commit(branch="change")
    assert project.call(python, "setup.py").returncode == 0
    words = ["--no-reruns", "--build", f"{python} setup.py", "--", python, *PYTEST[1:]]
    found = project.run(*words).expect(1).verdicts
    assert list(found.values()) == ["new", "broken-on-trunk", "new"]


RECIPES = {
    "setup.py": "setup(ext_modules=[Extension('fast', ['pkg/fast.c'], optional=1)])",
    "build.py": "ext_modules = [Extension('fast', ['pkg/fast.c'], include_dirs=['include'])]",
    "Makefile": "fast.so: $(wildcard pkg/*.c)\n\t-cc -shared -o $@ $^",
    "pkg/CMakeLists.txt": "add_library(fast MODULE fast.c)",
}


@pytest.mark.parametrize(
    ("recipe", "edited", "verdict"),
    [
        ("setup.py", "pkg/fast.c", "uncompared"),
        ("setup.py", "jit/sum.cu", "broken-on-trunk"),
        ("setup.py", "jit/sum.cuh", "broken-on-trunk"),
        ("setup.py", "pkg/detail/sum.inl", "uncompared"),
        ("build.py", "include/fast/api.h", "uncompared"),
        ("Makefile", "pkg/fast.h", "uncompared"),
        ("pkg/CMakeLists.txt", "pkg/CMakeLists.txt", "uncompared"),
    ],
)
def test_a_plain_checkout_cannot_excuse_an_extension_that_did_not_compile(
    project, recipe, edited, verdict
):
    project.write(recipe, RECIPES[recipe])
    for name in ("pkg/__init__.py", "pkg/fast.c", "pkg/fast.h", "jit/sum.cu"):
        project.write(name, "")
    project.write(
        "test_a.py",
        """
        from importlib.util import find_spec
        def test_compiled(): assert find_spec("fast") is not None
        def test_fine(): pass
        """,
    )
    project.commit()
    project.write(edited, "no C")
    project.commit(branch="change")
    result = project.run("--no-reruns", "--", *PYTEST)
    assert result.verdicts == {"test_a.py::test_compiled": verdict}


def test_a_plain_checkout_says_what_it_lacks(project):
    project.write(".gitignore", "_version.py\n")
    project.write("pkg/__init__.py", "")
    project.write("pkg/_version.py", "")
    project.write("test_a.py", "import pkg._version\ndef test_imports(): assert 1 == 2\n")
    skips = "import pytest\npytest.importorskip('pkg._version')\ndef test_skips(): assert 1 == 2\n"
    project.write("test_b.py", skips)
    project.commit()
    project.write("test_c.py", "def test_added(): assert 1 == 2\n")
    project.commit(branch="change")
    result = project.run("--no-reruns", "--", *PYTEST).expect(1)
    assert list(result.verdicts.values()) == ["uncompared", "uncompared", "new"]
    assert "pkg._version" in result.tests["test_a.py::test_imports"]["evidence"]
    result = project.run("--no-reruns", "--no-trunk", "--", *PYTEST).expect(1)
    assert set(result.verdicts.values()) == {"uncompared"}
