"""Each way to install, used by an ordinary user who cannot read the checkout."""

import os
import re
import shutil
import ssl
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import cxx
import pytest
from harness import ROOT, Project, Result
from mock_forges import TOKEN, GitHub
from posting import results

NOBODY = 65534
AS_USER = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
SHARED_FILES = [
    "share/man/man1/culprit.1",
    "share/bash-completion/completions/culprit",
    "share/zsh/site-functions/_culprit",
    "share/culprit/schemas/config.schema.json",
    "share/culprit/schemas/report.schema.json",
    "share/doc/culprit/LICENSE",
    "share/doc/culprit/NOTICE",
]
PYTHON_SUITE = """
    import unittest
    from value import VALUE

    class Test(unittest.TestCase):
        def test_fine(self): pass
        def test_old(self): self.fail("as ever")
        def test_value(self): self.assertEqual(VALUE, 1)
"""
NATIVE_SUITE = """
#include <gtest/gtest.h>
#include <dlfcn.h>
#include <fstream>
TEST(Native, Crashes) { abort(); }
TEST(Native, SeesItsEnvironment) {
    std::ofstream("seen") << std::ifstream("/proc/self/environ").rdbuf()
                          << std::ifstream("/proc/self/maps").rdbuf();
}
"""
# Stands for the user's own library. It also lets a test add to the host's certificates.
PRELOAD = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
static void *forward(const char *name, const char *path, const char *mode) {
    if (getenv("HOST_STORE") && strcmp(path, "/etc/ssl/certs/ca-certificates.crt") == 0)
        path = getenv("HOST_STORE");
    return ((void *(*)(const char *, const char *))dlsym(RTLD_NEXT, name))(path, mode);
}
void *fopen(const char *path, const char *mode) { return forward("fopen", path, mode); }
void *fopen64(const char *path, const char *mode) { return forward("fopen64", path, mode); }
"""


# To save time. Link-time optimisation is tried in the portable bundle, which is linked only once.
QUICK = {
    "CMAKE_C_FLAGS_RELEASE": "-O0",
    "CMAKE_INTERPROCEDURAL_OPTIMIZATION": "OFF",
    "CMAKE_RULE_MESSAGES": "OFF",
}


def sh(*words, cwd=None):
    done = subprocess.run(words, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def public():
    """pytest's own folders are closed to other users."""
    with tempfile.TemporaryDirectory(prefix="culprit-install-") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture(scope="module")
def clone(public):
    """Cloned by URL from a commit of the files as they are now."""
    origin = Project(public / "origin", public / "home")
    for part in ("configs", "plugins", "runner", "scripts", "web"):
        shutil.copytree(ROOT / part, origin.path / part)
    for file in ("CMakeLists.txt", "LICENSE", "NOTICE", ".gitignore", "pyproject.toml"):
        shutil.copy(ROOT / file, origin.path)
    origin.write("tests/requirements.txt", (ROOT / "tests/requirements.txt").read_text())
    origin.commit()
    origin.git("clone", "-q", origin.path.as_uri(), public / "clone")
    shutil.rmtree(origin.path)
    return public / "clone"


@pytest.fixture(scope="module")
def shared_objects(public):
    """pip compiles the same files as `built`, in another folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CC", "cc")  # pip would name it otherwise.
        patch.setenv("CMAKE_C_COMPILER_LAUNCHER", "ccache")
        patch.setenv("CCACHE_DIR", str(public / "objects"))
        patch.setenv("CCACHE_BASEDIR", str(public.parent))
        patch.setenv("CCACHE_DEPEND", "1")  # Or each file would be preprocessed twice.
        yield


@pytest.fixture(scope="module")
def built(clone, shared_objects):
    """One build serves every product of the host's libraries."""
    quick = [f"-D{name}={value}" for name, value in QUICK.items()]
    sh("cmake", "-S", ".", "-B", "build", "-DCMAKE_BUILD_TYPE=Release", *quick, cwd=clone)
    sh("cmake", "--build", "build", "-j2", cwd=clone)
    return clone / "build"


@pytest.fixture(scope="module")
def installed(built, public):
    sh("cmake", "--install", built, "--prefix", public / "prefix")
    return public / "prefix"


@pytest.fixture(scope="module")
def deb(built):
    sh("cpack", cwd=built)
    (package,) = built.glob("culprit_*.deb")
    return package


@pytest.fixture(scope="module")
def unpacked_deb(deb, public):
    sh("dpkg-deb", "--extract", deb, public / "deb")
    return public / "deb/usr"


