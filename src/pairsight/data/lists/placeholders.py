"""The names that mean "not identified"."""

import re

_UNNAMED = (
    r"new[-_ ]?(?:whale|individual|identity|id|animal|person|turtle|photo|image|picture)s?"
    r"|(?:un(?:known|k|id|identif(?:ied|iable)|named|label+ed|assigned|matched|sorted|classified"
    r"|categori[sz]ed|certain|sure|processed)|(?:no|not)[-_ ]?(?:yet[-_ ])?(?:id|identified"
    r"|id'?e?d|identifiable|match|sorted|known|animal)|(?:to[-_ ]?(?:be[-_ ])?|needs?[-_ ])"
    r"(?:sort|do|id|identif|check|review|match|label|process)(?:y|ied|l?ed|'d|ing)?"
    r"|inbox|incoming|pending|trash|deleted|rejects|rejected|thumbnails|thumbs|duplicates"
    r"|(?:bad|poor|low)[-_ ]quality|(?:new|untitled) folder)s?"
    r"(?:[-_ (]+(?:[^\W\d_]{3,}|(?:19|20)\d\d)\)?)*"
)
_PLACEHOLDER_FOLDER = re.compile(rf"[-_!#@( ]*(?:\d\d?[-_. ]+)?(?:{_UNNAMED})[-_!) ]*", re.I)
_PLACEHOLDER = re.compile(
    r"n/a|n\.a\.?|tbd|-+|_{2,}|none|null|(?-i:nan|NaN)|empty|blanks|blurry|unmarked"
    r"|_*(?:new|misc|miscellaneous|others?)",
    re.I,
)
_DOUBTFUL = re.compile(r"\?.*|.*\?\)?")


def is_placeholder_folder(name: str) -> bool:
    """All that lies below such a folder is unlabelled. `unknown 3` may be one individual."""
    return bool(_PLACEHOLDER_FOLDER.fullmatch(name))


def is_placeholder(identity: str) -> bool:
    """`Asha?` is one too: it is neither certainly Asha, nor another individual."""
    last = identity.rpartition("/")[2]
    plain = _PLACEHOLDER.fullmatch(identity) or _DOUBTFUL.fullmatch(last)
    return bool(plain) or is_placeholder_folder(last)
