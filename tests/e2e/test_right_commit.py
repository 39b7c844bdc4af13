"""Results speak only for the commit that was tested, and a change cannot vouch for itself."""

import json
import shutil

import pytest
from harness import PYTEST
from mock_forges import HEAD, PR, GitHub, GitLab
from posting import actions, post, results
from repositories import clone, github_job, pull_request

ENTRY = {"suite": "unit", "reason": "hangs on old drivers"}
NOWHERE = "http://127.0.0.1:1"


def event(project, name, ref, **payload):
    file = project.path.parent / f"{name}.json"
    file.write_text(json.dumps(payload | {"repository": {"default_branch": "main"}}))
    variables = {"GITHUB_EVENT_NAME": name, "GITHUB_REF": ref, "GITHUB_EVENT_PATH": str(file)}
    return github_job(NOWHERE, "dev/repo") | variables


@pytest.mark.parametrize("name", ["pull_request_target", "workflow_run"])
@pytest.mark.parametrize("command", ["true", "false"])
def test_trunk_does_not_speak_for_a_pull_request(project, name, command):
    trunk = project.commit()
    pull = {"number": PR, "head": {"sha": HEAD}, "base": {"ref": "main", "repo": {"id": 1}}}
    run = {"event": "pull_request", "head_sha": HEAD, "repository": {"id": 1}}
    payload = {"pull_request": pull}
    if name == "workflow_run":
        payload = {name: run | {"pull_requests": [pull]}}
    with GitHub() as github:
        env = actions(project, github, payload, GITHUB_EVENT_NAME=name, GITHUB_SHA=trunk)
        result = project.run("--post", "--", command, env=env).expect(3)
        assert "is not checked out" in result.summary
        assert [(s["commit"], s["state"]) for s in github.statuses] == [(HEAD, "error")]


def test_nor_does_an_archive_that_may_be_trunks(project):
    env = event(
        project,
        "pull_request_target",
        "refs/heads/main",
        pull_request={"number": PR, "head": {"sha": HEAD}},
    )
    env["GITHUB_SHA"] = "b2" * 20
    assert "is not checked out" in project.run("--", "true", env=env).expect(3).summary
    project.run("--commit", HEAD, "--", "true", env=env).expect(0)
    project.run("--", "true", env=env | {"GITHUB_EVENT_NAME": "pull_request"}).expect(0)


@pytest.mark.parametrize("system", ["jenkins", "comment"])
def test_nor_does_trunk_where_the_system_names_no_head(project, system):
    trunk = project.commit()
    head = project.commit("head", "topic")
    env = {"JENKINS_URL": NOWHERE, "CHANGE_ID": "7", "CHANGE_TARGET": "main"}
    flags = []
    if system == "comment":
        env = event(project, "issue_comment", "refs/heads/main") | {"GITHUB_SHA": trunk}
        flags = ["--pr", "7", "--commit", head]
    project.run(*flags, "--", "true", env=env).expect(0)
    project.git("checkout", "-q", "main")
    assert "is not checked out" in project.run(*flags, "--", "true", env=env).expect(3).summary


def test_a_head_below_what_is_checked_out_counts(project):
    project.commit()
    head = project.commit("head", "topic")
    project.commit("made by the job")
    env = pull_request(project, head)
    project.run("--", "true", env=env).expect(0)
    clone(project, "shallow", "--depth=1", "-b", "topic").run("--", "true", env=env).expect(0)
    project.git("checkout", "-q", "main")
    project.commit("a squashed copy", "squashed")
    project.run("--", "true", env=env).expect(3)
    project.run("--commit", head, "--", "true", env=env).expect(0)


def test_an_entry_of_a_merge_queue_is_compared_with_trunk(project):
    trunk = project.commit()
    ahead = project.commit("ahead", "queue")
    project.commit("ours")
    group = {"base_ref": "refs/heads/main", "base_sha": ahead}
    env = event(project, "merge_group", "refs/heads/gh-readonly-queue/main/2", merge_group=group)
    assert project.run("--", "true", env=env).report["runs"][0]["base"] == trunk


