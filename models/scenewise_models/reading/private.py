"""Numbers and addresses that a caption must not publish, though search still finds them."""

import re

_HARMLESS = r"""
    [$€£¥₹]\s?\d{1,3}(?:[,.]?\d{3}){0,2}(?:[.,]\d\d)?            # a price
  | \d{1,3}(?:,\d{3}){1,2}                                       # a count
  | (?:19|20)\d\d\s?[-\u2013/]\s?(?:19|20)?\d\d(?:-[0-3]\d)?     # a span of years, or a date
  | [0-3]?\d[./][0-3]?\d[./](?:19|20)\d\d
"""
_PRIVATE = rf"""
    (?P<harmless>(?<!\w)(?:{_HARMLESS})(?![-\s./]?\d))
  | \S+@\S+\.\w+
  | \b[A-Z]{{2}}\d\d(?:\s?[A-Z\d]{{4}}){{3,}}(?:\s?\d{{1,3}})?   # an IBAN
  | (?:[*•xX]{{3,}}[-\s]?)+\d+                                   # the end of a masked card
  | \b(?=(?:[A-Za-z_-]*\d){{4}})[A-Za-z\d_-]{{9,}}\b(?![-\s.]?\d)   # a key, or a document's number
  | [A-Za-z]*[+(]*\d(?:[-\u2013\s./()]{{0,3}}\d){{5,}}[A-Za-z]*  # a card, an account or a phone
  | \d{{5,}}
  | (?P<label>(?i:
        \b(?:pass(?:word|code|phrase)|key|token)\s?[:=]
      | \b(?:pin|cv[vc]2?|code|ending(?:\sin)?)\b(?:\sis|\s?:)?(?=\s?\d{{3}})
    )\s?)\S+
"""
_PATTERN = re.compile(_PRIVATE, re.VERBOSE)


def without_private(text: str) -> str:
    """Puts an ellipsis in place of each."""
    return _PATTERN.sub(lambda found: found["harmless"] or f"{found['label'] or ''}…", text)
