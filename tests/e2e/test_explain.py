"""`culprit explain` on sample logs, on every stack's formats, and on awkward files."""

import bz2
import gzip
import json
import lzma
import random
import shutil
import subprocess
from pathlib import PurePosixPath

import jsonschema
import pytest
from harness import ROOT

LOGS = ROOT / "tests" / "logs"
TRACEBACK = """Traceback (most recent call last):
  File "/ci/café tests/t.py", line 3, in <module>
    load()
ValueError: naïve input
"""


def explain(project, log, **options):
    return json.loads(project.culprit("explain", "--json", log, **options).expect(0).stdout)


def explain_text(project, text, **options):
    return explain(project, "-", input=text, **options)


def format_cases():
    for case in (LOGS / "formats.txt").read_text().split("\n### ")[1:]:
        heading, text = case.split("\n", 1)
        name, kind, message, fields = [*heading.split(" | "), "", ""][:4]
        wanted = dict(field.split("=") for field in fields.split())
        yield pytest.param(text + "\n", kind, message, wanted, id=name)


@pytest.mark.parametrize("log", sorted(LOGS.glob("samples/*.log")), ids=lambda log: log.stem)
def test_sample(project, log):
    wanted = json.loads(log.with_suffix(".json").read_text())
    cause = explain(project, log)
    assert cause["kind"] in wanted["kind"]
    assert (wanted["root_contains"] or "") in (cause["message"] or "")
    if wanted["file"]:
        assert PurePosixPath(cause["file"]).name == wanted["file"]
    if wanted["line"]:
        assert cause["line"] == wanted["line"]


@pytest.mark.parametrize(("text", "kind", "message", "fields"), list(format_cases()))
def test_format(project, text, kind, message, fields):
    cause = explain_text(project, text)
    assert cause["kind"] == kind, cause
    assert message in (cause["message"] or "")
    assert {key: str(cause.get(key)) for key in fields} == fields


def test_unknown_fields_are_null(project):
    assert explain_text(project, "") == dict.fromkeys(["message", "file", "line", "kernel"]) | {
        "kind": "none"
    }


def test_an_aggregated_error_counts_the_rest(project):
    assert (
        explain(project, LOGS / "samples/nvfuser-parallel-segments-nvrtc.log")["other_errors"] == 2
    )


def test_the_text_folds_framework_frames(project):
    log = LOGS / "samples/faulthandler-segfault-in-jit.log"
    folded = project.culprit("explain", log).expect(0).stdout
    assert "... 3 framework frames\n  rotate_pairs at /ci/src/kernels/rope.py:118" in folded
    assert "make_ttgir" not in folded
    assert "make_ttgir" in project.culprit("explain", "--all-frames", log).stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_a_log_as_people_save_it(project, encoding):
    log = project.path / "saved log.txt"
    log.write_bytes(TRACEBACK.replace("\n", "\r\n").encode(encoding))
    cause = explain(project, log)
    assert (cause["message"], cause["file"]) == ("ValueError: naïve input", "/ci/café tests/t.py")


def test_a_log_copied_from_a_terminal_or_a_page(project):
    texts = [log.read_text(errors="replace") for log in sorted(LOGS.glob("samples/*.log"))]
    for text in texts + [case.values[0] for case in format_cases()][::5]:
        assert explain_text(project, text.replace("\n", "   \n")) == explain_text(project, text)
    indented = TRACEBACK.replace("    load", "\xa0 \xa0 load")
    assert explain_text(project, indented) == explain_text(project, TRACEBACK)


@pytest.mark.parametrize(
    "prefix", ["10:11:12  ", "tests-1  | ", "[pod/x/main] ", "Mar 14 09:22:41 node7: ", "    "]
)
def test_a_repeated_prefix_is_learnt(project, prefix):
    for name in (
        "assert-close-mismatch",
        "memcheck-read-past-allocation",
        "initcheck-global-read-ctest",
    ):
        text = (LOGS / f"samples/{name}.log").read_text()
        plain = explain_text(project, text)
        cause = explain_text(project, "".join(prefix + line for line in text.splitlines(True)))
        assert cause | {"marks": None} == plain | {"marks": None}


def test_learnt_writers_keep_their_lines_apart(project):
    lines = [
        f"tests-1  | {line}db-1     | checkpoint done\n" for line in TRACEBACK.splitlines(True)
    ]
    cause = explain_text(project, "".join(lines))
    assert (cause["message"], cause["line"]) == ("ValueError: naïve input", 3)


def test_a_functions_name_is_no_prefix(project):
    text = "load_model: reading\n" * 8 + "load_model: error: the file is short\n"
    assert explain_text(project, text)["message"] == "load_model: error: the file is short"


def test_a_guess_says_so(project):
    noise = "".join(f"step {step}: mean error 0.{step}\n" for step in range(30_000))
    shown = project.culprit("explain", input=noise + "FATAL: the mesh is open\n").stdout
    assert shown.startswith("exception: FATAL: the mesh is open\n")
    assert "this is a guess" in shown


