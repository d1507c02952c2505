"""A deletion of several photos, which are chosen by their ids or by a filter."""

from dataclasses import dataclass

from pydantic import with_config

from scenewise.domain.filters import Filter
from scenewise.errors import Changed, InvalidRequest


@dataclass(frozen=True)
class Deletion:
    chosen: tuple[str, ...] | Filter
    expected_count: int | None = None
    dry_run: bool = False

    def check(self, matched: int, total: int) -> None:
        """A misspelt field under `not` matches every photo, so a filter that does must be confirmed."""
        if self.expected_count not in (None, matched):
            message = f"{matched} photos match, not {self.expected_count}, so none was deleted."
            raise Changed(message, "expected_count")
        is_confirmed = self.dry_run or self.expected_count is not None
        if isinstance(self.chosen, Filter) and 0 < matched == total and not is_confirmed:
            raise InvalidRequest(
                "The filter matches every photo of the collection, so none was deleted. "
                f'To delete them all, send "expected_count": {total}.',
                "filter",
            )


@with_config(use_attribute_docstrings=True)
@dataclass(frozen=True)
class Deleted:
    matched: int
    """The photos that were chosen when the request came."""
    edited: int
    """Those of them that have a person's caption."""
    files: int
    """Those of them that were indexed from a folder. Their files stay on disk, and are kept out of scans."""
    deleted: int = 0
    """A photo that was replaced meanwhile, or was edited and no longer matches, is not deleted."""
