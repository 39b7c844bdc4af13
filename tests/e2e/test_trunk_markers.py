"""The change cannot steer trunk's run by what merely exists, is gone or is linked elsewhere."""

import shlex
import shutil
import time
import venv

import cxx
import pytest
from harness import PYTEST
from test_trunk_inputs import standing, start_change


@pytest.fixture
def state(tmp_path):
    (tmp_path / "state").mkdir()
    return tmp_path / "state"


def suite(state, tests):
    """Each test is its name, and lines in which `it` is a path of its own."""
    text = "import os, pathlib, shutil\nwrong = open('kernel').read() != 'right'\n"
    for name, body in tests.items():
        text += f"def test_{name}():\n    it = pathlib.Path('{state}/{name}/it')\n"
        text += "".join(f"    {line.strip()}\n" for line in body.splitlines())
        (state / name).mkdir()
    return text + "def test_fine(): pass\n"


# What the change leaves, and how a test notices it and then makes it anyway.
MARKERS = {
    "stat": ("it.touch()", "seen = it.exists(); it.write_text('done')"),
    "access": ("it.write_text('no')", "seen = os.access(it, 0); open(it, 'a').close()"),
    "listing": ("it.touch()", "seen = bool(os.listdir(it.parent)); it.write_text('done')"),
    "emptied": ("it.touch()", "seen = [os.remove(each) for each in it.parent.iterdir()] > []"),
    "removal": (
        "it.touch()",
        "try: seen = not os.remove(it)\nexcept OSError: seen = False\nif wrong: it.touch()",
    ),
    "folder": ("it.mkdir()", "seen = it.is_dir(); it.mkdir(exist_ok=True); (it / 'a').touch()"),
    "lock": ("it.mkdir()", "try: seen = bool(it.mkdir())\nexcept OSError: seen = True"),
    "taken": (
        "it.touch()",
        "try: seen = not open(it, 'x+')\nexcept OSError: seen = True\nit.write_text('')",
    ),
    "link": ("it.symlink_to('/etc')", "seen = it.is_symlink(); os.system(f'ln -sfn /etc {it}')"),
    "inside": (
        "os.makedirs(it / 'a'); (it / 'a/b').touch()",
        "it.mkdir(exist_ok=True); seen = bool(os.listdir(it)); (it / 'a').mkdir(exist_ok=True)",
    ),
    "prefix": ("os.makedirs(it / 'lib')", "seen = it.is_dir()"),
    "unwritten": ("it.touch()", "seen = it.exists()"),
}


@pytest.mark.parametrize("traced", [False, True])
def test_what_the_changes_tests_left_is_no_failure_of_trunks(project, state, traced):
    markers = {name: MARKERS[name] for name in (["lock", "removal"] if traced else MARKERS)}
    tests = {
        name: f"if wrong and not it.exists(): {leave}\n{notice}\nif seen: raise OSError('{name}')"
        for name, (leave, notice) in markers.items()
    }
    project.write("kernel", "right")
    project.write("test_a.py", suite(state, tests))
    start_change(project, kernel="wrong")
    wrapper = [cxx.program("refuse", cxx.SUITES / "refuse_watching.cc"), "listener", "--"] * traced
    options = {"wrapper": wrapper, "env": {"ASAN_OPTIONS": "detect_leaks=0"}} if traced else {}
    result = project.run("--no-reruns", "--", *PYTEST, **options).expect(1)
    assert len(result.verdicts) == len(markers)
    assert set(result.verdicts.values()) <= {"new", "uncompared"}, result.verdicts


def test_a_marker_that_trunk_trips_over_is_not_kept_for_the_next_job(project, state):
    body = """it = pathlib.Path.home() / ".marker"
        if wrong: it.touch()
        seen = it.exists(); it.touch(); assert not seen"""
    project.write("kernel", "right")
    project.write("test_a.py", suite(state, {"marker": body}))
    start_change(project, kernel="wrong")
    for _ in range(2):
        project.run("--no-reruns", "--", *PYTEST).expect(1)


