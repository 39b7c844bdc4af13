"""Posting when the forge is slow, limited, moved or down."""

import ssl
import time

import pytest
from mock_forges import TOKEN, GitHub, GitLab, Reply, error
from posting import post, results


@pytest.fixture
def github():
    with GitHub() as mock:
        yield mock


@pytest.mark.parametrize(
    "failure",
    [
        None,
        Reply(502, b"<html>Bad gateway</html>"),
        Reply(429, b"Retry later"),
        error(403, "You have exceeded a secondary rate limit", Retry_After=0),
    ],
)
def test_every_request_survives_a_passing_failure(project, github, failure):
    for method, path in (("GET", "pulls"), ("GET", "comments"), ("POST", "comments")):
        github.intercept(method, path, failure)
    github.intercept("POST", "statuses", failure)
    post(project, results(project), *github.flags).expect(0)
    assert (len(github.comments), len(github.statuses)) == (1, 1)


@pytest.mark.parametrize(
    "limit",
    [
        lambda: error(429, "slow down", Retry_After=1),
        lambda: error(403, "limit", x_ratelimit_remaining=0, x_ratelimit_reset=int(time.time())),
    ],
)
def test_a_rate_limit_is_waited_out(project, github, limit):
    times = []
    github.intercept("POST", "comments", lambda _: times.append(time.monotonic()) or limit())
    github.intercept(
        "POST", "comments", lambda r: times.append(time.monotonic()) or github.answer(r)
    )
    post(project, results(project), *github.flags).expect(0)
    assert times[1] - times[0] >= 1
    assert len(github.comments) == 1


@pytest.mark.parametrize(
    ("limit", "wait"),
    [
        (error(429, "slow down", Retry_After=3600), "3600|60 min|1 h"),
        (error(403, "You have exceeded a secondary rate limit"), "60|1 min"),
    ],
)
def test_a_limit_beyond_our_patience_ends_the_attempt(project, github, limit, wait):
    github.intercept("GET", "", limit)
    done = post(project, results(project), *github.flags).expect(3)
    assert any(f"a wait of {words}" in done.stderr for words in wait.split("|"))
    assert len(github.requests) == 1


@pytest.mark.parametrize("ending", ["hangs up", "fails", "times out"])
def test_a_post_that_landed_is_not_repeated(project, github, ending):
    def land(request):
        github.answer(request)
        if ending == "times out":
            github.closing.wait()
        return Reply(504) if ending == "fails" else None

    github.intercept("POST", "comments", land)
    post(project, results(project), *github.flags, env={"CULPRIT_POST_TIMEOUT": "8"}).expect(0)
    assert (len(github.comments), github.count("POST", "comments")) == (1, 1)


@pytest.mark.parametrize("path", ["pulls", "comments", "statuses"])
def test_an_outage_is_exit_3_and_the_results_can_be_sent_later(project, github, path):
    folder = results(project)
    github.intercept("GET" if path == "pulls" else "POST", path, Reply(503, b"down"), times=20)
    done = post(project, folder, *github.flags, env={"CULPRIT_POST_TIMEOUT": "10"}).expect(3)
    assert "HTTP 503: down" in done.stderr
    assert f"culprit post '{folder}'" in done.stderr
    assert len(github.faults) == 16
    github.faults.clear()
    post(project, folder, *github.flags).expect(0)
    assert (len(github.comments), len(github.statuses)) == (1, 1)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (error(401, f"Bad credentials {TOKEN}"), "Bad credentials *** (the token is wrong"),
        (error(400, {"note": ["is odd"]}), "is odd"),
        (Reply(403, b""), "HTTP 403 (the token needs"),
        (Reply(200, b"<html>Sign in</html>"), "not JSON"),
        (Reply(200, []), "names no head"),
    ],
)
def test_a_refusal_is_explained_and_not_repeated(project, reply, message):
    with GitLab() as gitlab:
        gitlab.intercept("GET", "", reply)
        assert message in post(project, results(project), *gitlab.flags).expect(3).stderr
        assert len(gitlab.requests) == 1


def test_a_refused_status_only_warns_once_the_comment_is_there(project, github):
    github.intercept("POST", "statuses", error(403, "Resource not accessible by integration"))
    assert "statuses: write" in post(project, results(project), *github.flags).expect(0).stderr


def test_a_renamed_repository_is_followed_with_the_same_method(project, github):
    def moved(request):
        return Reply(301, headers={"Location": request.path.replace("repos/o/r", "repositories/1")})

    for method in ("GET", "POST"):
        github.intercept(method, "repos/o/r", moved, times=9)
    post(project, results(project), *github.flags).expect(0)
    assert (len(github.comments), len(github.statuses)) == (1, 1)


def test_the_token_follows_no_redirect_or_link_out_of_the_api_root(project, github):
    with GitHub() as other:
        for target in (other.api_url + "/x", github.url + "/x", github.api_url + "/../x"):
            github.intercept("GET", "pulls", Reply(307, headers={"Location": target}))
            assert "redirect" in post(project, results(project), *github.flags).expect(3).stderr
        link = {"link": f'<{other.api_url}/x?page=2>;rel="next"'}
        github.intercept("GET", "comments", Reply(200, [], link))
        post(project, results(project), *github.flags).expect(0)
        assert other.requests == []
    assert github.count("GET", "/x") == 0
    assert any(request.query == {"page": "2"} for request in github.requests)


def test_a_list_that_never_ends_is_given_up(project, github):
    github.intercept(
        "GET", "comments", Reply(200, [], {"Link": '</x?page=2>; rel="next"'}), times=9
    )
    assert "does not end" in post(project, results(project), *github.flags).expect(3).stderr


def test_https_trusts_only_the_certificates_that_it_is_given(project):
    project.write("trusted/.keep", "")
    pem, key = project.path / "trusted/ca.pem", project.path / "key.pem"
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=mock"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", pem, "-keyout", key]
    assert project.call("openssl", *request.split(), *names).returncode == 0
    assert project.call("openssl", "rehash", pem.parent).returncode == 0
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem, key)
    with GitHub(tls) as github:
        assert "SSL_CERT_FILE" in post(project, results(project), *github.flags).expect(3).stderr
        assert github.requests == []
        places = {"SSL_CERT_FILE": pem, "CURL_CA_BUNDLE": pem, "SSL_CERT_DIR": pem.parent}
        for variable, place in places.items():
            post(project, results(project), *github.flags, env={variable: str(place)}).expect(0)