def make_bundle(clone, destination, *options):
    said = sh(clone / "scripts/bundle", *options)
    (archive,) = (clone / "dist").glob("culprit-*-linux-*.tar.gz")
    assert re.search(r"it needs glibc 2\.\d+ or later", said)
    assert archive.stat().st_size < 30e6
    with tarfile.open(archive) as tar:
        assert {(member.uid, member.mode & 0o022) for member in tar} == {(0, 0)}
    destination.mkdir()
    sh("tar", "-xf", archive, "-C", destination)
    return destination / archive.name.removesuffix(".tar.gz")


@pytest.fixture(scope="module")
def host_bundle(clone, built, installed, deb, public):
    """After the others, since it gives their build a run path."""
    return make_bundle(clone, public / "from the host", "--host", "--build-dir", built)


@pytest.fixture(scope="module")
def portable_bundle(clone, public):
    if not shutil.which("micromamba"):
        pytest.skip("needs conda-forge's sysroot: install micromamba and run scripts/test")
    (clone / "build-bundle-conda").mkdir()
    (clone / "build-bundle-conda/CMakeCache.txt").write_text("CMAKE_C_FLAGS_RELEASE:STRING=-O0\n")
    return make_bundle(clone, public / "für alle")


@pytest.fixture(params=["host_bundle", "portable_bundle"])
def bundle(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def user(public):
    """A project whose change breaks one test."""
    home = Path(tempfile.mkdtemp(dir=public))
    project = Project(home / "project", home)
    project.env["PATH"] = "/usr/bin:/bin"
    source = cxx.source("installed.cc", NATIVE_SUITE)
    shutil.copy(cxx.program("native", source, link=cxx.GTEST_MAIN), project.path)
    project.write("test_it.py", PYTHON_SUITE)
    project.write("value.py", "VALUE = 1")
    commands = {"python": "python3 -m unittest", "native": "./native"}
    project.configure(build="true", suites=[{"name": n, "command": c} for n, c in commands.items()])
    project.commit()
    project.write("value.py", "VALUE = 22")
    project.commit(branch="change")
    return project


@pytest.fixture
def preload(public):
    """Ask for it before `user`: a library that is newer than the change is suspect on trunk."""
    compiled = cxx.program(
        "mine.so", cxx.source("mine.c", PRELOAD), flags=["-fPIC", "-w"], link=["-shared", "-ldl"]
    )
    return shutil.copy(compiled, public)


def run_main_job(project, *culprit, as_user=AS_USER, env=None):
    if as_user:
        sh("chown", "-R", f"{NOBODY}:{NOBODY}", project.path.parent)
    done = project.call(*culprit, "run", env=env, **as_user)
    result = Result(done.returncode, done.stdout, done.stderr, project.path / "culprit-out")
    assert result.expect(1).verdicts["test_it.Test.test_old"] == "broken-on-trunk"
    assert result.verdicts["test_it.Test.test_value"] == "new"
    assert result.statuses["Native.Crashes"] == "failed"
    assert list(result.statuses.values()).count("passed") == 2
    assert (result.out / "report.html").stat().st_size > 10000
    return (project.path / "seen").read_text()


def test_a_build_from_a_clone_runs_the_main_job(built, user):
    assert "fence.so" in run_main_job(user, built / "culprit")


@pytest.mark.parametrize("way", ["installed", "unpacked_deb", "host_bundle", "portable_bundle"])
def test_each_product_is_complete_and_runs_the_main_job(way, request, clone, user):
    prefix = request.getfixturevalue(way)
    assert [file for file in SHARED_FILES if not (prefix / file).stat().st_size] == []
    clone.chmod(0)
    try:
        assert "fence.so" in run_main_job(user, prefix / "bin/culprit")
    finally:
        clone.chmod(0o755)


def pip_install(public, name, *words):
    """Into an environment of its own, of an interpreter that any user can run."""
    home = public / name
    sh("/usr/bin/python3", "-m", "venv", "--without-pip", home)
    sh(sys.executable, "-m", "pip", "--python", home / "bin/python", "install", "-q", *words)
    (record,) = home.glob("lib/*/site-packages/*")
    assert re.fullmatch(r"culprit_ci-.*\.dist-info", record.name)
    return home / "bin/culprit"


def test_the_wheel_adds_only_the_command_and_runs_the_main_job(
    portable_bundle, clone, public, user
):
    sh(clone / "scripts/wheel", *clone.glob("dist/*.tar.gz"))
    (wheel,) = clone.glob("dist/culprit_ci-*-py3-none-manylinux_2_28_*.whl")
    assert "fence.so" in run_main_job(user, pip_install(public, "wheel", "--no-index", wheel))
    # uv links to the command from another folder, from which its libraries must still be found.
    folders = [f"UV_TOOL_DIR={public}/uv/tools", f"UV_TOOL_BIN_DIR={public}/uv/bin"]
    offline = ["--no-cache", "--no-index", "--python", "/usr/bin/python3"]
    sh("env", *folders, Path(sys.executable).with_name("uv"), "tool", "install", *offline, wheel)
    assert f"{public}/uv/tools/" in sh(
        "env", "LD_TRACE_LOADED_OBJECTS=1", public / "uv/bin/culprit"
    )


def test_pip_builds_it_from_a_git_url(clone, shared_objects, public, user):
    settings = ["build-dir=build", *(f"cmake.define.{name}={to}" for name, to in QUICK.items())]
    options = [f"--config-settings={setting}" for setting in settings]
    culprit = pip_install(public, "source", *options, f"git+{clone.as_uri()}")
    assert "fence.so" in run_main_job(user, culprit)


def test_a_missing_library_is_named(clone, tmp_path):
    for name in ("libgit2", "libcurl", "libcrypto", "sqlite3", "libpcre2-8", "expat", "zlib"):
        (tmp_path / f"{name}.pc").write_text("Name: x\nDescription: x\nVersion: 9\n")
    words = ["env", f"PKG_CONFIG_LIBDIR={tmp_path}", "cmake", "-S", clone, "-B", tmp_path / "b"]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert "Install the development package of: jansson\n" in done.stderr


def test_the_deb_names_its_dependencies(deb, unpacked_deb):
    depends = sh("dpkg-deb", "--field", deb, "Depends")
    for library in ("git2", "curl", "ssl", "jansson", "sqlite3", "pcre2", "expat"):
        assert f"lib{library}" in depends
    assert (unpacked_deb / "share/zsh/vendor-completions/_culprit").exists()
    assert (unpacked_deb / "share/doc/culprit/copyright").exists()


def test_a_bundle_and_the_users_libraries_leave_each_other_alone(bundle, preload, user):
    decoy = user.write("libraries/libjansson.so.4", "not a library").parent
    link = user.path.parent / "culprit"
    link.symlink_to(bundle / "bin/culprit")
    seen = run_main_job(user, link, env={"LD_PRELOAD": preload, "LD_LIBRARY_PATH": str(decoy)})
    *variables, maps = seen.split("\0")
    assert f"LD_LIBRARY_PATH={decoy}" in variables
    assert "mine.so" in maps
    assert "lib/culprit" not in seen


def test_a_bundle_has_a_notice_for_each_library(bundle):
    notices = bundle / "share/doc/culprit/third-party"
    rows = [line.split() for line in (notices / "README").read_text().splitlines()[3:]]
    assert {row[0] for row in rows} == {file.name for file in (bundle / "lib/culprit").iterdir()}
    for library, package, *_ in rows:
        files = [f for f in (notices / package).rglob("*") if f.is_file()]
        texts = [f.read_text(errors="replace") for f in files if "recipe" not in f.parts]
        in_public_domain = library.startswith("libsqlite3")
        assert in_public_domain or any("copyright" in text.lower() for text in texts), library


def test_a_bundle_trusts_the_certificates_of_the_host(bundle, project, preload):
    pem, key = project.path / "ca.pem", project.path / "key.pem"
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=mock -addext"
    sh("openssl", *request.split(), "subjectAltName=IP:127.0.0.1", "-out", pem, "-keyout", key)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem, key)
    project.env |= {"CULPRIT_TOKEN": TOKEN, "LD_PRELOAD": preload}
    with GitHub(tls) as github:
        post = [bundle / "bin/culprit", "post", results(project), *github.flags]
        assert project.call(*post).returncode == 3
        assert github.requests == []
        done = project.call(*post, env={"HOST_STORE": str(pem)})
        assert done.returncode == 0, done.stderr
        assert github.requests


