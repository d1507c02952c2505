"""A query is split into its content and its dates, places, people, kinds and absent things."""

from dataclasses import dataclass, field
from datetime import date

from scenewise.domain.queries import Interpretation, Suggestion
from scenewise.library.search.context import Context
from scenewise.library.search.dates import claim_dates
from scenewise.library.search.kinds import claim_kinds
from scenewise.library.search.negation import claim_negations
from scenewise.library.search.people import claim_people
from scenewise.library.search.places import claim_places
from scenewise.library.search.wording import Wording

MAX_QUERY_WORDS, MAX_QUERY_LENGTH = 24, 200
"""A longer text is a description, and is taken as it is."""


@dataclass(frozen=True)
class Meaning:
    interpretation: Interpretation
    without: tuple[str, ...] = ()
    absent_places: list[Suggestion] = field(default_factory=list)
    placeless: str = ""
    """If there are absent places, this is the content without them."""


def interpret(query: str, context: Context, today: date) -> Meaning:
    """The collection is consulted only about words that could be a date, a name or a kind."""
    if len(query) > MAX_QUERY_LENGTH or len(query.split()) > MAX_QUERY_WORDS:
        return Meaning(Interpretation(query))
    wording = Wording(query)
    claim_dates(wording, context, today)
    claim_kinds(wording, context)
    absent = claim_places(wording, context)
    claim_people(wording, context)
    claim_negations(wording)
    spans = [(wording.lead_up_to(name.start).start(), name.end) for name in absent]
    return Meaning(
        wording.interpretation() if wording.claims else Interpretation(query),
        without=tuple(thing for claim in wording.claims for thing in claim.without),
        absent_places=[Suggestion("place", name.known[0].name, []) for name in absent],
        placeless=wording.content(*spans) if absent else "",
    )