def verdict(project, *flags, **options):
    result = project.run("--suite", "unit", *flags, "--", "false", **options)
    return next(iter(result.verdicts.values()))


@pytest.mark.parametrize(
    "kind", ["local", "mirror", "branch", "named main", "no repository", "unknown system"]
)
def test_a_change_cannot_quarantine_itself_without_a_baseline(project, kind):
    project.commit()
    project.configure(quarantine=[ENTRY])
    head = project.commit(branch="topic")
    copy = clone(project, "shallow", "--depth=1", "-b", "topic")
    env = {} if kind == "local" else pull_request(project, head)
    if kind in ("mirror", "branch"):
        branch = "pull-request/7" if kind == "mirror" else "topic"
        env = event(project, "push", f"refs/heads/{branch}")
    elif kind == "named main":
        copy.git("branch", "-m", "main")
    elif kind != "local":
        shutil.rmtree(copy.path / ".git")
        env = {"CI": "true"} if kind == "unknown system" else env
    assert verdict(copy, env=env) == "uncompared"


@pytest.mark.parametrize("trunk_has_file", [False, True])
def test_nor_by_calling_its_own_branch_trunk(project, trunk_has_file):
    if trunk_has_file:
        project.configure()
    project.commit()
    project.configure(base="topic", quarantine=[ENTRY])
    project.commit(branch="topic")
    project.commit()
    assert verdict(project, env=event(project, "push", "refs/heads/topic")) == "uncompared"
    assert verdict(project, env={"CI": "true"}) == "uncompared"
    assert verdict(project) == "uncompared"
    project.git("checkout", "-q", "--detach")
    assert verdict(project) == "uncompared"


def base(project, *words, **options):
    result = project.run(*words, **options)
    assert result.status != 2, result.output
    return result.report["runs"][0]["base"]


def test_a_configured_trunk_stands_for_other_branches_and_once_it_is_agreed(project):
    project.commit()
    project.configure(base="dev")
    first = project.commit(branch="dev")
    tip = project.commit()
    project.commit(branch="topic")
    assert base(project, "--", "true") == tip
    project.git("checkout", "-q", "dev")
    assert base(project, "--record", "--base", "dev", "--", "true") == first
    project.git("branch", "-f", "main", first)
    project.commit()
    assert base(project, "--", "true") == tip
    assert base(project, "--base", "dev", "--", "true") == tip


def test_a_flag_that_names_the_change_itself_is_not_believed(project):
    project.write("file", "")
    trunk = project.commit()
    project.commit("breaks it", "topic")
    head = project.commit("more")
    push = event(project, "push", "refs/heads/topic")
    for name in "topic", "HEAD", head[:12]:
        for env in {}, push, pull_request(project, head):
            assert base(project, "--base", name, "--", "true", env=env) == trunk
    assert "not taken for trunk" in project.run("--base", "topic", "--", "true").summary
    assert "not taken for trunk" not in project.run("--base", "main", "--", "true").summary
    alone = clone(project, "alone", "--single-branch", "-b", "topic")
    assert base(alone, "--base", "origin/topic", "--", "true", env=push) is None
    project.write("file", "edited")
    assert base(project, "--base", "HEAD", "--", "true") == head
    project.git("checkout", "-qf", "--detach", "main")
    project.git("merge", "-q", "--no-ff", "-m", "for testing", head)
    assert base(project, "--base", "topic", "--", "true", env=pull_request(project, head)) == trunk


