"""What `culprit post` says, and where: against doubles of GitHub and GitLab."""

import pytest
from mock_forges import HEAD, OLD, PR, TOKEN, GitHub, GitLab, Reply, error
from posting import actions, post, results

RED, GREEN = "Cannot merge", "Can merge"


@pytest.fixture(params=[GitHub, GitLab])
def forge(request):
    with request.param() as mock:
        yield mock


@pytest.fixture
def github():
    with GitHub() as mock:
        yield mock


def test_one_comment_among_many_is_kept_up_to_date(project, forge):
    for n in range(130):
        forge.add_comment(f"remark {n} \0", "someone")
    forge.comments[0][forge.author_field] = None
    post(project, results(project, 1), *forge.flags).expect(0)
    ours = forge.comments[-1]
    assert RED in ours["body"].splitlines()[1]
    assert (
        f"{forge.url}/o/r/{'-/' * (forge.name == 'gitlab')}blob/{HEAD}/src/k.cu#L1" in ours["body"]
    )
    assert forge.states["culprit / unit"] in ("failure", "failed")

    for n in range(130):
        forge.add_comment(f"later remark {n}", "someone")
    post(project, results(project), *forge.flags).expect(0)
    assert len(forge.comments) == 261
    assert GREEN in ours["body"]
    assert len(ours["body"].splitlines()) == 2
    assert forge.states == {"culprit / unit": "success"}
    assert {status["commit"] for status in forge.statuses} == {HEAD}


def test_limits_hold_for_thousands_of_failures_and_odd_names(project, forge):
    folder = results(project, 5000, suite="🔥 -->\n/merge " + "é" * 400)
    post(project, folder, *forge.flags).expect(0)
    assert 50_000 < len(forge.bodies[0].encode()) <= 65_000
    assert len(forge.statuses) == 1


@pytest.mark.parametrize("login", ["bot", "github-actions[bot]", "some-app[bot]"])
def test_a_pasted_or_quoted_marker_is_not_ours(project, github, login):
    github.login = login
    post(project, results(project, 1), *github.flags).expect(0)
    red = github.comments.pop()["body"]
    github.add_comment(red, "stranger")
    github.add_comment(red, "other-app[bot]")
    github.add_comment("> " + red)
    for _ in range(2):
        post(project, results(project), *github.flags).expect(0)
    assert github.bodies[:3] == [red, red, "> " + red]
    assert [GREEN in body for body in github.bodies[3:]] == [True]
    assert github.count("POST", "comments") == 2


def test_a_token_that_nothing_names_still_keeps_one_comment(project, github):
    github.login = "some-app[bot]"
    github.intercept("POST", "graphql", error(404, "Not Found"))
    post(project, results(project, 1), *github.flags).expect(0)
    (first,) = github.comments
    post(project, results(project), *github.flags).expect(0)
    assert github.comments == [first]
    assert GREEN in first["body"]


def test_a_comment_deleted_meanwhile_is_made_anew(project, forge):
    post(project, results(project, 1), *forge.flags).expect(0)
    for method in ("PATCH", "PUT"):
        forge.intercept(method, "", lambda request: forge.comments.clear() or forge.answer(request))
    post(project, results(project), *forge.flags).expect(0)
    assert [GREEN in body for body in forge.bodies] == [True]


def test_two_jobs_that_create_at_once_leave_the_oldest_comment(project, github):
    post(project, results(project, 1), *github.flags).expect(0)
    rival = github.comments.pop()
    github.intercept(
        "POST", "comments", lambda r: github.comments.append(rival) or github.answer(r)
    )
    post(project, results(project), *github.flags).expect(0)
    assert github.comments == [rival]
    assert GREEN in rival["body"]


def test_results_for_an_old_head_leave_the_comment_alone(project, forge):
    post(project, results(project, 1), *forge.flags).expect(0)
    before = forge.bodies
    stale = post(project, results(project, commit=OLD), *forge.flags).expect(0)
    assert "left the comment alone" in stale.stderr
    assert len(forge.statuses) == 1
    post(project, results(project, commit=OLD), *forge.flags, "--commit", OLD[:8]).expect(0)
    assert forge.statuses[-1]["commit"] == OLD
    post(project, results(project, commit="c3" * 20), *forge.flags).expect(0)
    assert forge.bodies == before
    assert len(forge.statuses) == 2


def test_a_pass_with_uncommitted_edits_is_no_success_outside_ci(project, github):
    project.write("check.sh", "exit 1")
    project.commit()
    github.head = project.git("rev-parse", "HEAD")
    github.commits.add(github.head)
    project.write("check.sh", "exit 0")
    result = project.run("--", "sh", "check.sh").expect(0)
    post(project, result.out, *github.flags)
    assert list(github.states.values()) == ["error"]
    assert "edits that are not committed" in github.bodies[0]