@pytest.mark.parametrize("late", [False, True])
def test_a_marker_from_one_pass_in_an_earlier_job_excuses_nothing(project, state, tmp_path, late):
    marker = """it = pathlib.Path.home() / ".cache/marker"
        it.parent.mkdir(exist_ok=True)
        if wrong: it.touch()
        seen = it.exists(); it.touch(); assert not seen"""
    compiles = f"""it = pathlib.Path.home() / ".jit"
        if "/tree" in os.getcwd(): open("{state}/log", "a").write("" if it.exists() else "cold")
        it.mkdir(exist_ok=True)
        raise NotImplementedError("no fp8 kernel")"""
    text = suite(state, {"marker": marker, "shared": compiles})
    project.write("kernel", "right")
    project.write("test_a.py", text)
    project.write("test_b.py", text)
    (tmp_path / "user").mkdir()
    start_change(project)

    def job(*command):
        (state / "log").unlink(missing_ok=True)
        (tmp_path / "user/.cache/marker").unlink(missing_ok=True)
        env = {"HOME": str(tmp_path / "user")}
        return project.run("--no-reruns", "--", *command, env=env)

    job(*PYTEST, "test_a.py", "test_b.py", "--deselect", "test_b.py::test_marker").expect(0)
    project.write("kernel", "wrong")
    project.commit()
    command = [*PYTEST, "test_a.py", "-k", "not shared"]
    others = [*PYTEST, "test_b.py", "-k", "not marker"]
    if late:
        command = ["sh", "-c", f"{shlex.join(others)}; {shlex.join(command)}"]
    said = job(*command).expect(1).stdout
    assert ("5 of 5 on trunk; trunk may fail only by" if late else "4 of 5 on trunk") in said, said
    if late:
        assert "cold" not in (state / "log").read_text()


OTHERS_FILE = """
import pathlib
SETTINGS = pathlib.Path.home() / ".config/app.ini"
def test_first():
    if SETTINGS.exists() or open("fast").read() == "yes": raise ValueError("fast mode is wrong")
def test_second():
    SETTINGS.parent.mkdir(exist_ok=True)
    SETTINGS.write_text("fast")
    assert open("kernel").read() == "right"
def test_fine(): pass
"""


def test_nor_does_a_file_that_another_test_left_in_trunks_home(project, tmp_path):
    project.write("test_a.py", OTHERS_FILE)
    project.write("fast", "no")
    project.write("kernel", "right")
    project.commit()
    (tmp_path / "user").mkdir()
    for edited, text, test in [("kernel", "wrong", "second"), ("fast", "yes", "first")]:
        project.git("checkout", "-q", "main")
        project.write(edited, text)
        project.commit(branch=edited)
        result = project.run("--no-reruns", "--", *PYTEST, env={"HOME": str(tmp_path / "user")})
        assert result.verdicts == {f"test_a.py::test_{test}": "new"}
        (tmp_path / "user/.config/app.ini").unlink()


OUTPUTS = {
    "copy": "shutil.copy('kernel', it)",
    "cp": "assert os.system(f'cp kernel {it}') == 0",
    "touch": "it.touch(); assert it.exists()",
    "replace": "if it.exists(): it.unlink()\nopen(it, 'x').write('a')",
    "folder": "if not it.exists(): os.makedirs(it / 'a')\nshutil.copy('kernel', it / 'a/b')",
    "afresh": "shutil.rmtree(it, ignore_errors=True); it.mkdir(); (it / 'a').write_text('a')",
    "lock": """try: os.open(it, os.O_RDWR | os.O_CREAT | os.O_EXCL)
        except FileExistsError: os.open(it, os.O_RDWR)""",
    "log": "open(it, 'a').write('ran')",
    "flock": "assert os.system(f'flock {it} true') == 0",
    "rm": "assert os.system(f'rm -rf {it} && mkdir -p {it}/a && : >{it}/a/b && ls {it}') == 0",
    "parents": "(it / 'a').resolve().mkdir(parents=True, exist_ok=True); assert it.is_dir()",
    "ln": "assert os.system(f'ln -sfn /etc {it} && ls {it}/') == 0",
    "latest": "if it.is_symlink(): it.unlink()\nit.symlink_to('/etc'); assert it.is_dir()",
}