@pytest.mark.parametrize("flags", [["--base", "release/2"], ["--base", "origin/release/2"], []])
@pytest.mark.parametrize("clone_flags", [[], ["--depth=1"]])
def test_a_job_records_a_second_trunk_only_if_another_vouches_for_it(project, flags, clone_flags):
    project.write("file", "")
    project.commit()
    project.configure(base="release/2", other_trunks=["*"])
    first = project.commit(branch="release/2")
    project.commit()
    project.git("checkout", "-q", "main")
    copy = clone(project, "copy", "-b", "release/2", *clone_flags)
    words = ["--record", "--history", "../history.db", *flags, "--", "true"]
    push = event(project, "push", "refs/heads/release/2")
    assert "other_trunks" in copy.run(*words, env=push).expect(2).stderr
    copy.run(*words, env=push | {"GITHUB_REF_PROTECTED": "true"}).expect(2)
    gitlab = {"GITLAB_CI": "true", "CI_COMMIT_BRANCH": "release/2", "CI_DEFAULT_BRANCH": "main"}
    assert base(copy, *words, env=gitlab | {"CI_COMMIT_REF_PROTECTED": "true"}) == first
    project.configure(other_trunks=["release/*"])
    project.commit()
    copy.git("fetch", "-q", project.path, "main:refs/remotes/origin/main")
    assert base(copy, *words, env=push) == first
    assert base(copy, "--base", first, "--", "true", env=push) == first


@pytest.mark.parametrize("branch", ["fix/vulkan", "alice/main"])
def test_neither_the_end_of_a_name_nor_an_earlier_push_makes_a_trunk(project, branch):
    project.configure(other_trunks=["v*"])
    trunk = project.commit()
    before = project.commit("breaks it", branch)
    push = event(project, "push", f"refs/heads/{branch}", before=before)
    push["GITHUB_SHA"] = project.commit()
    shallow = clone(project, "shallow", "--depth=1", "-b", branch)
    shallow.git("checkout", "-q", "--detach")
    shallow.git("branch", "-D", branch)
    shallow.git("update-ref", "-d", f"refs/remotes/origin/{branch}")
    assert base(project, "--base", f"heads/{branch}", "--", "true", env=push) == trunk
    pull = {"number": PR, "head": {"sha": push["GITHUB_SHA"]}, "base": {"ref": "main"}}
    update = event(project, "pull_request", "refs/pull/7/merge", before=before, pull_request=pull)
    for name in branch, before, "HEAD~1":
        assert base(project, "--base", name, "--", "true", env=update) == trunk
        assert base(project, "--base", name, "--", "true", env=push) == trunk
        shallow.run("--record", "--base", name, "--", "true", env=push).expect(2)


def test_a_commit_is_trunk_only_if_a_branch_other_than_the_change_has_it(project):
    trunk = project.commit()
    release = project.commit("of the release", "release/2")
    broke = project.commit("breaks it", "topic")
    project.git("tag", "last-pass")
    project.git("update-ref", "refs/remotes/origin/topic", project.commit())
    head = project.commit()
    push = event(project, "push", "refs/heads/topic") | {"GITHUB_SHA": head}
    circle = {"CIRCLECI": "true", "CIRCLE_BRANCH": "topic", "CIRCLE_PR_NUMBER": "7"}
    for env in push, circle, pull_request(project, head):
        for name in broke, broke[:10], "last-pass", "topic~2":
            assert base(project, "--base", name, "--", "true", env=env) is None
        assert base(project, "--base", trunk, "--", "true", env=env) == trunk
        assert base(project, "--base", "release/2", "--", "true", env=env) == release
    assert "part of the change" in project.run("--base", broke, "--", "false", env=push).summary
    tag = {"GITLAB_CI": "true", "CI_COMMIT_REF_NAME": "v2", "CI_COMMIT_TAG": "v2"}
    assert base(project, "--base", "last-pass", "--", "true", env=tag) == broke
    for env in push, circle:
        assert base(project, "--base", release, "--", "true", env=env) == release
    assert base(project, "--base", broke, "--", "true") == broke
    project.git("checkout", "-q", "-b", "merged", "main")
    project.git("merge", "-q", "--no-ff", "-m", "for testing", head)
    shallow = clone(project, "shallow", "--depth=4", "-b", "merged")
    assert base(shallow, "--base", broke, "--", "true", env=pull_request(project, head)) == trunk


def test_a_trunk_that_was_fetched_may_be_ahead_of_its_branch_in_the_clone(project):
    project.commit()
    copy = clone(project, "copy")
    newer = project.commit()
    copy.git("fetch", "-q", project.path, "main")
    copy.git("checkout", "-q", "-b", "topic", "FETCH_HEAD")
    copy.commit()
    push = event(project, "push", "refs/heads/topic")
    assert base(copy, "--base", "FETCH_HEAD", "--", "true", env=push) == newer
    assert base(copy, "--base", newer, "--", "true", env=push) is None


