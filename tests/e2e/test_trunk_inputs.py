"""Every way in which the change can reach trunk's run is seen, and an ordinary run is clean."""

import base64
import hashlib
import json
import os
import shutil
import subprocess
import sys
import time
import zipfile

import cxx
import pytest
from harness import CULPRIT, PYTEST
from processes import start, wait_until

OLD = 1_000_000_000


def start_change(project, **edits):
    """Commits what is there as trunk. A file's time is only as fine as the kernel's tick."""
    project.commit("trunk")
    time.sleep(0.02)
    for name, text in (edits or {"note": "A change that breaks nothing.\n"}).items():
        project.write(name, text)
    project.commit(branch="change")


def standing(project, script, *flags, wrapper=(), **options):
    """What doctor says of a run of the script on trunk."""
    words = [CULPRIT, "doctor", "--trunk", "--build", "true", *flags, "--", "sh", "-c", script]
    done = project.call(*wrapper, *words, **options)
    (line,) = (line for line in done.stdout.splitlines() if "trunk run" in line)
    assert done.returncode == ("clean (" not in line), done.stdout + done.stderr
    return line.partition("sh: ")[2]


def install(site, name, files, version="1.0"):
    info = site / f"{name}-{version}.dist-info"
    info.mkdir(parents=True)
    record = ""
    for path, text in files.items():
        (site / path).parent.mkdir(parents=True, exist_ok=True)
        (site / path).write_text(text)
        digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).rstrip(b"=")
        record += f"{path},sha256={digest.decode()},{len(text)}\n"
    (info / "RECORD").write_text(record)


@pytest.fixture
def checkout(project):
    """The checkout's path in a form that is not moved to trunk's copy."""
    return f"/$(echo {str(project.path)[1:]})"


def test_what_an_ordinary_job_sets_up_after_its_checkout_is_clean(project, tmp_path, checkout):
    home = tmp_path / "home"
    (home / "corpus").mkdir()
    (home / "corpus/old").write_text("a data set")
    project.write("tests/numlib/__init__.py", "")
    project.write("tests/numlib/test_sums.py", "")
    project.write("same.txt", "as on trunk")
    project.configure(shared=["fixtures", "$RESULTS/*.csv"])
    start_change(project)
    site = project.path / ".venv/lib/python3.12/site-packages"
    install(site, "numlib", {"numlib/__init__.py": "", "numlib/sums.py": "x = 1\n"})
    os.utime(site / "numlib/sums.py")
    conda = tmp_path / "conda"
    new = {
        project.path / ".venv/pyvenv.cfg": "",
        project.path / "fixtures/big": "declared",
        tmp_path / "results/a.csv": "declared",
        home / f".cache/huggingface/hub/m/blobs/{hashlib.sha256(b'w').hexdigest()}": "w",
        home / ".gitconfig": "",
        home / ".config/pypoetry/config.toml": "",
        tmp_path / "driver/libcuda.so.580.65.06": "mounted",
        tmp_path / "python/lib/python3.12/json/decoder.py": "standard",
        conda / "lib/libz.so.1": "packaged",
        conda / "conda-meta/zlib-1.3-h0.json": json.dumps({"files": ["lib/libz.so.1"]}),
    }
    for path, text in new.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    script = f"""set -e
        cat ~/corpus/old ~/.cache/huggingface/hub/m/*/* ~/.gitconfig fixtures/big $RESULTS/a.csv
        cat {checkout}/same.txt {site}/numlib/sums.py {tmp_path}/driver/* {conda}/lib/*
        cat {tmp_path}/python/lib/python3.12/json/decoder.py; git log -1
        cat ~/.config/pypoetry/config.toml
        echo 1 >$TMPDIR/a; echo 2 >{tmp_path}/scratch; cat $TMPDIR/a {tmp_path}/scratch"""
    said = standing(project, script, env={"RESULTS": str(tmp_path / "results")})
    assert said.startswith("clean") and said.endswith("passed)")


