"""Which commit a run is compared with, in every kind of checkout."""

import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import Project
from repositories import clone, github_job, pull_request


def facts(project, *flags, **options):
    return project.run(*flags, "--", "true", **options).expect(0).report["runs"][0]


def base(project, *flags, **options):
    return facts(project, *flags, **options)["base"]


@pytest.fixture
def commits(project):
    """main is first, fork, tip; topic is fork, early, head, and is checked out."""
    made = SimpleNamespace()
    for name, branch in [("first", None), ("fork", None), ("early", "topic"), ("head", None)]:
        project.write(f"{name}/file", name)
        setattr(made, name, project.commit(name, branch))
    project.git("checkout", "-q", "main")
    made.tip = project.commit("tip")
    project.git("checkout", "-q", "topic")
    return made


def merge_for_testing(project, commits, message="merge"):
    project.git("checkout", "-q", "-b", "merged", "main")
    project.git("merge", "-q", "--no-ff", "-m", message, commits.head)


def test_a_branch_is_compared_with_its_merge_base(project, commits):
    found = facts(project, cwd="head")
    assert (found["base"], found["commit"], found["trunk"]) == (commits.fork, commits.head, "main")
    assert base(project, "--base", commits.early) == commits.early
    assert base(clone(project, "copy", "-b", "topic"), "--base", "main") == commits.fork
    assert "--base nowhere" in project.run("--base", "nowhere", "--", "true").expect(2).stderr


def test_the_branch_checked_out_in_a_cloned_folder_is_not_taken_for_trunk(project, commits):
    assert base(clone(project, "copy", source=project.path)) == commits.fork


def test_trunk_itself_is_compared_with_its_parent_and_edits_with_it(project, commits):
    project.git("checkout", "-q", "main")
    project.write("untracked", "")
    assert base(project) == commits.fork
    project.write("first/file", "edited")
    assert base(project) == commits.tip
    assert base(project, env=github_job("http://127.0.0.1:1", "a/b")) == commits.fork
    assert base(project, env=pull_request(project, commits.tip)) is None


def test_a_synthetic_merge_gives_its_first_parent_at_depth_1(project, commits):
    merge_for_testing(project, commits)
    shallow = clone(project, "shallow", "--depth=1", "-b", "merged")
    found = facts(shallow, env=pull_request(project, commits.head))
    assert (found["base"], found["head"]) == (commits.tip, commits.head)
    assert base(shallow) is None


def test_githubs_merge_is_known_by_its_subject(project, commits):
    merge_for_testing(project, commits, f"Merge {commits.head} into {commits.tip}")
    assert base(clone(project, "shallow", "--depth=1", "-b", "merged")) == commits.tip


def test_a_head_that_is_itself_a_merge_is_not_synthetic(project, commits):
    project.git("merge", "-q", "--no-ff", "-m", "catch up", "main")
    head = project.git("rev-parse", "HEAD")
    assert base(project, env=pull_request(project, head)) == commits.tip


def test_the_change_cannot_choose_its_own_baseline(project, commits):
    project.configure(base=commits.early)
    assert base(project) == commits.early
    assert base(project, env=pull_request(project, commits.head)) == commits.fork


def test_a_shallow_clone_finds_a_merge_base_just_past_its_edge(project, commits):
    deep_enough = clone(project, "two", "--depth=2", "--no-single-branch", "-b", "topic")
    assert base(deep_enough) == commits.fork
    shallow = clone(project, "one", "--depth=1", "--no-single-branch", "-b", "topic")
    result = shallow.run("--", "false").expect(1)
    assert list(result.verdicts.values()) == ["uncompared"]
    assert "fetch-depth" in result.summary


def test_linked_worktrees_and_submodules(project, commits):
    project.git("worktree", "add", "-q", "--detach", "../linked", commits.early)
    assert base(Project(project.path.parent / "linked", project.env["HOME"])) == commits.fork
    outer = Project(project.path.parent / "outer", project.env["HOME"])
    outer.commit()
    outer.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", project.path, "inner")
    assert base(outer, cwd="inner") == commits.fork


@pytest.mark.usefixtures("libgit2_leaks")
def test_a_sparse_partial_clone_is_clean_and_has_a_baseline(project, commits):
    partial = clone(project, "partial", "--filter=blob:none", "--sparse", "-b", "topic")
    partial.git("sparse-checkout", "set", "--sparse-index", "head")
    assert base(partial) == commits.fork
    partial.git("checkout", "-q", "main")
    assert base(partial, "--record") == commits.fork


