"""The action and the recipes under configs/ci: linted, and their shell steps really run."""

import functools
import hashlib
import http.server
import platform
import shutil
import tarfile
import threading

import pytest
import yaml
from harness import CULPRIT, ROOT
from mock_forges import GitHub
from posting import ACTION, actions, results, run_action

RECIPES = ROOT / "configs/ci"


def action_as_workflow():
    """actionlint does not look inside a composite action, so its steps are lent to a workflow."""
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "strategy": {"matrix": {"a": ["b"]}}}
    job["steps"] = ACTION["runs"]["steps"]
    return yaml.dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}})


def test_actionlint_accepts_the_action_and_the_workflows(project):
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not on PATH; install micromamba, and scripts/test will fetch it")
    project.commit()
    shutil.copy(ROOT / "action.yml", project.path)
    project.write(".github/actionlint.yaml", "self-hosted-runner: {labels: [gpu, a100, h100]}")
    project.write(".github/workflows/action.yml", action_as_workflow())
    for recipe in [*RECIPES.glob("github/*.yml"), *ROOT.glob(".github/workflows/*")]:
        local = recipe.read_text().replace("OWNER/culprit@main", "./")
        project.write(f".github/workflows/{recipe.name}", local)
    done = project.call("actionlint")
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_gitlab_scripts_are_sound_shell(project):
    for recipe in RECIPES.glob("gitlab/*.yml"):
        jobs = [job for job in yaml.safe_load(recipe.read_text()).values() if isinstance(job, dict)]
        assert jobs
        for job in jobs:
            script = "\n".join(job.get("before_script", []) + job.get("script", []))
            done = project.call("shellcheck", "-s", "sh", "-", input=script)
            assert script and done.returncode == 0, done.stdout


def test_the_action_takes_a_culprit_that_is_there(project):
    path = project.write("path", "")
    assert run_action(project, {"GITHUB_PATH": str(path)}, "install").returncode == 0
    assert path.read_text() == f"{CULPRIT.parent}\n"
    missing = run_action(project, {"GITHUB_PATH": str(path)}, "install", program="./nowhere")
    assert (missing.returncode, "no program at ./nowhere" in missing.stderr) == (2, True)


@pytest.fixture
def server(tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


@pytest.mark.parametrize(
    ("ref", "harm", "outcome"),
    [
        ("v0", "", "downloaded"),
        ("a" * 40, "", "downloaded"),
        ("b" * 40, "", "built"),
        ("main", "", "built"),
        ("v0", "missing", "built"),
        ("v0", "altered", "refused"),
    ],
)
def test_the_action_downloads_only_its_own_verified_bundle(
    project, tmp_path, server, ref, harm, outcome
):
    version = project.culprit("--version").stdout.split()[1]
    release = tmp_path / f"site/o/culprit/releases/download/v{version}"
    release.mkdir(parents=True)
    bundle = release / f"culprit-{version}-linux-{platform.machine()}.tar.gz"
    with tarfile.open(bundle, "w:gz") as archive:
        archive.add(project.write("one", "#!/bin/sh\necho downloaded", True), "c/bin/culprit")
    digest = hashlib.sha256(bundle.read_bytes() + harm.encode()).hexdigest()
    (release / "SHA256SUMS").write_text(f"{digest}  {bundle.name}\n")
    (release / "COMMIT").write_text("a" * 40 + "\n")
    if harm == "missing":
        bundle.unlink()
    for part in ("CMakeLists.txt", "scripts/common.sh", "configs/ci/action.sh"):
        project.write(f"action/{part}", (ROOT / part).read_text())
    build = 'mkdir -p "$1/bin"; echo "echo built" >"$1/bin/culprit"; chmod +x "$1/bin/culprit"'
    project.write("action/configs/ci/install.sh", build)
    path = project.write("path", "")
    env = {"PATH": "/usr/bin:/bin", "GITHUB_PATH": str(path), "GITHUB_SERVER_URL": server}
    env |= {"ACTION_REPOSITORY": "o/culprit", "ACTION_REF": ref}
    done = run_action(
        project, env | {"GITHUB_ACTION_PATH": str(project.path / "action")}, "install"
    )
    if outcome == "refused":
        assert (done.returncode, path.read_text()) == (3, "")
        assert "does not match its checksum" in done.stderr
    else:
        assert project.call("sh", f"{path.read_text().strip()}/culprit").stdout == f"{outcome}\n"


@pytest.mark.parametrize("command", ["make && ./tests", "make\n./tests\n", "./tests 'open"])
def test_the_action_refuses_more_than_one_command(project, command):
    done = run_action(project, {}, run=command)
    assert (done.returncode, "one simple command" in done.stderr) == (2, True)


def test_the_action_takes_leading_assignments_as_a_shell_does(project, tmp_path):
    project.write("check", '#!/bin/sh\n[ "$A|$B|$C" = "x y|.:|1 2 *" ]', executable=True)
    env = {"TWO": "x y", "RUNNER_TEMP": str(tmp_path), "ACTION_MATRIX": "null"}
    line = """A=$TWO B=.:$UNSET C=$(echo 1 2)' *' ./check"""
    done = run_action(project, env, run=line, post="false", history="false")
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_action_runs_and_posts_with_no_flags(project):
    project.write("check", '#!/bin/sh\n[ "$1" = "a b" ] && [ -z "$GITHUB_TOKEN" ]', executable=True)
    with GitHub() as github:
        env = actions(project, github, ACTION_MATRIX='{\n  "cuda": 13,\n  "os": "x"\n}')
        done = run_action(project, env, run="./check \\\n 'a b'\n", options="--suite 'my suite'")
        assert done.returncode == 0, done.stdout + done.stderr
        assert github.states == {"culprit / CI / gpu: my suite (cuda: 13, os: x)": "success"}
        assert len(github.comments) == 1


@pytest.mark.parametrize(("jobs", "state"), [("success", "success"), ("failure", "error")])
def test_the_action_merges_artifacts(project, jobs, state):
    with GitHub() as github:
        env = actions(project, github)
        assert run_action(project, env, "merge").returncode == 3
        for shard in (1, 2):
            artifact = project.path.parent / f"culprit-results/shard {shard}"
            shutil.copytree(results(project, variant=f"v{shard}"), artifact)
        done = run_action(project, env, "merge", **{"job-status": jobs})
        assert done.returncode == 0, done.stderr
        assert list(github.states.values()) == [state]
        assert "2 passed" in github.bodies[0]