def test_the_changes_checkout_is_seen_however_it_is_reached(project, checkout):
    project.write("gone", "on trunk")
    project.write("kernel", "old")
    start_change(project, kernel="new")
    project.git("rm", "-q", "gone")
    project.commit()
    for script, name in [
        (f"env -i /bin/cat {checkout}/kernel", "kernel"),
        (f"cat {checkout}/gone", "gone"),
        (f"git -C {checkout} show HEAD:kernel", ".git/"),
    ]:
        assert f"used the change's own `{name}" in standing(project, script)


def test_asking_whether_a_file_of_the_change_exists_is_a_use(project, tmp_path, checkout):
    project.write("gone", "on trunk")
    project.write("kernel", "old")
    start_change(project, kernel="new", **{"new/flag": ""})
    project.git("rm", "-q", "gone")
    project.commit()
    for path in (f"{checkout}/gone", f"{checkout}/new"):
        assert standing(project, f"test -e {path}").startswith("not clean")
    script = (
        f"test -e {checkout}/kernel; test -e {checkout}/never; : >{tmp_path}/a; ls {tmp_path}/a"
    )
    script += f"; cp kernel {project.write('../copy', 'new')}"
    assert standing(project, script).startswith("clean")


def test_what_appeared_elsewhere_counts_unless_something_else_explains_it(project, tmp_path):
    project.write("../data/old", "")
    start_change(project)
    install(tmp_path / "deps", "numlib", {"numlib/sums.py": ""})
    for name in ("flag", "data/new", "made/by/build", "logs/1", "prefix/lib/x", "modules/x.py"):
        project.write(f"../{name}", "")
    project.write("../common/from-the-jobs-set-up", "").parent.chmod(0o1777)
    for name in ("empty", "output"):
        (tmp_path / name).mkdir()
    env = {"T": str(tmp_path), "PYTHONPATH": str(tmp_path / "modules")}
    for name in ("flag", "empty", "made"):
        said = standing(project, f"test -e $T/{name}", env=env)
        assert f"looked for `{tmp_path / name}`, which appeared" in said
    assert f"`{tmp_path}/data/new`" in standing(project, "echo $T/data/*", env=env)
    script = """cd $T
        for each in data deps/numlib logs output prefix prefix/lib modules /dev/shm
        do test -d $each; done; echo modules/* common/*; mkdir -p output; : >logs/2"""
    assert standing(project, script, env=env).startswith("clean")


# How a test takes something, and how trunk's code gives it back.
LEAKS = {
    "file": ("open('it', 'x').close()", "os.unlink('it')"),
    "link": ("os.symlink('owner', 'it')", "os.unlink('it')"),
    "folder": ("assert not os.listdir(); os.mkdir('it')", "os.rmdir('it')"),
    "shared memory": ("assert not os.listdir(); open('it', 'w').close()", "os.unlink('it')"),
}


@pytest.mark.parametrize("kind", LEAKS)
def test_what_the_change_leaked_is_no_failure_of_trunks(project, tmp_path, kind):
    take, give = LEAKS[kind]
    (tmp_path / "place").mkdir()
    (tmp_path / "place").chmod(0o1777 if kind == "shared memory" else 0o755)
    project.write("lib.py", f"import os\ndef give(): {give}")
    project.write(
        "test_a.py",
        f"""
        import lib, os
        def test_twice(monkeypatch):
            monkeypatch.chdir("{tmp_path}/place")
            for _ in range(2): {take}; lib.give()
        def test_fine(): pass
        """,
    )
    start_change(project, **{"lib.py": "def give(): pass"})
    result = project.run("--no-reruns", "--", *PYTEST).expect(1)
    assert f"looked for `{tmp_path}/place/it`" in result.summary


