"""Whole pull requests on a real Gitea."""

import json
import re

import gitea
import pytest
from harness import PYTEST, Project
from posting import post, results, run_action


@pytest.fixture
def repo():
    return gitea.server().new_repo()


def open_pull(project, repo):
    head = project.commit(branch="topic")
    project.git("push", "-q", repo.push_url, "main", "topic")
    return repo.open_pull("topic"), head


def test_posting_twice_leaves_one_updated_comment(project, repo):
    server = repo.gitea
    project.commit()
    number, head = open_pull(project, repo)
    flags = repo.post_flags(number)
    post(project, results(project, 1, commit=head), *flags, token=server.token).expect(0)
    (red,) = repo.comments(number)
    assert f"{server.url}/{repo.name}/src/commit/{head}/src/k.cu#L1" in red["body"]
    assert repo.statuses(head) == {"culprit / unit": "failure"}

    stranger = server.new_token(user=server.new_user())
    for body in ("a NUL: \0", red["body"]):
        repo.api("POST", f"/issues/{number}/comments", {"body": body}, stranger)
    # The second token may not ask who it is, and finds its comment all the same.
    for token in (server.token, server.new_token(["write:issue", "write:repository"])):
        post(project, results(project, commit=head), *flags, token=token).expect(0)
        ours, _, pasted = repo.comments(number)
        assert (ours["id"], "Can merge" in ours["body"]) == (red["id"], True)
        assert pasted["body"] == red["body"]
    assert repo.statuses(head) == {"culprit / unit": "success"}

    reader = server.new_token(["read:issue", "read:repository"])
    refused = post(project, results(project, commit=head), *flags, token=reader).expect(3)
    assert "write:issue" in refused.stderr
    local = post(project, results(project, 1, commit="c3" * 20), *flags, token=server.token)
    assert "left the comment" in local.expect(0).stderr


def test_a_forge_that_is_down_does_not_change_the_exit_status_of_run(project):
    where = ["--forge", "gitea", "--api-url", f"http://127.0.0.1:{gitea.free_port()}/api/v1"]
    flags = ["--post", *where, "--repo", "o/r", "--pr", "1"]
    env = {"CULPRIT_TOKEN": "some-token", "CULPRIT_POST_TIMEOUT": "5"}
    for command, status in (("true", 0), ("false", 1)):
        done = project.run(*flags, "--", command, env=env).expect(status)
        assert done.stderr.count("culprit post") == 1


class Pipeline:
    """Plays Gitea Actions: every job gets a fresh clone, and the variables that a runner sets."""

    def __init__(self, repo, folder):
        self.repo, self.folder, self.runs = repo, folder, 0

    def clone(self, commit):
        self.runs += 1
        job = Project(self.folder / f"job {self.runs}", self.folder / f"home {self.runs}")
        job.git("clone", "-q", self.repo.clone_url, ".")
        job.git("checkout", "-q", commit)
        return job

    def job(self, commit, number=None):
        job = self.clone(commit)
        event = {"repository": {"default_branch": "main"}}
        if number:
            event["pull_request"] = self.repo.api("GET", f"/pulls/{number}")
        (self.folder / "event.json").write_text(json.dumps(event))
        job.env |= {
            "GITEA_ACTIONS": "true",
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": self.repo.gitea.api_url,
            "GITHUB_SERVER_URL": self.repo.gitea.url + "/",
            "GITHUB_REPOSITORY": self.repo.name,
            "GITHUB_EVENT_NAME": "pull_request" if number else "push",
            "GITHUB_EVENT_PATH": str(self.folder / "event.json"),
            "GITHUB_REF": f"refs/pull/{number}/head" if number else "refs/heads/main",
            "GITHUB_SHA": commit,
            "GITHUB_JOB": "gpu",
            "GITHUB_RUN_ID": str(self.runs),
            "GITHUB_TOKEN": self.repo.gitea.token,
        }
        return job


def test_a_whole_pull_request(project, repo, tmp_path):
    project.write(".gitignore", "__pycache__\n")
    project.write("kernel.py", "def scale(x): return 2 * x\n")
    project.write(
        "test_kernel.py",
        """
        import pytest
        from kernel import scale

        @pytest.mark.parametrize("label", ["it's $(odd) `here`"])
        def test_scale(label):
            assert scale(3) == 6

        def test_broken_all_along():
            raise NotImplementedError("no such layout")
        """,
    )
    trunk = project.commit()
    project.write("kernel.py", "def scale(x): return 2 + x\n")
    number, bad = open_pull(project, repo)
    pipeline = Pipeline(repo, tmp_path)

    def run_job(commit, number=None):
        job = pipeline.job(commit, number)
        inputs = {"run": f"python {' '.join(PYTEST[1:])}", "options": "--suite unit"}
        inputs |= {"history": "true", "token": repo.gitea.token}
        return run_action(job, job.env | {"RUNNER_TEMP": job.env["HOME"]}, **inputs)

    assert run_job(trunk).returncode == 1
    assert repo.comments(number) == []

    done = run_job(bad, number)
    assert done.returncode == 1, done.stdout + done.stderr
    assert repo.statuses(bad) == {"culprit / gpu: unit": "failure"}
    (red,) = repo.comments(number)
    assert "Cannot merge: 1 new failure" in red["body"]
    assert "1 broken on trunk" in red["body"]

    command = re.search(r"^(`{3,})sh\n(.*?)^\1$", red["body"], re.MULTILINE | re.DOTALL)[2]
    again = pipeline.clone(bad).call("sh", "-c", command)
    assert again.returncode == 1, again.stdout + again.stderr
    assert "assert 5 == 6" in again.stdout
    assert "no such layout" not in again.stdout

    project.write("kernel.py", "def scale(x): return x + x\n")
    fixed = project.commit()
    project.git("push", "-q", repo.push_url, "topic")
    repo.wait_for_head(number, fixed)
    assert run_job(fixed, number).returncode == 0
    (green,) = repo.comments(number)
    assert (green["id"], "Can merge" in green["body"]) == (red["id"], True)
    assert repo.statuses(fixed) == {"culprit / gpu: unit": "success"}
    assert repo.statuses(bad) == {"culprit / gpu: unit": "failure"}
