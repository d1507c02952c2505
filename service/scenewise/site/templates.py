"""Template syntax is hidden from the parsers, which would take its quotes and brackets for markup.

Each troublesome character in it becomes one private-use character, so that every offset stays as it is.
"""

import re

_SHIFT = 0xF0000
_HIDDEN = {ord(character): _SHIFT + ord(character) for character in " \t\"'<>()[]|*_\\"}
_SHOWN = {hidden: shown for shown, hidden in _HIDDEN.items()}


def _between(opening: str, closing: str, never: str = r"\Z", longest: int = 20_000) -> str:
    """An opening that is never closed costs only the distance to the next one."""
    return rf"{opening}(?:(?!{opening}|{never}).){{0,{longest}}}?{closing}"


_END_TAG_OR_BLANK_LINE = r"</|\n\s*\n"
_ANYWHERE = [
    *(
        _between(rf"\{{%-?\s*{name}\b", rf"\{{%-?\s*end{name}\s*-?%\}}")
        for name in ("comment", "highlight", "codeblock")
    ),
    _between(r"\{\{<\s*highlight\b", r"\{\{<\s*/highlight\s*>\}\}"),
    _between(r"\{#[-\s]", r"#\}"),
    _between(r"\{\{-?\s*(?:!--|/\*)", r"(?:--|\*/)\s*-?\}\}"),
    _between(r"\{\{", r"\}\}", _END_TAG_OR_BLANK_LINE, 1000),
    _between(r"\{%", r"%\}", _END_TAG_OR_BLANK_LINE, 1000),
]
_SERVER_CODE = [r"<\?(?:php\b|=).*?(?:\?>|\Z)", _between("<%", "%>")]
_JSX = [_between(r"\{/\*", r"\*/\}"), r"\{(?:[^{}`]|`[^`\n]*`|\{[^{}]*\}){1,1000}+\}"]
IN_HTML, IN_MARKDOWN, IN_MDX = (
    re.compile("|".join(patterns), re.DOTALL) for patterns in (_ANYWHERE + _SERVER_CODE, _ANYWHERE, _JSX)
)

_EXPRESSION = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|<[?%].*?[?%]>|^\{.*\}$", re.DOTALL)
_QUOTED = re.compile(r"""["']([^"']+\.\w+)["']""")
_COMPUTED = re.compile(r"[+~$?]|\|\||\b(append|prepend|printf?|format|default|if|or)\b")
_SITE_ROOT = re.compile(r"base_?url|root|static_url|site[._]url", re.IGNORECASE)


def hide(text: str, syntax: re.Pattern[str]) -> str:
    """Bytes that could not be decoded are hidden too."""
    text = text.encode(errors="replace").decode()
    return syntax.sub(lambda found: found[0].translate(_HIDDEN), text)


def reveal(text: str) -> str:
    return text.translate(_SHOWN)


def is_templated(text: str) -> bool:
    return _EXPRESSION.search(text) is not None


def plain_words(text: str) -> str:
    return " ".join(_EXPRESSION.sub(" ", reveal(text)).split())


def literal_address(address: str) -> str | None:
    """Return the path in `{{ site.baseurl }}/a.png`, `{% static 'a.png' %}` or `{require('./a.png')}`.

    Return None if the address depends on a variable.
    """
    if not (found := _EXPRESSION.search(address)):
        return address
    rest = address[found.end() :]
    if found.start() or is_templated(rest):
        return None
    if rest:
        return "/" + rest.lstrip("/") if _SITE_ROOT.search(found[0]) else None
    paths = _QUOTED.findall(address)
    if len(paths) != 1 or _COMPUTED.search(_QUOTED.sub("", address)):
        return None
    path = paths[0].removeprefix("@site")
    return path if path.startswith((".", "/")) else f"/{path}"