@pytest.mark.parametrize("filler", ["x", "progress\r", "a line\n", "\0", "error "])
def test_an_error_is_found_in_a_flood(project, filler):
    flood = filler * (600_000 // len(filler))
    cause = explain_text(project, f"start of log {flood} CUDA error: misaligned address {flood}")
    assert cause["kind"] == "illegal-access"
    assert "misaligned address" in cause["message"]


def test_secrets_and_ci_commands_stay_out(project):
    text = "ValueError: refused:\n ::error::hunter2-secret \x1b[31m\x07\n"
    shown = project.culprit("explain", input=text, env={"API_TOKEN": "hunter2-secret"}).stdout
    assert "***" in shown
    assert not any(part in shown for part in ("hunter2", "\x1b", "\x07"))
    assert not any(line.strip().startswith("::error") for line in shown.splitlines())


def test_addresses_are_symbolised_and_names_demangled(project):
    project.write(
        "crash.cpp",
        """
        #include <csignal>
        #include <execinfo.h>
        #include <unistd.h>
        static void report(int) {
          void *stack[16];
          write(2, "Segmentation fault\\n", 19);
          backtrace_symbols_fd(stack, backtrace(stack, 16), 2);
          _exit(1);
        }
        namespace demo { void step(int) { raise(SIGSEGV); } }
        int main() { signal(SIGSEGV, report); demo::step(1); }
        """,
    )
    for flags, line in (["-g"], 10), (["-rdynamic"], None):
        subprocess.run(
            ["c++", "-w", *flags, "crash.cpp", "-o", "crash"], cwd=project.path, check=True
        )
        cause = explain_text(project, project.call("./crash").stderr)
        lines = {frame.get("function"): frame.get("line") for frame in cause["frames"]}
        assert (cause["kind"], lines["demo::step(int)"]) == ("host-crash", line)


def test_a_profile_of_the_users(project):
    pattern = {
        "kind": "device-assert",
        "match": r"^TRAP (?<kernel>\w+) (?<file>{path}):(?<line>\d+)",
    }
    project.configure(stacks=[{"name": "ours", "patterns": [pattern]}])
    cause = explain_text(project, "TRAP blur k/blur.cu:7\n")
    assert [cause[key] for key in ("kind", "kernel", "line")] == ["device-assert", "blur", 7]
    project.configure(stacks=[{"name": "ours", "paterns": []}])
    assert 'did you mean "patterns"' in project.culprit("explain", input="").expect(2).stderr


@pytest.mark.parametrize("log", ["absent.log", "."])
def test_an_unreadable_log(project, log):
    assert f"cannot read {log}: " in project.culprit("explain", log).expect(2).stderr


def test_gzip_is_read(project):
    log = project.path / "job.log.gz"
    packed = gzip.compress(b"a line\n" * 100_000) + gzip.compress(TRACEBACK.encode())
    log.write_bytes(packed)
    assert explain(project, log) == explain_text(project, TRACEBACK)
    for bad, complaint in (packed[:-20], "cut short"), (packed[:-8] + bytes(8), "damaged"):
        log.write_bytes(bad)
        assert complaint in project.culprit("explain", log).expect(2).stderr


def test_what_is_no_log_is_named(project):
    project.write("logs/job.log", TRACEBACK)
    shutil.copy("/bin/true", project.path / "program")
    for kind in ("zip", "gztar"):
        shutil.make_archive(project.path / "job", kind, project.path / "logs")
    (project.path / "job.xz").write_bytes(lzma.compress(TRACEBACK.encode()))
    (project.path / "job.bz2").write_bytes(bz2.compress(TRACEBACK.encode()))
    (project.path / "weights").write_bytes(random.Random(1).randbytes(500))
    for name, complaint in {
        "job.zip": "a zip archive, not a log; unpack it first",
        "job.tar.gz": "a tar archive inside gzip",
        "job.xz": "compressed with xz",
        "job.bz2": "compressed with bzip2",
        "program": "an ELF program",
        "weights": "binary data",
    }.items():
        assert f"{name} is {complaint}" in project.culprit("explain", name).expect(2).stderr


def test_the_built_in_profiles_meet_the_schema():
    schema = json.loads((ROOT / "configs/schemas/stack.schema.json").read_text())
    profiles = list((ROOT / "configs/stacks").glob("*.json"))
    assert profiles
    for profile in profiles:
        jsonschema.validate(json.loads(profile.read_text()), schema)


def test_a_fault_is_found_after_very_many_failures(project):
    cause = explain_text(
        project, TRACEBACK * 21_000 + "RuntimeError: CUDA error: misaligned address\n"
    )
    assert (cause["kind"], cause["vague"]) == ("illegal-access", True)


@pytest.mark.parametrize("runtime", ["__kmp_invoke_microtask", "gomp_thread_start"])
def test_an_openmp_runtime_does_not_identify_a_crash(project, runtime):
    log = (
        "Thread 2 received signal SIGSEGV, Segmentation fault.\n"
        "#0  0x00007f01 in add_rows () from /usr/lib/libblas.so.3\n"
        f"#1  0x00007f02 in {runtime} () from /opt/env/lib/libomp.so\n"
    )
    cause = explain_text(project, log)
    assert [frame.get("framework") for frame in cause["frames"]] == [True, True]
    assert cause["vague"]
