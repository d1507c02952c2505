"""Where a pretrained model's files come from: the model hub, or a folder that the user names."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from scenewise_models.errors import SetupError


@dataclass(frozen=True)
class HubModel:
    repository: str
    revision: str
    files: tuple[str, ...]
    sha256: Mapping[str, str]
    size: str
    variable: str
    """The setting that names a folder in place of the download."""

    def locate(self, folder: Path | None) -> Path:
        """Returns the user's folder, or else the hub's cache, with `files` downloaded if need be."""
        folder = folder or self._downloaded() or self._download()
        missing = [name for name in self.files if not (folder / name).is_file()]
        if missing:
            raise SetupError(f"The folder {folder} lacks {', '.join(missing)}, from {self.repository}.")
        return folder

    def verified(self, folder: Path | None) -> Path:
        """Also checks the files, since another checkpoint of the same shape would silently be wrong."""
        folder = self.locate(folder)
        for name, expected in self.sha256.items():
            with (folder / name).open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != expected:
                    raise SetupError(
                        f"{folder / name} is damaged, or is not from {self.repository} at revision "
                        f"{self.revision}. Download it again."
                    )
        return folder

    def _downloaded(self) -> Path | None:
        from huggingface_hub import try_to_load_from_cache  # It is slow to import, and few starts need it.

        found = [try_to_load_from_cache(self.repository, name, revision=self.revision) for name in self.files]
        paths = [Path(path) for path in found if isinstance(path, str)]
        return paths[0].parent if len(paths) == len(self.files) else None

    def _download(self) -> Path:
        from huggingface_hub import snapshot_download

        try:
            return Path(
                snapshot_download(self.repository, revision=self.revision, allow_patterns=list(self.files))
            )
        except Exception as error:  # The hub's client lets its HTTP library's own errors through.
            raise SetupError(
                f"Could not download {self.repository} ({self.size}): {error}\n"
                f"Check the network and the free disk space, or put {', '.join(self.files)} in a folder "
                f"and name it in {self.variable}."
            ) from error
