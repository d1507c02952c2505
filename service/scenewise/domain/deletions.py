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

    def check(self, counts: "Deleted", total: int) -> None:
        """A filter can match more than was meant. To take all, or people's captions, it needs a count."""
        if self.expected_count not in (None, counts.matched):
            message = (
                f"The number of matches is {counts.matched}, not {self.expected_count}. None was deleted."
            )
            raise Changed(message, "expected_count")
        if self.dry_run or self.expected_count is not None or not isinstance(self.chosen, Filter):
            return
        if counts.edited or 0 < counts.matched == total:
            what = (
                "every photo"
                if counts.matched == total
                else f"photos that people captioned ({counts.edited})"
            )
            raise InvalidRequest(
                f"The filter matches {what}, so none was deleted. "
                f'To delete all that it matches, send "expected_count": {counts.matched}.',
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
