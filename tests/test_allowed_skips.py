import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(("allowed", "status"), [("needs Java|needs Redis", 0), ("needs Java", 1)])
def test_ci_fails_on_a_skip_that_it_does_not_expect(allowed, status, tmp_path):
    (tmp_path / "test_one.py").write_text("import pytest\ndef test_one(): pytest.skip('needs Redis')")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-n",
        "1",
        "-p",
        "conftest",
        "--allowed-skips",
        allowed,
        tmp_path,
    ]
    run = subprocess.run(command, cwd=Path(__file__).parent.parent, capture_output=True, text=True)
    assert (run.returncode, "Unexpected skip" in run.stdout) == (status, bool(status)), (
        run.stdout + run.stderr
    )