def test_a_report_a_log_and_shared_memory_leave_trunk_clean(project, tmp_path):
    shared = project.write("../shm/old", "").parent.resolve()
    shared.chmod(0o1777)
    project.write(
        "test_a.py",
        f"""
        import os, tempfile
        def test_known():
            os.open("{shared}", os.O_DIRECTORY); tempfile.mkstemp(dir="{shared}")
            assert 1 == 2
        def test_fine(): pass
        """,
    )
    script = f"""#!/bin/sh
        ls; export OMP_NUM_THREADS=$(((1 + 0) * 1)); git log -1 >{tmp_path}/log
        {" ".join(map(str, PYTEST))} --junitxml={tmp_path}/junit.xml >>{tmp_path}/log"""
    project.write("ci.sh", script, executable=True)
    start_change(project)
    project.run("--no-reruns", "--", "./ci.sh").expect(0)


def test_ccache_keeps_nothing_in_the_changes_runtime_folder(project, tmp_path):
    start_change(project)
    env = {"XDG_RUNTIME_DIR": str(tmp_path / "run")}
    left = project.write("../run/ccache-tmp/.cleaned", "by the change")
    script = """cd $XDG_RUNTIME_DIR; test -d . -a -d ccache-tmp
        test -e ${CCACHE_TEMPDIR:-ccache-tmp}/.cleaned"""
    assert standing(project, script, env=env).startswith("clean")
    assert standing(project, f"test -e {left}", env=env).startswith("not clean")


def test_a_packages_file_is_known_to_be_altered_whatever_its_date(project, tmp_path):
    site, conda = tmp_path / "site-packages", tmp_path / "conda"
    start_change(project)
    install(site, "numlib", {"patched.py": "x = 1\n", "linked.py": "x = 1\n"})
    names = ["lib/patched.py", "lib/linked.py"]
    digest = hashlib.sha256(b"x = 1\n").hexdigest()
    paths = [{"_path": name, "sha256_in_prefix": digest} for name in names]
    for name in names:
        project.write(f"../conda/{name}", "x = 1\n")
    record = json.dumps({"files": names, "paths_data": {"paths": paths}})
    project.write("../conda/conda-meta/numlib-1-h0.json", record)
    time.sleep(0.02)
    for folder in (site, conda / "lib"):
        os.link(folder / "linked.py", folder / "in-another-environment")
        (folder / "patched.py").write_text("x = 2\n")
        os.utime(folder / "patched.py", (OLD, OLD))
        assert "altered after the checkout" in standing(project, f"cat {folder}/patched.py")
    assert standing(project, f"cat {site}/linked.py {conda}/lib/linked.py").startswith("clean")


@pytest.mark.skipif(not shutil.which("rpmbuild"), reason="needs rpm")
def test_an_rpms_file_is_judged_by_its_hash(project, tmp_path):
    start_change(project)
    opt = tmp_path / "opt"
    spec = f"""Name: numlib\nVersion: 1\nRelease: 1\nSummary: s\nLicense: MIT\n%description
%install\nmkdir -p %buildroot{opt}; cd %buildroot{opt}; echo 1 >a; ln a b; echo 1 >patched
%files\n{opt}"""
    script = f"""set -e; rpmbuild -bb {project.write("../a.spec", spec)} -D '__os_install_post :'
        test $(rpm -E %_dbpath) = ~/.rpmdb || exit 77; rpm -i --nodeps ~/rpmbuild/RPMS/*/*
        cd {opt}; echo 2 >patched; touch -d @{OLD} patched; touch ~/.rpmdb/*; sleep .02; ln a c"""
    done = project.call("sh", "-c", script)
    if done.returncode == 77:
        pytest.skip("rpm would install into the system")
    assert done.returncode == 0, done.stderr
    assert standing(project, f"cat {opt}/a {opt}/b").startswith("clean")
    assert "altered after the checkout" in standing(project, f"cat {opt}/patched")


