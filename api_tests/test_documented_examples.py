"""Runs the examples of the README and the guide. Installing and starting a server are tested elsewhere."""

import io
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("page", ["README.md", "docs/guide.md"])
def test_every_example_runs(page, server, photos, tmp_path):
    (tmp_path / "Pictures").mkdir()
    for label, name in (("dog", "photo.jpg"), ("dog", "Pictures/a.jpg"), ("car", "Pictures/b c.jpg")):
        Image.open(io.BytesIO(photos[label])).save(tmp_path / name)
    variables = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "SCENEWISE_DATA_DIR": str(tmp_path / "data"),
    }
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    examples = [
        (language, code) for language, code in blocks if not re.search("scenewise serve|pip install", code)
    ]
    assert examples
    for language, code in examples:
        code = code.replace("http://127.0.0.1:8000", server.url).replace("~/Pictures", "Pictures")
        command = [sys.executable, "-c"] if language == "python" else ["bash", "-eo", "pipefail", "-c"]
        run = subprocess.run(
            [*command, code], cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True
        )
        assert run.returncode == 0 and run.stdout and '"error"' not in run.stdout, (
            code,
            run.stdout,
            run.stderr,
        )