@pytest.mark.parametrize("flags", [[], ["--record"]])
def test_trunk_may_name_where_it_was_before_a_push(project, flags):
    before = project.commit()
    project.commit()
    push = event(project, "push", "refs/heads/main", before=before)
    push["GITHUB_SHA"] = project.commit()
    assert base(project, "--base", "HEAD~2", "--", "true", env=push | {"GITHUB_SHA": ""}) == before
    for copy in project, clone(project, "shallow", "--depth=1"):
        result = copy.run(*flags, "--base", before, "--", "true", env=push).expect(0)
        assert result.report["runs"][0]["base"] == before
        assert "not taken for trunk" not in result.summary


def test_a_push_without_a_clone_cannot_quarantine_itself(project):
    project.configure(quarantine=[ENTRY])
    assert verdict(project) == "unstable"
    push = event(project, "push", "refs/heads/main", before="a1" * 20)
    assert verdict(project, env=push) == "uncompared"


@pytest.mark.parametrize("flags", [[], ["--record"]])
@pytest.mark.parametrize("depth", [1, 9])
def test_a_push_to_trunk_cannot_quarantine_what_it_breaks(project, depth, flags):
    history = ["--history", project.path.parent / "history.db"]
    broken = {"test": "*test_broken", "reason": "in my way"}
    old = {"test": "*test_old", "reason": "known"}
    suite = "def test_broken(): assert {0}\ndef test_old(): assert {0}\ndef test_ok(): pass"
    project.write("test_a.py", suite.format(True))
    project.configure(quarantine=[old])
    project.commit()
    project.run("--record", *history, "--", *PYTEST).expect(0)
    project.write("test_a.py", suite.format(False))
    project.configure(quarantine=[old, broken])
    env = event(project, "push", "refs/heads/main", before=project.commit("its job was cancelled"))
    env["GITHUB_SHA"] = project.commit()
    copy = clone(project, "copy", f"--depth={depth}")
    result = copy.run(*flags, *history, "--no-trunk", "--", *PYTEST, env=env).expect(1)
    assert result.verdicts == {"test_a.py::test_broken": "new", "test_a.py::test_old": "unstable"}


def test_but_it_can_quarantine_what_failed_before(project):
    project.commit()
    assert verdict(project, "--record") == "uncompared"
    project.configure(quarantine=[ENTRY])
    project.commit()
    assert verdict(project, "--record") == "unstable"


@pytest.mark.parametrize("source", [json.dumps({"quarantine": [ENTRY]}), "lint\nunit\n"])
def test_a_change_cannot_quarantine_itself_through_a_file_outside(project, source):
    config = ["--config", project.write("../job.json", json.dumps({"quarantine": [ENTRY]}))]
    project.commit()
    project.write("notes", "the unit suite")
    project.commit(branch="topic")
    assert verdict(project, *config) == "unstable"
    project.write("ci/list", source)
    project.commit()
    assert verdict(project, *config) == "uncompared"
    assert verdict(clone(project, "shallow", "--depth=1", "-b", "topic"), *config) == "uncompared"
    project.git("branch", "-f", "main")
    project.git("mv", "ci/list", "moved")
    project.commit()
    assert verdict(project, *config) == "unstable"


def test_a_configured_trunk_is_the_remotes_branch(project):
    project.configure(base="main")
    stale = project.commit()
    tip = project.commit()
    copy = clone(project, "copy")
    copy.commit("not pushed")
    copy.commit("nor this")
    assert base(copy, "--base", "main", "--", "true") == tip
    assert base(copy, "--", "true") == tip
    copy.commit(branch="topic")
    copy.git("branch", "-f", "main", stale)
    assert base(copy, "--", "true") == tip