@pytest.mark.usefixtures("libgit2_leaks")
def test_a_repository_that_libgit2_cannot_open(project):
    project.git("init", "-q", "-b", "main", "--object-format=sha256")
    project.write("file", "text")
    fork = project.commit()
    project.commit(branch="topic")
    assert base(project) == fork


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files to another user")
def test_another_users_checkout(project, commits):
    project.git("checkout", "-q", "main")
    for path in [project.path, *project.path.rglob("*")]:
        shutil.chown(path, 65534)
    assert base(project, "--record") == commits.fork


def test_only_a_clean_commit_of_trunk_is_recorded(project, commits):
    def refusal(**options):
        return project.run("--record", "--", "true", **options).expect(2).stderr

    assert "is not on main" in refusal()
    project.git("checkout", "-q", commits.fork)
    assert "pull request" in refusal(env=pull_request(project, commits.fork))
    project.write("first/file", "edited")
    assert "clean checkout" in refusal()
    assert not (project.path / ".culprit").exists()
    project.git("checkout", "-q", ".")
    assert base(project, "--record") == commits.first
    assert (project.path / ".culprit/history.db").exists()
    assert project.git("status", "--porcelain") == ""


def test_at_depth_1_the_ci_system_says_what_is_trunk(project, commits):
    event = project.write("../push.json", '{"repository": {"default_branch": "main"}}')
    job = github_job("http://127.0.0.1:1", "a/b") | {"GITHUB_EVENT_PATH": str(event)}
    assert base(clone(project, "main", "--depth=1"), "--record", env=job) == commits.fork
    topic = clone(project, "topic", "--depth=1", "-b", "topic")
    job["GITHUB_REF"] = "refs/heads/topic"
    assert "is not on main" in topic.run("--record", "--", "true", env=job).expect(2).stderr


def test_recording_needs_a_repository(project):
    assert "not a git repository" in project.run("--record", "--", "true").expect(2).stderr


class TestQuarantine:
    ENTRY = {"suite": "unit", "reason": "hangs on old drivers"}  # noqa: RUF012

    def verdict(self, project, *flags, **options):
        result = project.run("--suite", "unit", *flags, "--", "false", **options)
        return next(iter(result.verdicts.values()))

    def change(self, project, before, after):
        project.configure(quarantine=before)
        project.commit()
        project.configure(quarantine=after)
        return project.commit(branch="topic")

    def test_it_applies_as_it_stands_at_the_merge_base(self, project):
        self.change(project, [self.ENTRY], [])
        assert self.verdict(project) == "unstable"

    def test_an_added_entry_excuses_nothing(self, project):
        self.change(project, [], [self.ENTRY])
        assert self.verdict(project) == "uncompared"

    def test_nor_does_a_renewed_one(self, project):
        self.change(project, [self.ENTRY | {"expires": "2020-01-01"}], [self.ENTRY])
        assert self.verdict(project) == "uncompared"

    def test_outside_a_repository_it_applies_as_configured(self, project):
        project.configure(quarantine=[self.ENTRY])
        assert self.verdict(project) == "unstable"

    def test_at_depth_1_only_the_history_can_vouch_for_it(self, project):
        head = self.change(project, [self.ENTRY], [self.ENTRY])
        history = ["--history", project.path.parent / "history.db"]
        project.git("checkout", "-q", "main")
        project.run("--record", *history, "--", "true").expect(0)
        merge_for_testing(project, SimpleNamespace(head=head))
        shallow = clone(project, "shallow", "--depth=1", "-b", "merged")
        env = pull_request(project, head)
        assert self.verdict(shallow, env=env) == "uncompared"
        assert self.verdict(shallow, *history, env=env) == "unstable"


def test_trunks_copy_ignores_the_defaults_of_a_newer_git(project, tmp_path):
    beside_gitea = shutil.which("gitea") and Path(shutil.which("gitea")).with_name("git")
    if not beside_gitea:
        pytest.skip("no newer git; install micromamba, and scripts/test will fetch it")
    project.write("check", "#!/bin/sh\n", executable=True)
    project.commit()
    project.git("tag", "-a", "-m", "release", "v1")
    project.write("check", "#!/bin/sh\nexit 1\n")
    project.commit(branch="topic")
    project.git("config", "--global", "init.defaultRefFormat", "reftable")
    project.git("config", "--global", "init.defaultObjectFormat", "sha256")
    env = {"PATH": f"{beside_gitea.parent}:{project.env['PATH']}"}
    result = project.run("--build", "git describe", "--", "./check", env=env)
    assert list(result.verdicts.values()) == ["new"], result.output
