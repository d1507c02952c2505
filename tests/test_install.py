"""Installs as users make them, each in a new environment. Run with `pytest -m install`."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
from benchmarks.text_pictures import banner, saved

pytestmark = pytest.mark.install
CHECKOUT = Path(__file__).parent.parent


def caption_from(venv, photo, variables=None):
    log = venv.parent / "log"
    serve = [venv / "bin/scenewise", "serve", "--port", "0", "--data-dir", venv.parent / "data"]
    with (
        log.open("w") as output,
        subprocess.Popen(serve, cwd=venv.parent, stderr=output, env=variables) as server,
    ):
        try:
            while not (ready := re.search(r"Ready at (http://[\d.:]+)", log.read_text())):
                assert server.poll() is None, log.read_text()
                time.sleep(0.1)
            reply = httpx.post(f"{ready[1]}/v1/captions", files={"image": photo}, trust_env=False, timeout=60)
            return reply.json()["caption"]
        finally:
            server.kill()


def test_a_wheel_names_the_missing_runtime_then_serves_with_it_and_so_does_a_git_url(tmp_path, photos):
    def pip(*arguments):
        subprocess.run([venv / "bin/pip", "-q", *arguments], check=True, cwd=tmp_path)

    subprocess.run([sys.executable, "-m", "venv", venv := tmp_path / "venv"], check=True)
    pip("wheel", "--no-deps", CHECKOUT)
    (wheel,) = tmp_path.glob("*.whl")
    pip("install", wheel)
    refusal = subprocess.run(
        [venv / "bin/scenewise", "prepare"], capture_output=True, text=True, cwd=tmp_path
    )
    assert refusal.returncode == 1
    assert 'pip install ".[cpu]"' in refusal.stderr

    pip("install", f"{wheel}[cpu]")
    assert "cat" in caption_from(venv, photos["cat"])
    assert not list(venv.glob("lib/*/site-packages/torch"))
    assert not list(venv.glob("lib/*/site-packages/opencv_python-*")), "That OpenCV needs libGL."
    megabytes = sum(file.lstat().st_size for file in (venv / "lib").rglob("*")) / 1e6
    print(f"The serving install takes {megabytes:.0f} MB.")
    assert megabytes < 800

    pip("uninstall", "-y", "scenewise")
    assert not list(venv.glob("lib/*/site-packages/scenewise*"))
    pip("install", f"git+{CHECKOUT.as_uri()}")
    assert "cat" in caption_from(venv, photos["cat"])


def test_the_dockerfiles_steps_give_a_server_that_starts_offline(tmp_path, photos):
    for line in (CHECKOUT / ".dockerignore").read_text().splitlines():
        if line.startswith("!"):
            (tmp_path / "src").mkdir(exist_ok=True)
            source, target = CHECKOUT / line[1:], tmp_path / "src" / line[1:]
            if source.is_dir():  # Other tests may be writing bytecode.
                shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copy(source, target)
    path = os.pathsep.join([str(tmp_path / "venv/bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
    variables = os.environ | {"PATH": path, "SCENEWISE_CACHE_DIR": str(tmp_path / "models")}
    variables["PIP_COMPILE"] = "0"  # Compiling modules that are never imported takes half of pip's time.
    stage = (CHECKOUT / "Dockerfile").read_text().replace("\\\n", "").partition("AS cpu")[2]
    for step in re.findall(r"^RUN (?:--\S+ )?(.*)", stage, re.MULTILINE):
        moved = re.sub(r"/(venv|src|tmp/hub)", lambda found: str(tmp_path / found[1]), step)
        subprocess.run(moved, shell=True, check=True, env=variables)

    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
    assert "Summer sale" in caption_from(tmp_path / "venv", saved(banner()), variables | offline)
    fallen_back = variables | offline | {"SCENEWISE_PRECISION": "fp32"}
    assert "cat" in caption_from(tmp_path / "venv", photos["cat"], fallen_back)