def test_the_portable_bundle_runs_on_glibc_2_28(portable_bundle, clone, user):
    tools = Path(sh("bash", "-c", 'source scripts/common.sh; printf %s "$bundle_tools"', cwd=clone))
    (loader,) = tools.glob("compiler/*/sysroot/lib64/ld-2.28.so")
    old = [loader, "--inhibit-cache", "--library-path", loader.parent]
    program = portable_bundle / "bin/culprit"
    for file in (program, *(clone / "build-bundle-conda/agents").glob("*.so")):
        loaded = re.findall(r"=> (.*) \(0x", sh(*old, "--list", file))
        assert any(path.endswith("/libc.so.6") for path in loaded)
        assert all(path.startswith((str(loader.parent), str(portable_bundle))) for path in loaded)
    run_main_job(user, *old, program, as_user={}, env={"LD_BIND_NOW": "1"})
    # That glibc comes without its conversion modules.
    log = user.path / "log"
    for encoding in ("utf-16", "cp1252"):
        log.write_text("Traceback (most recent call last):\nValueError: 5 €\n", encoding)
        assert "ValueError: 5 €" in user.call(*old, program, "explain", log).stdout
    for file in (program, *(portable_bundle / "lib/culprit").iterdir()):
        assert bytes(tools) not in file.read_bytes(), file
