"""Alt texts are written a page at a time. A page is changed whole or not at all."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from scenewise.errors import InvalidRequest
from scenewise.site.drafts import Draft
from scenewise.site.pages import Page
from scenewise.site.survey import Place, cause_of, hash_page


def write_drafts(drafts: Sequence[Draft]) -> tuple[int, dict[Path, str]]:
    """Write those that have no doubt. Return the number of places written, and the pages that failed."""
    by_page: dict[Path, list[tuple[Place, str]]] = defaultdict(list)
    for draft in drafts:
        for place in [] if draft.doubt else draft.need.places:
            by_page[place.page].append((place, draft.text))
    written, failed = 0, {}
    for path, texts in by_page.items():
        try:
            page = Page(path)
            if hash_page(page) != texts[0][0].page_hash:
                raise InvalidRequest(
                    "It changed during the run, so it is left as it is. Run the command again."
                )
            page.save(page.filled({place.gap.slot: text for place, text in texts}))
            written += len(texts)
        except (OSError, InvalidRequest) as error:
            failed[path] = cause_of(error)
    return written, failed