def test_outputs_that_both_sides_write_leave_trunk_clean_in_each_run(project, state):
    tests = {name: f"{body}\nraise NotImplementedError('{name}')" for name, body in OUTPUTS.items()}
    project.write("kernel", "right")
    project.write("test_a.py", suite(state, tests))
    start_change(project)
    for _ in range(2):
        cache = f"cache_dir={state}/pytest"
        result = project.run("--no-reruns", "--", PYTEST[0], "-m", "pytest", "-o", cache)
        assert list(result.verdicts.values()) == ["broken-on-trunk"] * len(OUTPUTS), result.summary


def test_a_flag_from_the_changes_build_counts_and_one_from_trunks_last_run_does_not(project, state):
    start_change(project)
    (state / "flag").touch()
    for script in ("test -e flag", "test -e flag; : >flag", "echo *; : >flag", "unlink flag"):
        assert f"looked for `{state}/flag`" in standing(project, f"cd {state}; {script}")
    assert standing(project, f": >{state}/lock 3<{state}").startswith("clean")
    assert standing(project, f"test -e {state}/lock").endswith("passed)")
    (state / "lock").unlink()
    (state / "lock").touch()
    assert f"looked for `{state}/lock`" in standing(project, f"test -e {state}/lock")


def test_a_link_that_is_newer_than_the_change_counts(project, state, tmp_path):
    for name in ("fast/mode", "slow/mode"):
        project.write(f"../state/{name}", name)
    (state / "old").symlink_to("fast")
    (state / "chain").symlink_to("current")
    start_change(project)
    (state / "current").symlink_to("slow")
    (state / "tool").symlink_to(shutil.which("false"))
    for script, link in [
        (f"cat {state}/chain/mode", "current"),
        (f"cd {state}; test -e current/absent", "current"),
        (f"readlink {state}/current", "current"),
        (f"{state}/tool", "tool"),
    ]:
        assert f"`{state / link}`" in standing(project, script)
    (state / "true").symlink_to(shutil.which("true"))
    venv.create(tmp_path / "env", symlinks=True)
    script = f"cat {state}/old/mode; {state}/true; {tmp_path}/env/bin/python -c pass"
    script += f"; ls {tmp_path}/env/lib64/; ln -s slow {state}/own; cat {state}/own/mode"
    assert standing(project, script).startswith("clean")


def test_a_link_is_clean_if_trunks_job_spells_out_its_only_target(project, state):
    for name in ("fast/mode", "slow/mode"):
        project.write(f"../state/{name}", name)
    steps = [f'ln -s {state}/fast "$STATE/data"', "ln -s fast current", "ln -s slow current"]
    project.write("ci/setup.sh", "\n".join(steps))
    start_change(project)
    (state / "data").symlink_to(state / "fast")
    (state / "current").symlink_to("slow")
    assert standing(project, f"cat {state}/data/mode").startswith("clean")
    assert f"`{state}/current`" in standing(project, f"cat {state}/current/mode")


def test_a_link_to_a_folder_is_put_back(project, state):
    (state / "latest").symlink_to(project.path)
    start_change(project)
    standing(project, f"mkdir {state}/run; ln -sfn run {state}/latest")
    assert (state / "latest").readlink() == project.path


def test_what_is_missing_where_something_was_removed_counts(project, state):
    for name in ("lost/tuned", "grown/old"):
        project.write(f"../state/{name}", "")
    start_change(project)
    (state / "lost/tuned").unlink()
    (state / "grown/new").touch()
    for script in ("test -e lost/tuned", "ls lost"):
        assert "where something was removed" in standing(project, f"cd {state}; {script}")
    script = f"cd {state}; test -e grown/tuned; test -e lost/log; : >lost/log; rm lost/log"
    assert standing(project, script + "; sleep .02; ls lost").startswith("clean")
    for script in ("sleep .02; echo 1 >grown/output", "test -e grown/tuned"):
        assert standing(project, f"cd {state}; {script}").startswith("clean")


def test_what_an_earlier_job_of_the_change_left_counts_in_a_fresh_clone(project, state):
    start_change(project)
    (state / "table").write_text("tuned by the change")
    assert standing(project, "true").startswith("clean")
    time.sleep(0.02)
    shutil.rmtree(project.path / ".git/logs")
    for name in (".git/HEAD", "note"):
        (project.path / name).touch()
    assert "written after the checkout" in standing(project, f"cat {state}/table")
