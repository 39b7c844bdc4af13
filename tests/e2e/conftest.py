import os

import pytest
from harness import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project", tmp_path / "home")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI a missing tool must not pass for a green run."""
    report = yield
    if report.skipped and os.environ.get("CI") and item.path.name != "test_real_gpu.py":
        report.outcome = "failed"
        report.longrepr = f"only GPU tests may skip in CI: {report.longrepr}"
    return report