def test_a_commit_that_the_forge_lacks_gets_a_notice_and_no_status(project, forge):
    post(project, results(project, commit="c3" * 20), *forge.flags).expect(0)
    assert "not this pull request's head" in forge.bodies[0]
    assert forge.statuses == []


@pytest.mark.parametrize("earlier", [{"GITHUB_RUN_ID": "99"}, {"GITHUB_RUN_ATTEMPT": "1"}])
def test_an_earlier_run_that_ends_last_changes_nothing(project, github, earlier):
    later = actions(project, github, GITHUB_RUN_ATTEMPT="2")
    post(project, results(project, 1), env=later).expect(0)
    post(project, results(project), env=later | earlier).expect(0)
    assert [RED in body for body in github.bodies] == [True]
    assert github.states == {"culprit / CI / gpu: unit": "failure"}


@pytest.mark.parametrize(
    "differing",
    [
        lambda n: {"suite": f"suite{n}"},
        lambda n: {"job": f"job{n}"},
        lambda n: {"variant": f"variant{n}"},
        lambda n: {"platform": {"gpu": "G", "key": f"G, toolkit 1{n}"}},
        lambda n: {"shard": n, "shards": 2},
    ],
)
def test_one_jobs_green_never_replaces_anothers_red(project, github, differing):
    env = actions(project, github)
    post(project, results(project, 1, **differing(1)), env=env).expect(0)
    post(project, results(project, **differing(2)), env=env).expect(0)
    assert [RED in body for body in github.bodies] == [True, False]
    assert list(github.states.values()) == ["failure", "success"]


def test_nor_when_only_the_matrix_tells_them_apart(project, github):
    one, other = (actions(project, github, RUNNER_NAME=name) for name in "ab")
    post(project, results(project, 1), env=one).expect(0)
    assert "--job" in post(project, results(project), env=other).expect(0).stderr
    assert list(github.states.values()) == ["failure"]
    post(project, results(project), env=other | {"CULPRIT_MATRIX": "3.12"}).expect(0)
    assert [RED in body for body in github.bodies] == [True, False]
    post(project, results(project), env=other | {"GITHUB_RUN_ATTEMPT": "2"}).expect(0)
    assert list(github.states.values()) == ["success", "success"]


def test_a_merged_matrix_is_one_comment(project, github):
    platforms = [{"gpu": gpu, "key": gpu} for gpu in ("Model A", "Model B")]
    for failures, state in ((1, "failure"), (0, "success")):
        folders = [results(project, failures, job="CI / gpu", platform=p) for p in platforms]
        project.culprit("report", "--out", "merged", *folders).expect(failures)
        post(project, "merged", env=actions(project, github, GITHUB_JOB="merge")).expect(0)
        assert github.states == {"culprit / CI / gpu: unit": state}
        assert len(github.comments) == 1
        assert not failures or ("Model A" in github.bodies[0] and "Model B" in github.bodies[0])


@pytest.mark.parametrize(
    ("facts", "flags"),
    [
        ({"end": False}, []),
        ({"end": False, "advisory": True}, []),
        ({"end": {"signal": 15}}, []),
        ({"commit": OLD}, []),
        ({}, ["--job-status", "cancelled"]),
    ],
)
def test_results_in_doubt_are_never_a_success(project, github, facts, flags):
    post(project, results(project, **facts), *flags, env=actions(project, github)).expect(0)
    assert GREEN not in github.bodies[0]
    assert [(s["commit"], s["state"]) for s in github.statuses] == [(HEAD, "error")]


def finished_run(**changes):
    run = {"id": 55, "name": "Tests", "event": "pull_request", "conclusion": "success"}
    run |= {"head_sha": HEAD, "head_branch": "topic", "head_repository": {"full_name": "fork/r"}}
    return {"workflow_run": run | {"html_url": "http://127.0.0.1/run", **changes}}


def test_a_forks_results_reach_only_its_own_pull_request(project, github):
    env = actions(project, github, finished_run(), GITHUB_SHA=OLD)
    folder = results(project, 1, job="CI / trusted", url="http://127.0.0.1/elsewhere")
    done = post(project, folder, env=env).expect(0)
    assert github.states == {"culprit / Tests: unit": "failure"}
    assert "elsewhere" not in github.bodies[0]
    assert "::error" not in done.stdout

    post(project, results(project, commit=OLD), env=env).expect(0)
    post(
        project, results(project), env=actions(project, github, finished_run(conclusion="failure"))
    )
    assert [(s["commit"], s["state"]) for s in github.statuses[1:]] == [(HEAD, "error")] * 2

    github.comments.clear()
    env = actions(project, github, finished_run(head_sha=OLD))
    for flags in ([], ["--pr", str(PR)]):
        post(project, results(project), *flags, env=env).expect(0)
        assert github.comments == []
        assert github.statuses[-1]["commit"] == OLD


