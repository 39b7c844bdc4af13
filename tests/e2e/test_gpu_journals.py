"""Attempts that were recorded on a real GPU, judged again."""

from harness import ROOT


def test_a_masked_compile_error_is_reported_from_its_serial_rerun(project):
    result = project.culprit("report", ROOT / "tests/gpu/journals/inductor-compile-error").expect(1)
    (test,) = result.report["tests"]
    assert "serial-compile" in test["attempts"][test["cause_attempt"]]["switches"]
    assert (test["cause"]["kind"], test["cause"]["kernel"]) == ("compile-error", "odd_block")
    assert "arange's range must be a power of 2" in test["cause"]["message"]
    assert "from the rerun with serial compilation" in result.summary
