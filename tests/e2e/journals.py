"""Results folders written by hand, as a stranger's or another machine's would arrive."""

import itertools
import json
from pathlib import Path

COMMIT = "c0ffee12" * 5
BASE = "ba5eba11" * 5
HOSTILE = (
    "a`b``` <img src=x onerror=alert(1)></script></details> @dev #1 [l](http://x.invalid) "
    "$(touch pwned) 'q\" ##[error]x __b__ ]]> | é"
)
HOSTILE_LOG = (
    f"{HOSTILE}\n```\n/merge\n::error::forged\n@dev\n\x1b[31mred\x1b[0m\x1b]0;title\x07\x01"
)
serial = itertools.count(1)


def cause(message, kind="assertion", **fields):
    return {"kind": kind, "message": message, "marks": [{"signature": message}], **fields}


class Run:
    def __init__(self, folder, suite=None, **facts):
        self.folder = Path(folder)
        self.log = bytearray()
        self.tests = 0
        self.processes = itertools.count(2)
        revision = {"root": "/ci/work", "commit": COMMIT, "base": BASE, "trunk": "origin/main"}
        facts = {"id": f"run{next(serial)}", "revision": revision, **facts}
        suite = {"name": "unit", "framework": "gtest", "command": ["./unit"], **(suite or {})}
        self.records = [{"record": "run", "format": 1, **facts}]
        self.add("suite", suite=0, **suite)

    def add(self, record, **fields):
        self.records.append({"record": record, **fields})
        return self

    def list(self, name, **fields):
        self.add("test", name=name, **fields)
        self.tests += 1
        return self.tests - 1

    def attempt(self, test, why=None, output=b"", **fields):
        fields = {"ending": "failed" if why else "passed", "duration": 0.01, **fields}
        if output:
            fields |= {"log": 1, "log_offset": len(self.log), "log_length": len(output)}
            self.log += output
        process = next(self.processes) if "purpose" in fields else 1
        return self.add("attempt", test=test, cause=why, **{"process": process, **fields})

    def passes(self, name, **fields):
        self.attempt(self.list(name), **fields)
        return self

    def fails(self, name, why, here=(5, 5), trunk=(0, 5), output=b"", **fields):
        """`here` and `trunk` give the failures and runs of the unchanged reruns."""
        test = self.list(name)
        self.attempt(test, why, output, **fields)
        for side, (failures, runs) in (("change", here), ("trunk", trunk)):
            for i in range(runs):
                self.attempt(test, why if i < failures else None, purpose="confirm", side=side)
        return test

    def flakes(self, name, why):
        """First in its process, so that no earlier test can be to blame."""
        test = self.fails(name, why, (9, 30), (14, 50), process=next(self.processes))
        self.attempt(test, purpose="cold-cache", method={"switches": ["no-cache"]})
        return test

    def write(self, ended=True, **end):
        records = [*self.records, *([{"record": "end", "duration": 2.5, **end}] if ended else [])]
        (self.folder / "logs").mkdir(parents=True, exist_ok=True)
        (self.folder / "logs/1.log").write_bytes(self.log)
        lines = (json.dumps(record) + "\n" for record in records)
        (self.folder / "journal.jsonl").write_text("".join(lines))
        return self.folder


def hostile_run(folder):
    """Every string that a report shows is hostile."""
    frame = {"function": HOSTILE, "file": HOSTILE, "line": 1, "source": HOSTILE}
    places = dict.fromkeys(("file", "kernel", "rank", "other_file"), HOSTILE)
    why = cause(HOSTILE_LOG, frames=[frame], **places)
    suite = {"name": HOSTILE, "command": ["./unit", HOSTILE]}
    run = Run(folder, suite, url="javascript:alert(1)", platform={"gpu": HOSTILE}, job=HOSTILE)
    output = HOSTILE_LOG.encode() + b"\x00\xff\xfe<!--\n"
    run.fails(HOSTILE, why, output=output)
    run.fails(f"/merge {HOSTILE}", cause(f"2 {HOSTILE_LOG}"), trunk=(5, 5), output=output)
    run.fails("::error::name", cause("exit status 1", vague=True), output=output)
    again = run.list(f"again {HOSTILE}")
    run.attempt(again, why, displaced=True, note=HOSTILE_LOG).attempt(again)
    run.passes(f"skipped {HOSTILE}", ending="skipped", note=HOSTILE_LOG)
    for level in ("info", "warning", "distrust"):
        run.add("note", level=level, text=f"{level} `` `{HOSTILE_LOG} :tada: www.x.invalid GH-1")
    run.add("difference", kind="vanished", suite=HOSTILE, name=HOSTILE)
    return run


def typical_run(folder, gpu="NVIDIA H100", faulty=True):
    """A GPU fault in three tests, a masked compile error, and two excused failures."""
    suite = {"name": "kernels", "framework": "pytest", "command": ["pytest", "/ci/work/tests"]}
    platform = {"gpu": gpu, "gpu_count": 1, "driver": "580", "toolkit": "13"}
    run = Run(folder, suite, platform=platform, seeds=["PYTHONHASHSEED=7"])
    debug = {"switches": ["serial-compile", "no-cache", "sync-launch", "better-trace"]}
    for i in range(120):
        name = f"tests/test_{('gemm', 'norm', 'scan')[i % 3]}.py::test_shapes[{i}]"
        run.passes(name, duration=(i * 37 % 100) ** 2 / 3000, output=b"fine\n")
    run.passes("tests/test_gemm.py::test_fp8", ending="skipped", note="needs sm_100")
    frames = [
        {"language": "device", "function": "gather_rows", "file": "csrc/gather.cu", "line": 41},
        {"language": "python", "function": "__call__", "file": "/lib/ops.py", "framework": True},
        {"language": "python", "function": "test_gather", "file": "tests/test_gather.py"}
        | {"line": 18, "source": "out = gather(table, index)"},
    ]
    message = "CUDA error: an illegal memory access was encountered"
    fault = cause(message, "illegal-access", sticky=True)
    for size in (129, 257, 513) if faulty else ():
        name = f"tests/test_gather.py::test_gather[{size}]"
        test = run.fails(name, fault, ending="gpu-fault", output=b"gathering\n")
        place = {"kernel": "gather_rows", "file": "csrc/gather.cu", "line": 41}
        found = fault | place | {"frames": frames, "block": "(3,0,0)", "thread": "(1,0,0)"}
        run.attempt(test, found, message.encode(), purpose="diagnose", method=debug)
        history = {"recorded": "ran", "commit": BASE, "base_attempts": 1, "timeline": "p" * 30}
        run.add("evidence", test=test, cause_on_changed_line=True, **history)
    masked = cause("RuntimeError: a compile worker failed", "exception", masked=True)
    test = run.fails("tests/test_fuse.py::test_softmax", masked, output=b"compiling 12 kernels\n")
    error = 'softmax.cu(27): error: identifier "warp_max" is undefined'
    found = cause(error, "compile-error", file="kernels/softmax.cu", line=27)
    run.attempt(test, found, error.encode(), purpose="diagnose", method=debug)
    wrong = cause("AssertionError: 3 of 64 elements differ", "numeric-mismatch")
    run.fails("tests/test_norm.py::test_half", wrong, trunk=(5, 5))
    test = run.flakes("tests/test_scan.py::test_timing", cause("AssertionError: too slow"))
    run.add("evidence", test=test, timeline="ppipppppippspppfpppipp")
    run.add("difference", kind="fixed", suite="kernels", name="tests/test_scan.py::test_empty")
    run.add("note", level="info", text="CUDA starts at import, so workers start cold")
    return run