def test_without_a_baseline_trunks_tip_or_its_history_vouches_for_an_entry(project):
    project.configure(quarantine=[ENTRY])
    project.commit()
    history = ["--history", project.path.parent / "history.db"]
    project.run("--record", *history, "--", "true").expect(0)
    project.commit("one", "topic")
    project.commit("two")
    copy = clone(project, "shallow", "--depth=1", "-b", "topic")
    assert verdict(copy) == "uncompared"
    assert verdict(copy, *history) == "unstable"
    copy.git("fetch", "-q", "--depth=1", "origin", "main:refs/remotes/origin/main")
    assert verdict(copy) == "unstable"


def test_a_retry_on_another_gpu_replaces_gitlabs_status(project):
    with GitLab() as gitlab:
        env = {"GITLAB_CI": "true", "CI_API_V4_URL": gitlab.api_url, "CI_PROJECT_ID": "42"}
        env |= {"CI_COMMIT_SHA": HEAD, "CI_PIPELINE_ID": "500", "CI_JOB_NAME": "gpu"}
        for failures, gpu in [(1, "A100"), (0, "H100")]:
            folder = results(project, failures, platform={"gpu": gpu, "key": gpu})
            post(project, folder, env=env).expect(0)
        assert gitlab.states == {"culprit / gpu: unit": "success"}


def test_a_push_of_several_commits_is_judged_from_where_trunk_was(project):
    history = ["--record", "--history", project.path.parent / "history.db"]
    tested = project.commit("tested")
    project.run(*history, "--", "true").expect(0)
    cancelled = project.commit("its job was cancelled")
    project.commit("first")
    env = event(project, "push", "refs/heads/main", before=cancelled)
    env["GITHUB_SHA"] = project.commit("second")
    assert project.run("--", "true", env=env).report["runs"][0]["base"] == cancelled
    shallow = clone(project, "shallow", "--depth=1")
    assert shallow.run(*history, "--", "true", env=env).report["runs"][0]["base"] == tested


def test_so_is_trunk_in_an_unknown_ci_system_whose_job_edits_it(project):
    project.write("version.txt", "1")
    tested = project.commit("tested")
    project.run("--record", "--", "true").expect(0)
    project.git("commit", "-q", "--allow-empty", "-m", "first")
    project.git("commit", "-q", "--allow-empty", "-m", "second")
    project.write("version.txt", "1+nightly")
    assert base(project, "--", "true", env={"CI": "true"}) == tested


def test_a_filtered_job_is_judged_from_its_own_last_run(project):
    record = ["--record", "--history", project.path.parent / "history.db"]
    wide = [*record, "--job=wide", "--exclude=*huge", "--", *PYTEST]
    project.write("test_a.py", "def test_quick(): pass\ndef test_slow(): pass")
    project.commit()
    project.run(*wide).expect(0)
    project.write("test_a.py", "def test_quick(): pass\ndef test_slow(): assert False")
    project.commit()
    project.run(*record, "--job=smoke", "--filter=*quick", "--", *PYTEST).expect(0)
    project.commit()
    assert project.run(*wide).expect(1).verdicts == {"test_a.py::test_slow": "new"}


def test_a_nightly_run_is_judged_from_the_last_of_its_own_command(project):
    record = ["--record", "--history", project.path.parent / "history.db", "--", *PYTEST]
    project.write("test_a.py", "def test_quick(): pass\ndef test_slow(): pass")
    project.commit("last night")
    project.run(*record).expect(0)
    project.write("test_a.py", "def test_quick(): pass\ndef test_slow(): assert False")
    today = project.commit("today")
    project.run(*record, "-k", "quick").expect(0)
    project.commit("tonight")
    assert project.run(*record).expect(1).verdicts == {"test_a.py::test_slow": "new"}
    assert base(project, *record, "-k", "not slow") == today


def test_at_depth_1_trunks_own_list_counts_only_where_nothing_was_pushed(project):
    project.commit()
    project.configure(quarantine=[ENTRY])
    project.commit()
    copy = clone(project, "shallow", "--depth=1")
    assert verdict(copy, env={"CI": "true"}) == "uncompared"
    assert verdict(copy, env=event(project, "schedule", "refs/heads/main")) == "unstable"
