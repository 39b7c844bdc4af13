"""No secret reaches what is stored, and redaction never changes which test is meant."""

import pytest
from harness import PYTEST
from repositories import branch_off

WORD = {"POSTGRES_PASSWORD": "postgres"}
REAL, SHOWN = "test_postgres.py::test_quote", "test_***.py::test_quote"


def test_no_secret_is_stored(project, tmp_path):
    project.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--api-key')")
    project.write(
        "test_a.py",
        """
        import os, pytest
        def test_token(): assert os.environ["HF_PAT"] == "expected"
        def test_login(): raise ConnectionError({"password": os.environ["DB_PASS"]})
        def test_flag(request): assert request.config.getoption("api_key") is None
        @pytest.mark.parametrize("url", [os.environ["TORCHINDUCTOR_REDIS_URL"]])
        def test_url(url): assert url.split(":")[2] == "x"
        """,
    )
    project.commit()
    env = {
        "HF_PAT": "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",
        "DB_PASS": "MadeUpLeft\\MadeUpRight",
        "TORCHINDUCTOR_REDIS_URL": "redis://ci:MadeUpWord@cache.invalid:6379",
        "PYTORCH_UPLOAD_SAS": "MadeUp-4f1c-9b7e-20aa",
        "XLA_FLAGS": "--xla_remote=MadeUp0123456789abcdef",
        "PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True",
    }
    history = tmp_path / "history.db"
    words = [
        "--record",
        "--no-reruns",
        "--history",
        history,
        "--",
        *PYTEST,
        "--api-key",
        "MadeUpKey",
    ]
    result = project.run(*words, env=env).expect(1)

    assert len(result.verdicts) == 4
    assert "MadeUp" not in result.output
    files = [history, *(path for path in result.out.rglob("*") if path.is_file())]
    assert [path.name for path in files if b"MadeUp" in path.read_bytes()] == []
    assert "expandable_segments:True" in (result.out / "journal.jsonl").read_text()


@pytest.fixture
def database(project):
    project.write("test_postgres.py", "def test_quote(): assert 'a' == 'b'")
    project.write("test_db.py", "def test_open(): pass")
    return project


def test_selection_goes_by_the_real_name(database):
    first = database.run(
        "--no-reruns",
        "--filter",
        "*postgres*",
        "--",
        *PYTEST,
        "test_postgres.py",
        "test_db.py",
        env=WORD,
    )
    assert list(first.expect(1).tests) == [SHOWN]
    assert "'a' == 'b'" in database.culprit("repro", REAL, env=WORD).expect(1).output
    database.culprit("repro", SHOWN, "--", *PYTEST).expect(1)
    assert list(database.run("--no-reruns", "--last-failed", "--", *PYTEST).tests) == [REAL]
    assert list(database.run("--no-reruns", "--last-failed", "--", *PYTEST, env=WORD).tests) == [
        SHOWN
    ]


def test_the_quarantine_goes_by_the_real_name(database):
    database.configure(quarantine=[{"test": "*postgres*", "reason": "known"}])
    branch_off(database)
    database.run("--no-reruns", "--", *PYTEST, env=WORD).expect(0)
    assert database.culprit("report", "culprit-out").expect(0).verdicts == {SHOWN: "unstable"}


@pytest.mark.parametrize(("on_trunk", "here"), [(WORD, {}), ({}, WORD)])
def test_history_goes_by_the_real_name(database, tmp_path, on_trunk, here):
    history = ["--no-reruns", "--history", tmp_path / "history.db"]
    database.commit()
    database.run(*history, "--record", "--", *PYTEST, env=on_trunk)
    database.commit(branch="change")
    result = database.run(*history, "--", *PYTEST, env=here).expect(0)
    assert list(result.verdicts.values()) == ["broken-on-trunk"]
