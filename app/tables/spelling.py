"""How people write one value. Every format, at upload and at prediction time, is read by these rules."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

Decimal = Literal[".", ","]

# "NA" may be Namibia and "None" a real choice, so the second set means missing only where a value must be parsed.
BLANKS = frozenset(
    ["", "?", "n/a", "nan", "null", "<na>", "nat", "\\n", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?"]
)
MISSING = BLANKS | {"na", "none", "nil", "missing", "n.a.", "n.a", "-", "--", "–", "—", ".", "#null!"}
PADDING = " \t\r\n\0\xa0\u3000\ufeff"
TRUTH = {"true": 1.0, "false": 0.0}
LOOSE_TRUTH = TRUTH | {"yes": 1.0, "no": 0.0, "y": 1.0, "n": 0.0, "t": 1.0, "f": 0.0, "1": 1.0, "0": 0.0}

_PLAIN_NUMBER = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf(?:inity)?)", re.ASCII | re.IGNORECASE)
# A mark that cannot set off thousands, or two marks, which explain each other.
UNMISTAKABLE = re.compile(r"[.,](?:\d\d?(?:\D|$)|\d{4}|\d+[.,eE])|\b0[.,]|\d{4}[.,]")
NUMBER_LIST = re.compile(r"\[\s*[-\d][-+\d.,eE\s]*\]")
_STRAIGHT = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")
_DIGIT = re.compile(r"\d")
_UNIT = re.compile(r"^([+-]?)[$€£¥₹] ?| ?[$€£¥₹%]$")
GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(?:(?:[, '\u2019]\d{3})+|(?:,\d\d)+,\d{3})(?:\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(?:[. '\u2019]\d{3})+(?:,\d*)?"),
}
_UNGROUP = {".": str.maketrans("", "", ", '\u2019"), ",": str.maketrans(",", ".", ". '\u2019")}

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, 9)}
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/. ]) ?"
    r"(?P<b>\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?(?:(?P=mark)|\.? |, )(?P<c>\d{4}|\d\d?)"
    r"(?:(?:t|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?P<zone>[+-]\d\d:?\d\d)?)?"
)
SERIAL_DAYS = 10_000, 70_000  # 1927 to 2091
SERIAL_OF_1970 = 25_569
_LONGEST_VALUE = 400  # no number or date is longer, so prose is turned away unexamined


def tidy(text: str) -> str:
    """The text as it is kept: unpadded, with its accents composed."""
    return unicodedata.normalize("NFC", text).strip(PADDING)


def fold(text: str) -> str:
    """What is left when case, spacing and character width do not count."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def word_key(text: str) -> str:
    """What the spellings of one category share: a word processor's punctuation and a full stop do not count either."""
    return straighten(fold(text)).removesuffix(".") or text


def straighten(text: str) -> str:
    return text if text.isascii() else text.translate(_STRAIGHT)


def name_key(name: str) -> str:
    return re.sub(r"[\s_.-]+", "", fold(name)) or name


def level_keys(text: str) -> list[object]:
    """What a category or label is matched by when its exact spelling is not known, closest first."""
    folded = word_key(text)
    if len(folded) > _LONGEST_VALUE or not _PLAIN_NUMBER.fullmatch(folded):
        return [folded]
    return [folded, int(folded) if folded.lstrip("+-").isdigit() else float(folded)]


def spell(value: object) -> str:
    """A JSON value as the text that a CSV file would hold."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return str(value)


def parse_number(text: str, decimal: Decimal) -> float | None:
    if len(text) > _LONGEST_VALUE:
        return None
    if decimal == "." and _PLAIN_NUMBER.fullmatch(text):
        return float(text)
    text = fold(text).replace("−", "-").replace("–", "-")
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    text = _UNIT.sub(r"\1", text)
    if GROUPED[decimal].fullmatch(text) or (decimal == "," and re.fullmatch(r"[^. ']*", text)):
        text = text.translate(_UNGROUP[decimal])
    return float(text) if _PLAIN_NUMBER.fullmatch(text) else None


def parse_date(text: str, day_first: bool | None) -> float | None:
    """Seconds since 1970; a time with no zone is taken as UTC. `day_first=None` reads only what is unambiguous."""
    found = _DATE.fullmatch(fold(text)) if len(text) <= _LONGEST_VALUE else None
    if found is None:
        return None
    first, middle, last = found["a"], found["b"], found["c"]
    if len(first) == 4 and first.isdigit():
        readings = {(first, middle, last)}
    elif len(last) == 1 or (len(last) == 2 and found["mark"] != "/" and (first + middle).isdigit() and len(first) < 2):
        return None  # a version number or a code, such as 1.2.10
    elif first.isalpha():
        readings = {(last, first, middle)}
    elif middle.isalpha() or found["mark"] == "." or day_first:
        readings = {(last, middle, first)}
    else:
        readings = {(last, first, middle)} if day_first is False else {(last, first, middle), (last, middle, first)}
    moments = {_moment(found, *reading) for reading in readings} - {None}
    return moments.pop() if len(moments) == 1 else None


def counted_date(number: float | None) -> float | None:
    """Seconds since 1970 for a spreadsheet's serial day, or for Unix time in seconds or milliseconds."""
    if number is None:
        return None
    if SERIAL_DAYS[0] <= number <= SERIAL_DAYS[1]:
        return round((number - SERIAL_OF_1970) * 86_400, 3)
    return next((number / unit for unit in (1, 1000) if 1e8 <= number / unit <= 5e9), None)


def _moment(time: re.Match[str], year: str, month: str, day: str) -> float | None:
    hour = int(time["hour"] or 0)
    if time["half"]:
        hour = hour % 12 + (12 if time["half"] == "pm" else 0)
    zone = time["zone"] or "+0000"
    offset = int(zone[0] + "1") * (3600 * int(zone[1:3]) + 60 * int(zone[-2:]))
    try:
        century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
        month_number = _MONTHS.get(month) or int(month)
        moment = datetime(century + int(year), month_number, int(day), hour, int(time["minute"] or 0), tzinfo=UTC)
    except ValueError:
        return None
    return moment.timestamp() + float((time["second"] or "0").replace(",", ".")) - offset


def is_number(text: str) -> bool:
    return bool(_DIGIT.search(text)) and (parse_number(text, ".") is not None or parse_number(text, ",") is not None)


def is_date(text: str) -> bool:
    return bool(_DIGIT.search(text)) and (parse_date(text, True) is not None or parse_date(text, False) is not None)


def is_value(text: str) -> bool:
    """Whether the text can be a number, a date, a truth value or a vector, rather than a name."""
    return is_number(text) or text.lower() in TRUTH or is_date(text) or bool(NUMBER_LIST.fullmatch(text))


def quote(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def listing(names: Sequence[object], most: int = 12) -> str:
    shown = ", ".join(map(quote, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