def test_a_copy_is_known_however_old_it_is(project, tmp_path):
    """As in an image that was built from the change, before this job's checkout."""
    prefix, site = tmp_path / "prefix", tmp_path / "env/site-packages"
    source = "an edited kernel, long enough to be no coincidence\n"
    project.write("../prefix/renamed", source)
    project.write("../prefix/libfft.so.2", "built")
    install(site, "published_name", {"kern/__init__.py": "", "kern/ops.py": "older"})
    install(site, "kern_lib_cu12", {"_native.so": "built"})
    with zipfile.ZipFile(prefix / "kern_lib-1.0.zip", "w") as archive:
        archive.writestr("kern.py", "")
    project.write("cpp/CMakeLists.txt", "add_library(fft SHARED fft.c)\n")
    project.write("python/kern/pyproject.toml", '[project]\nversion = "1"\nname = "kern-lib"\n')
    project.write("python/kern/kern/__init__.py", "")
    project.write("python/kern/kern/ops.py", "")
    tool = project.write("tool.c", "int main(void) { return 0; }\n")
    subprocess.run(["cc", "-g", tool, "-o", prefix / "unnamed"], check=True)
    start_change(project, kernel=source)
    assert "a copy of the change's code" in standing(project, f"cat {prefix}/renamed")
    for path in [
        prefix / "libfft.so.2",
        prefix / "unnamed",
        prefix / "kern_lib-1.0.zip",
        site / "kern/ops.py",
        site / "_native.so",
    ]:
        assert f"installed copy of the project, `{path}`" in standing(project, f"cat {path}")


def test_what_was_written_since_the_checkout_is_suspect(project, tmp_path):
    site = tmp_path / "site-packages"
    install(site, "numlib", {"numlib.py": "x = 1\n"})
    project.write("../home/.cache/jit/stale", "from an earlier job")
    start_change(project, **{"culprit.json": json.dumps({"shared": [str(tmp_path)]})})
    os.utime(project.write("../unpacked", "an artefact that keeps its time"), (OLD, OLD))
    (site / "numlib.py").write_text("x = 2\n")
    assert "written after the checkout" in standing(project, f"cat {tmp_path}/unpacked")
    assert "altered after the checkout" in standing(project, f"cat {site}/numlib.py")
    assert "the change's cached" in standing(project, f"cat {tmp_path}/home/.cache/jit/stale")
    said = standing(project, "true", "--build", f"cp {tmp_path}/unpacked .")
    assert "its build used" in said


def test_an_environment_that_the_change_defines_excuses_nothing(project):
    project.write("pyproject.toml", '[project]\ndependencies = ["a"]\n[tool.ruff]\nx = 1\n')
    project.write("ci/env.sh", "export FUSED=0\n")
    start_change(project)
    project.write("pyproject.toml", '[project]\ndependencies = ["a"]\n[tool.ruff]\nx = 2\n')
    project.write("ci/env.sh", "export FUSED=1\n")
    assert standing(project, "true").startswith("clean")
    assert "edits `ci/env.sh`" in standing(project, "true", env={"FUSED": "1"})
    project.write("ci/env.sh", "pip install \\\n  numlib==2\n")
    assert "edits `ci/env.sh`" in standing(project, "true")
    project.write("pyproject.toml", '[project]\ndependencies = ["a", "b"]\n')
    project.git("checkout", "ci")
    assert "edits `pyproject.toml`" in standing(project, "true")


def test_values_that_the_job_read_from_the_change_excuse_nothing(project):
    trunk = {"flags": "-O2\n", "gpu.conf": "FUSED=0\nTF32=0\n", "notes.md": "", "sizes": "1"}
    for name, text in trunk.items():
        project.write(name, text)
    edits = {
        "flags": "-O2\n-ffast-math\n",
        "gpu.conf": "FUSED=0\n",
        "notes.md": "A=1",
        "sizes": "2",
    }
    start_change(project, **edits, vars="# tuning\nmode fast\nexport BLOCK='64'\n")
    unrelated = {"A": "1", "BLOCK": "32", "CFLAGS": "-O2", "JOBS": "2"}
    assert standing(project, "true", env=unrelated).startswith("clean")
    for variable, name in [
        ({"CFLAGS": "-g -O2 -ffast-math"}, "flags"),
        ({"FUSED": "0"}, "gpu.conf"),
        ({"BLOCK": "64"}, "vars"),
    ]:
        assert f"edits `{name}`" in standing(project, "true", env=variable)
    assert "edits `flags`" in standing(project, "true -O2 -ffast-math")
    assert "edits `flags`" in standing(project, "true", "--build", "X='-O2 -ffast-math' true")


