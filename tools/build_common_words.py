"""Build service/scenewise/domain/common_words.txt.gz from SCOWL, which Debian's package `scowl` holds.

python tools/build_common_words.py /usr/share/dict/scowl
"""

import gzip
import re
import sys
from pathlib import Path

from scenewise.domain.english import COMMON_WORDS


def read(folder: Path, kind: str, sizes: tuple[int, ...]) -> set[str]:
    names = [f"{dialect}-{kind}.{size}" for dialect in ("english", "american", "british") for size in sizes]
    texts = [path.read_text("utf-8") for name in names if (path := folder / name).exists()]
    return {word.lower() for text in texts for word in text.split() if re.fullmatch("[A-Za-z]+", word)}


def main(folder: Path) -> None:
    """Of the less common words, those that are better known as names are left out, such as "tom"."""
    names = read(folder, "upper", (10, 35, 40, 50)) | read(folder, "proper-names", (35, 40, 50))
    words = read(folder, "words", (10, 20, 35)) | (read(folder, "words", (40, 50)) - names)
    COMMON_WORDS.write_bytes(gzip.compress("\n".join(sorted(words)).encode(), mtime=0))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
