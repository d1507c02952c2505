import subprocess
import sys
from pathlib import Path


def test_no_request_that_the_openapi_document_suggests_gets_a_5xx(launch, photos, tmp_path):
    server = launch().wait_for()
    server.add("holiday", photos["dog"], id="2024/lisbon/beach.jpg").raise_for_status()
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    command += ["--checks", "not_a_server_error", "--max-examples", "15", "--seed", "1"]
    command += ["--phases", "examples,coverage,fuzzing"]
    command += ["--request-timeout", "900"]  # The first detailed caption waits for its model's download.
    for choice in ("--exclude-method", "--include-method"):  # Deleting comes last: the rest need the photo.
        run = subprocess.run([*command, choice, "DELETE"], capture_output=True, text=True, cwd=tmp_path)
        assert run.returncode == 0, run.stdout[-4000:]
    assert "Traceback" not in server.log