# Trunk's version of a file, and the change's.
COMPUTED = {
    "swapped": ('ALL = "plain", "fused"\nUSE = "plain"', 'ALL = "plain", "fused"\nUSE = "fused"'),
    "added": ("a = 1", "a = 1\nkinds += ['fused']"),
}


@pytest.mark.parametrize("way", COMPUTED)
def test_a_value_that_the_change_wrote_and_the_project_reads_excuses_nothing(project, way):
    project.write("conf.py", COMPUTED[way][0])
    project.write("reader.c", 'getenv("MODE"), getenv("DEVICE")')
    project.write(".github/workflows/a.yml", "DEVICE: ${{ matrix.kind }}\nkind: [fused]")
    start_change(project, **{"conf.py": COMPUTED[way][1]})
    assert "from the change's `conf.py`" in standing(project, "true", env={"MODE": "fused"})
    innocent = {"MODE": "plain", "UNREAD": "fused", "DEVICE": "fused"}
    assert standing(project, "true", env=innocent).startswith("clean")


def test_an_argument_or_a_switch_that_the_change_swapped_in_excuses_nothing(project):
    project.write("conf.json", '{"a": 1,\n"kind": "plain",\n"tf32": 0}')
    start_change(project, **{"conf.json": '{"a": 1,\n"kind": "fused",\n"tf32": 1}'})
    assert "`conf.json`" in standing(project, "true --kind=fused")
    assert "`conf.json`" in standing(project, "true", env={"LIB_TF32": "1"})
    assert standing(project, "true -j 1", env={"VERBOSE": "1"}).startswith("clean")


def test_ordinary_edits_and_settings_may_share_a_word(project):
    code = "getenv('FAST'), getenv('DEVICE')\nif {}x: range({}, n)\nuse('{}')"
    project.write("lib.py", code.format("", 0, "cpu"))
    project.write("ci.sh", 'kind=cuda\nDEVICE="$kind"\nculprit run -- \\\n $tests\npytest -k cuda')
    start_change(project, **{"lib.py": code.format("not ", 1, "cuda")})
    words = [CULPRIT, "doctor", "--trunk", "--build", "true", "--", "true", "-m", "not slow"]
    for choice, said in [("-k", ": clean"), ("-p", "change's `lib.py`")]:
        done = project.call(*words, choice, "cuda", env={"FAST": "1", "DEVICE": "cuda"})
        assert said in done.stdout


def test_a_lock_that_the_change_left_holds_nothing_of_it(project):
    start_change(project)
    lock = project.write("../a.lock", "")
    assert standing(project, f": >>{lock}; test -e {lock}").startswith("clean")


def test_the_jobs_own_lines_show_a_value_that_is_written_nowhere(project):
    project.write("pkg/__init__.py", "import os; os.getenv('COUNT'), os.getenv('BEST')")
    project.write("sizes", "a\n")
    project.write("ci.sh", "export BEST=$(python -c 'import pkg; print(pkg.best())')")
    start_change(project, sizes="a\nb\n")
    assert "change's `pkg`" in standing(project, "true", env={"BEST": "77"})
    for file, said in [("sizes", "change's `sizes`"), ("ci.sh", "clean")]:
        step = ["sh", "-c", f'COUNT=$(wc -l <{file}) "$@"; exit $?', "step"]
        assert said in standing(project, "true", wrapper=step)


def test_a_copy_is_known_among_a_toolchains_files(project, tmp_path):
    project.write("CMakeLists.txt", "project(fastblas)\nadd_executable(tuner a.c)\n")
    start_change(project)
    env = {"RUNNER_TOOL_CACHE": str(tmp_path / "kit")}
    for name in ("home/.cargo/bin/tuner", "kit/lib/fastblas/gemm.hsaco", "kit/bin/hipcc"):
        said = standing(project, f"cat {project.write(f'../{name}', name, True)}", env=env)
        assert ("clean" if "hipcc" in name else "an installed copy") in said


