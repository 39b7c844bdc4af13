"""A trunk run must not import the change, however the project was installed."""

import json
import shutil
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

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
    return site


def verdicts(project):
    command = [project.path / ".venv/bin/python", "-m", "pytest", "-p", "no:cacheprovider"]
    command += ["tests/test_a.py", "tests/test_added.py"]
    result = project.run("--base", "main", "--build", "true", "--", *command).expect(1)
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
    record.mkdir()
    (record / "RECORD").write_text("third_party.py,,\n")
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


def test_a_build_script_that_installs_trunk_over_the_change_is_not_trusted(project, site):
    package = '[project]\nname = "kernels"\nversion = "1"\n'
    project.git("checkout", "-q", "main")
    project.write("pyproject.toml", package)
    pip = f"{project.path}/.venv/bin/python -m pip install --no-index --no-build-isolation"
    project.write("build.sh", f"{pip} --disable-pip-version-check -e .")
    project.commit()
    project.git("checkout", "-q", "change")
    project.git("merge", "-q", "--no-edit", "main")
    assert project.call("sh", "build.sh").returncode == 0
    command = [".venv/bin/python", "-m", "pytest", "tests/test_a.py", "-k", "regressed"]
    words = ["--base", "main", "--build", "sh build.sh", "--", *command]

    assert "installed itself" in project.run(*words).expect(1).output
    # Now the tests import trunk's code, and pass.
    assert "installed itself" in project.run("--", *command).expect(3).summary
    assert project.call("sh", "build.sh").returncode == 0
    assert "installed itself" not in project.run(*words).expect(1).output
