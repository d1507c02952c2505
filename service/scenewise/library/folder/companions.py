"""A picture's companions are its sidecars, and a raw file of the same name."""

import hashlib
import logging
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress

from scenewise.domain.details import Details
from scenewise.domain.files import is_in_bucket
from scenewise.errors import TooLarge
from scenewise.library.folder.files import DETAILS_VERSION, MEDIA_TYPES, File, suffix_of
from scenewise.library.sources import Source
from scenewise_models.errors import InputError

logger = logging.getLogger(__name__)

SIDECAR_SUFFIXES = (".xmp", ".json")
READ_AGAIN = "-again"
"""This ends a stamp if a sidecar was archived or forbidden, since its ETag will not show when that ends."""
_MAX_SIDECAR_MB = 4
_RAW, _DEVELOPED = "image/x-dcraw", ("image/jpeg", "image/heic")

_TAKEOUT_LENGTH, _TAKEOUT_ENDING = 46, "supplemental-metadata"
"""Takeout cuts a JSON file's name to this length, before any number and ".json" are added."""
_NUMBERED = re.compile(r"(.*?)(\(\d+\))?", re.DOTALL)
_EDITED = re.compile(
    "-(edited|effects|smile|mix|bearbeitet|modifié|editado|editada|ha editado|editat|modificato|bewerkt"
    "|edytowane|redigerad|redigeret|redigert|muokattu|upraveno|измененный|編集済み|已修改|已編輯|수정됨)$"
)
_EDITED_AND_CUT = re.compile("-(e|ed|edi|edit|edite)?$")


def join_companions(source: Source, files: dict[str, File], sidecar_paths: Sequence[str]) -> dict[str, File]:
    """Give each of one folder's files its companions. A raw file that has a JPEG is no photo of its own."""
    raws = {_stem(file.path): file.path for file in files.values() if _type(file) == _RAW}
    if not (raws or sidecar_paths):
        return files
    developed = {_stem(file.path) for file in files.values() if _type(file) in _DEVELOPED}
    sidecars, joined = _Sidecars(source, sidecar_paths), {}
    for key, file in files.items():
        if _type(file) == _RAW and _stem(file.path) in developed:
            continue
        raw = raws.get(_stem(file.path)) if _type(file) in _DEVELOPED else None
        stamps = sidecars.of([file.path, raw] if raw else [file.path])
        digest = hashlib.sha256(repr([*stamps.values(), bool(raw)]).encode()).hexdigest()[:16]
        details_stamp = f"{DETAILS_VERSION}-{digest}" if stamps or raw else DETAILS_VERSION
        joined[key] = File(file.path, file.stamp, tuple(stamps.items()), raw, details_stamp)
    return joined


def details_of_file(source: Source, file: File, data: bytes) -> tuple[Details, str]:
    """Also return the details' stamp. A sidecar that cannot be read is logged, and passed over."""
    # A command that finds nothing to read starts sooner without Pillow and NumPy.
    from scenewise.library.details import read_details
    from scenewise_models.pictures.notes.sidecars import read_sidecar

    notes, details_stamp = [], file.details_stamp
    for path, stamp in file.sidecars:
        try:
            notes.append(read_sidecar(source.read(path, _MAX_SIDECAR_MB, stamp)))
        except TooLarge:
            logger.warning("%s is passed over. It is larger than %d MB.", path, _MAX_SIDECAR_MB)
        except (OSError, InputError) as error:
            logger.warning("%s is passed over. %s", path, getattr(error, "strerror", None) or error)
            if isinstance(error, OSError) and is_in_bucket(path):
                details_stamp = file.details_stamp + READ_AGAIN
    return read_details(data, [file.path], notes), details_stamp


class _Sidecars:
    def __init__(self, source: Source, paths: Sequence[str]) -> None:
        self._source = source
        self._xmp = {_stem(path): path for path in paths if suffix_of(path) == ".xmp"}
        self._json = {_takeout_key(_stem(path)): path for path in paths if suffix_of(path) == ".json"}

    def of(self, pictures: Sequence[str]) -> dict[str, str]:
        """Return each sidecar's stamp by its path, in the order A.jpg.xmp, A.xmp, A.jpg.json."""
        found = [self._xmp.get(name) for name in (*map(_name, pictures), _stem(pictures[0]))]
        keys = (key for path in pictures for key in _takeout_keys(_name(path))) if self._json else ()
        found.append(next((self._json[key] for key in keys if key in self._json), None))
        stamps = {}
        for path in filter(None, found):
            with suppress(OSError):
                stamps[path] = self._source.stamp(path)
        return stamps


def _takeout_key(stem: str) -> str:
    """IMG.jpg.supplemental-metadata(1), however far it is cut short, becomes IMG.jpg(1)."""
    name, number = _split_number(stem)
    start, dot, ending = name.rpartition(".")
    return (start if dot and _TAKEOUT_ENDING.startswith(ending) else name) + number


def _takeout_keys(name: str) -> Iterator[str]:
    """IMG(1).jpg has IMG.jpg(1).json, and IMG-edited.jpg shares the JSON of IMG.jpg."""
    stem, suffix = os.path.splitext(name)
    bare, number = _split_number(stem)
    original = _EDITED.sub("", bare)
    if len(bare) >= _TAKEOUT_LENGTH:
        original = _EDITED_AND_CUT.sub("", original)
    for start, end in dict.fromkeys([(bare, number), (original, number), _split_number(original)]):
        if end or not number:
            yield (start + suffix)[:_TAKEOUT_LENGTH].removesuffix(".") + end
            yield start + suffix + end
            yield start + end
    # The number may have been in the name before the photo came to Google.
    yield name[:_TAKEOUT_LENGTH] if len(bare) < _TAKEOUT_LENGTH else name


def _split_number(stem: str) -> tuple[str, str]:
    found = _NUMBERED.fullmatch(stem)
    assert found
    return found[1], found[2] or ""


def _type(file: File) -> str:
    return MEDIA_TYPES[suffix_of(file.path)]


def _name(path: str) -> str:
    return unicodedata.normalize("NFC", os.path.basename(path)).lower()


def _stem(path: str) -> str:
    return _name(path).rpartition(".")[0]
