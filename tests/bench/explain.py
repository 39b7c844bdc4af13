"""How fast, and in how much memory, `culprit explain` reads logs of several shapes.

Usage: explain.py CULPRIT [MEGABYTES]. The logs are piped in, so they need no disk.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

SAMPLES = Path(__file__).resolve().parents[1] / "logs" / "samples"
TARGET_MB_PER_SECOND = 100
TARGET_PEAK_MB = 64
LAST_WORDS = b" CUDA error: misaligned address\n"


def numbered(template: str) -> bytes:
    return "".join(template.format(n) for n in range(20_000)).encode()


def shapes() -> dict[str, bytes]:
    stamp = "2025-06-02T13:40:09.2504804Z "
    return {
        "training output": numbered(stamp + "[rank0]: step {} loss 3.118 lr 0.0003 tok/s 41022\n"),
        "one endless line": numbered("weight {} is 0.25, "),
        "passing GoogleTest cases": numbered(
            "[ RUN      ] Suite.Case{0}\n[       OK ] Suite.Case{0} (0 ms)\n"
        ),
        "passing pytest tests, coloured": numbered(
            "tests/test_ops.py::test_add[{}] \x1b[32mPASSED\x1b[0m      [ 50%]\n"
        ),
        "an error word in every line": numbered(stamp + "iteration {}: mean error 0.25 is fine\n"),
        "a device assert in every line": numbered(
            "../aten/src/ATen/native/cuda/Indexing.cu:1308: indexSelectLargeIndex: block: [{},0,0],"
            " thread: [64,0,0] Assertion `srcIndex < srcSelectDimSize` failed.\n"
        ),
        "the sample failures, repeated": b"\n".join(
            log.read_bytes() for log in sorted(SAMPLES.glob("*.log"))
        ),
    }


def peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def measure(culprit: str, piece: bytes, megabytes: int) -> tuple[float, float]:
    """Gives MB per CPU second, and the peak resident memory in MB."""
    repeats = max(megabytes * 10**6 // len(piece), 1)
    before = os.times()
    with subprocess.Popen(
        [culprit, "explain", "--json", "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        assert process.stdin
        for _ in range(repeats):
            process.stdin.write(piece)
        peak = peak_megabytes(process.pid)
        cause = json.loads(process.communicate(LAST_WORDS)[0])
    after = os.times()
    assert cause["kind"] != "none", "the error at the end was missed"
    seconds = sum(after[2:4]) - sum(before[2:4])
    return repeats * len(piece) / 1e6 / max(seconds, 0.01), peak


def main() -> None:
    megabytes = int(sys.argv[2]) if len(sys.argv) > 2 else 1000
    for name, piece in shapes().items():
        speed, peak = measure(sys.argv[1], piece, megabytes)
        met = speed >= TARGET_MB_PER_SECOND and peak < TARGET_PEAK_MB
        print(f"{name:32} {speed:6.0f} MB/s {peak:5.1f} MB  {'' if met else 'misses the target'}")


if __name__ == "__main__":
    main()
