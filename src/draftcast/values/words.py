"""Compares texts by their letters and digits, whatever their case, accents and punctuation."""

import re
import unicodedata

_NOTHING = re.compile(
    r"null|nil|none|undefined|unknown|n/?a|missing|unspecified|unavailable|-+|\.{3}|…|"
    r"not (?:stated|given|specified|provided|mentioned|available|applicable|known)(?: in .*)?",
    re.IGNORECASE,
)


def letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text.casefold())))


def means_nothing(text: str) -> bool:
    """Whether it only says that there is no value. Other ways to say so are found by asking."""
    return bool(_NOTHING.fullmatch(text.strip(" .<>[]()") or text.strip()))
