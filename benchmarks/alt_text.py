"""Times `scenewise alt` on a made site. Every page lacks the alt text of one picture, which all share."""

import argparse
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PHOTO = Path(__file__).parent.parent / "tests" / "photos" / "cat.jpg"
WORDS = "Each photo goes through one encoder once, and both models run on its output. " * 3
SECTIONS = {
    "html": f"<h2>Part {{}}</h2>\n<p>{WORDS}<a href=/>Home</a> <code>x</code><img src=/cat.jpg alt=Miso>\n",
    "md": f"## Part {{}}\n\n{WORDS}[Home](/) `x` ![Miso](/cat.jpg)\n\n",
}
GAPS = {"html": "<img src=/cat.jpg>", "md": "![](/cat.jpg)"}


def make_site(root: Path, kind: str, pages: int) -> None:
    shutil.copy(PHOTO, root)
    body = "".join(map(SECTIONS[kind].format, range(30)))
    for number in range(pages):
        (folder := root / str(number // 100)).mkdir(exist_ok=True)
        (folder / f"{number}.{kind}").write_text(body + SECTIONS[kind].format(f"of {number}") + GAPS[kind])


def timed(*arguments: object) -> str:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start, used_before = time.perf_counter(), used()
    command = [sys.executable, "-m", "scenewise", "alt", *map(str, arguments)]
    summary = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()[-1]
    return f"{time.perf_counter() - start:.1f} s ({used() - used_before:.1f} s of CPU). {summary}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=10_000)
    pages = parser.parse_args().pages
    for kind in SECTIONS:
        with tempfile.TemporaryDirectory() as site:
            make_site(Path(site), kind, pages)
            for flags in (["--check"], ["--write", "--style", "quick"], ["--check"]):
                print(kind, *flags, timed(site, *flags), flush=True)


if __name__ == "__main__":
    main()