def test_the_changes_files_are_seen_under_other_names(project, tmp_path):
    kernel = project.write("kernel", "old")
    (project.path / "link").symlink_to(kernel)
    start_change(project, kernel="new")
    os.link(kernel, tmp_path / "hard")
    assert "written after the checkout" in standing(project, f"cat {tmp_path}/hard")
    assert "own `kernel`" in standing(project, "cat link")
    with open(kernel) as file:
        fd = file.fileno()
        assert "own `kernel`" in standing(project, f"cat /proc/{os.getpid()}/fd/$((0+{fd}))")
        assert "own `kernel`" in standing(project, "true", pass_fds=[fd])


def test_a_package_that_drifted_since_trunk_was_recorded_is_named(project, tmp_path):
    site = tmp_path / "site-packages"
    install(site, "numlib", {"numlib.py": "def area(): return 3\n"}, "1.4.0")
    project.write("test_a.py", "import numlib\ndef test_area(): numlib.area()\ndef test_ok(): pass")
    project.commit()
    project.env["PYTHONPATH"] = str(site)
    words = ["--no-reruns", "--history", tmp_path / "history.db", "--", *PYTEST]
    project.run("--record", *words).expect(0)
    shutil.rmtree(site)
    install(site, "numlib", {"numlib.py": ""}, "2.7.1")
    install(site, "unused", {"unused.py": ""})
    project.commit(branch="change")
    summary = project.run(*words).expect(0).summary
    assert "`numlib` went from 1.4.0 to 2.7.1" in summary and "unused" not in summary


def test_a_build_fetches_trunks_package_and_not_the_changes(project, tmp_path):
    project.write("pyproject.toml", '[project]\nname = "kern"\n')
    start_change(project)
    base, head = project.git("rev-parse", "main", "HEAD").split()
    for commit in (base, head):
        project.write(f"../store/{commit}/kern-1.whl", commit)
    build = f"cp {tmp_path}/store/$JOB_SHA/*.whl . && grep $CULPRIT_TRUNK_COMMIT *.whl"
    said = standing(project, f"grep {base} *.whl", "--build", build, env={"JOB_SHA": head})
    assert said.startswith("clean") and said.endswith("passed)")


def test_a_server_is_judged_by_its_code_and_its_start(project, tmp_path):
    listen = (
        "import socket,sys; s=socket.socket(1); s.bind(sys.argv[1]); s.listen(); print(); input()"
    )
    project.write("serve.py", listen)
    project.configure(shared=[str(tmp_path / "declared")])
    servers = []

    def serve(socket, *words, cwd=tmp_path, name="python"):
        link = tmp_path / f"{socket}.bin" / name
        link.parent.mkdir()
        link.symlink_to(os.path.realpath(sys.executable))
        words = [link, "-uS", *words, tmp_path / socket]
        servers.append(subprocess.Popen(words, cwd=cwd, stdin=-1, stdout=-1))
        servers[-1].stdout.readline()

    def ask(name):
        connect = f"import socket; socket.socket(1).connect('{tmp_path / name}')"
        return standing(project, f'{sys.executable} -Sc "{connect}"')

    try:
        serve("service", "-c", listen)
        serve("engine", "-c", listen, name="dockerd")
        serve("ours", "serve.py", cwd=project.path)
        time.sleep(0.02)
        start_change(project)
        time.sleep(0.02)
        serve("late", "-c", listen)
        serve("declared", "-c", listen)
        assert ask("service").startswith("clean") and ask("declared").startswith("clean")
        assert "cannot be looked into" in ask("engine")
        assert "runs the change's code" in ask("ours")
        assert "started after the checkout" in ask("late")
    finally:
        for server in servers:
            server.communicate(b"\n")