def test_pushes_get_a_status_and_mirrored_pull_requests_a_comment(project, github):
    env = actions(project, github, {}, GITHUB_SHA=HEAD, GITHUB_REF="refs/heads/main")
    post(project, results(project), env=env).expect(0)
    assert github.comments == []
    assert github.statuses[0]["target_url"] == f"{github.url}/o/r/actions/runs/100"
    env["GITHUB_REF"] = f"refs/heads/pull-request/{PR}"
    post(project, results(project), env=env).expect(0)
    assert len(github.comments) == 1


@pytest.mark.parametrize(("pipeline", "commit"), [("500", OLD), ("501", HEAD)])
def test_gitlab_needs_no_flags_and_the_status_joins_its_pipeline(project, pipeline, commit):
    with GitLab() as gitlab:
        env = {"GITLAB_CI": "true", "CI_API_V4_URL": gitlab.api_url, "CI_PROJECT_ID": "42"}
        env |= {"CI_MERGE_REQUEST_IID": str(PR), "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": HEAD}
        env |= {"CI_COMMIT_SHA": OLD, "CI_PIPELINE_ID": pipeline, "GITLAB_TOKEN": TOKEN + "\n"}
        gitlab.intercept("POST", "statuses", Reply(409))
        post(project, results(project, commit=OLD), token="", env=env).expect(0)
        assert [GREEN in body for body in gitlab.bodies] == [True]
        assert [(s["commit"], s["state"]) for s in gitlab.statuses] == [(commit, "success")]


def test_step_summary_and_annotations_need_no_right_to_write(project, github):
    github.read_only = True
    summary = project.write("summary", "earlier\n")
    cause = {"file": "a,b.cu", "message": f"100% {TOKEN}\n::stop-commands::x ##[error]y"}
    env = actions(project, github, GITHUB_STEP_SUMMARY=str(summary))
    done = post(project, results(project, 12, cause=cause), env=env).expect(3)
    assert "pull-requests: write" in done.stderr
    assert summary.read_text().startswith("earlier\n### ")
    lines = done.stdout.splitlines()
    assert len(lines) == 10
    assert lines[0].startswith("::error file=a%2Cb.cu,line=1,title=")
    assert "::100%25 ***%0A" in lines[0]
    assert "##[" not in done.output
    assert TOKEN not in summary.read_text()


@pytest.mark.parametrize(
    ("flags", "token", "message"),
    [
        (["--forge", "githib"], TOKEN, "expected one of github, gitlab, gitea"),
        (["--api-url", "127.0.0.1/api"], TOKEN, "expected a URL"),
        (["--api-url", "http://me:pw@127.0.0.1/"], TOKEN, "holds credentials"),
        (["--repo", "o/../x"], TOKEN, "expected OWNER/NAME"),
        (["--commit", "HEAD"], TOKEN, "expected a commit id"),
        (["another"], TOKEN, "one results folder"),
        ([], "", "set CULPRIT_TOKEN"),
        ([], "two\nlines", "line break"),
    ],
)
def test_bad_usage_sends_nothing(project, github, flags, token, message):
    done = post(project, results(project), *github.flags, *flags, token=token).expect(2)
    assert message in done.stderr
    assert github.requests == []


def test_the_repositorys_files_cannot_say_where_to_post(project, github):
    project.commit()
    project.git("remote", "add", "origin", f"{github.url}/o/r.git")
    project.configure(env=actions(project, github))
    done = post(project, results(project, url=github.url), "--pr", "7").expect(2)
    assert "give --forge --api-url --repo" in done.stderr
    assert github.requests == []


@pytest.mark.parametrize("in_place", [False, True])
def test_a_merged_folder_with_one_surviving_shard_is_not_that_shards_own(project, github, in_place):
    shard = results(project, shard=1, shards=2)
    post(project, shard, *github.flags).expect(0)
    assert github.states == {"culprit / unit (shard 1 of 2)": "success"}

    merged = shard if in_place else "merged"
    project.culprit("report", "--out", merged, shard).expect(3)
    post(project, merged, *github.flags).expect(0)
    assert github.states["culprit / unit"] == "error"
    assert "shard `2/2` of suite unit is missing" in github.comments[-1]["body"]