def test_a_taint_passes_through_a_cache_and_not_to_other_tests(project, tmp_path):
    """Only the first run compiles from the change's source; the next would look clean."""
    project.write("kernel", "right")
    project.write(
        "test_a.py",
        f"""
        import pathlib, socket
        def compiled():
            cached = pathlib.Path.home() / ".kernel"
            if not cached.exists():
                cached.write_text(pathlib.Path("{project.path}/kernel").read_text())
            return cached.read_text()
        def test_regressed(): assert compiled() == "right"
        def test_regressed_too(): assert compiled().upper() == "RIGHT"
        def test_old():
            server = socket.create_server(("127.0.0.1", 0))
            socket.create_connection(server.getsockname())
            raise NotImplementedError("no such op")
        def test_fine(): pass
        """,
    )
    start_change(project, kernel="wrong")
    result = project.run("--no-reruns", "--", *PYTEST).expect(1)
    assert list(result.verdicts.values()) == ["uncompared", "uncompared", "broken-on-trunk"]
    assert "`.kernel` came from another that used the change's own `kernel`" in result.summary


def test_trunk_leaves_nothing_for_the_change_to_find(project, tmp_path, checkout):
    start_change(project)
    project.write("../results.xml", "the change's")
    cache = tmp_path / "kernels"
    cache.mkdir()
    script = f"""set -e; mkdir {tmp_path}/jit; echo 1 >{tmp_path}/jit/k
        echo 2 >{tmp_path}/results.xml
        mkdir -p ~/.cache/jit; echo 3 >~/.cache/jit/k; echo 4 >$MYJIT_CACHE/k"""
    assert standing(project, script, env={"MYJIT_CACHE": str(cache)}).endswith("passed)")
    assert not (tmp_path / "jit").exists() and not (tmp_path / "home/.cache/jit").exists()
    assert (tmp_path / "results.xml").read_text() == "the change's" and not list(cache.iterdir())
    assert "kept from writing to `note`" in standing(project, f"echo x >{checkout}/note")


def test_what_trunk_wrote_is_undone_when_the_runner_is_killed(project, tmp_path):
    results = tmp_path / "results.xml"
    project.write("check", f"echo trunk >{results}; sleep 60")
    project.commit()
    project.write("check", f"echo change >{results}; exit 1")
    project.commit(branch="change")
    runner = start(project, "run", "--build", "true", "--", "sh", "check")
    wait_until(lambda: results.exists() and results.read_text() == "trunk\n")
    runner.kill()
    runner.wait()
    wait_until(lambda: results.exists() and results.read_text() == "change\n")


@pytest.mark.parametrize("refused", ["listener", "listener ptrace"])
def test_without_a_listener_ptrace_watches_and_without_both_nothing_is_excused(
    project, checkout, refused
):
    start_change(project)
    wrapper = [cxx.program("refuse", cxx.SUITES / "refuse_watching.cc"), *refused.split(), "--"]
    # The leak check needs ptrace too.
    options = {"wrapper": wrapper, "env": {"ASAN_OPTIONS": "detect_leaks=0"}}
    if refused == "listener":
        assert standing(project, "true", **options).startswith("clean")
        assert standing(project, f"cat {checkout}/note", **options).startswith("not clean")
    else:
        assert standing(project, "true", **options).startswith("not watched")


def test_a_leak_check_that_cannot_run_under_ptrace_blames_no_change(project):
    project.write("leak.cc", "int main() { for (int i = 0; i < 99; i++) (void)new int[9]; }\n")
    start_change(project)
    build = "c++ -fsanitize=address -o leak leak.cc"
    assert project.call("sh", "-c", build).returncode == 0
    wrapper = [cxx.program("refuse", cxx.SUITES / "refuse_watching.cc"), "listener", "--"]
    command = ["env", "ASAN_OPTIONS=detect_leaks=1", "./leak"]
    options = {"wrapper": wrapper, "env": {"ASAN_OPTIONS": "detect_leaks=0"}}
    result = project.run("--build", build, "--", *command, **options).expect(1)
    assert list(result.verdicts.values()) == ["uncompared"]
    assert "LeakSanitizer has encountered a fatal error" in result.stdout
