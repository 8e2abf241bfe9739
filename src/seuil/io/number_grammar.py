"""The ways in which people write a number: 1 234,5 or $1,234.50 or 12 % or (40) or 12.5 kg."""

import re
import unicodedata
from functools import cache

import numpy as np

from seuil.arrays import Floats
from seuil.io.shapes import SameShape

_CURRENCY_CODE = re.compile(
    r"(?i)(?<![a-z])(?:(?:US|CA|AU|NZ|HK|[ACR])\$|\$ ?(?:US|CA)|EUR|USD|GBP|CHF|CAD|AUD|JPY|CNY|INR|XOF|XAF|MAD|euros?)"
    r"(?![a-z])"
)
# Accountants write -40 as (40) or 40-.
_NUMBER = re.compile(
    r"\s*(?P<open>\()?\s*(?P<sign>[-+–])?\s*"
    r"(?P<digits>(?:\d(?:[\d.,\s'’]*[\d.,])?|[.,]\d+)(?P<exponent>[eE][+-]?\d+)?)"
    r"\s*(?P<percent>%)?\s*(?(open)\)|(?P<minus>-)?)\s*(?P<percent_after>%)?"
)
_INFINITY = re.compile(r"(?i)([+-]?)(?:inf|infinity|∞)")
# A unit of measure follows a space, or else starts with a small letter: `12B` is more likely a code.
# Money has one in `k€`, `€ HT` or `€/mois`.
UNIT = (
    r"^[^\p{L}]*\d(?:\s+([\p{L}°][\p{L}²³/.]{0,11})|([\p{Ll}°][\p{L}²³/.]{0,11})"
    r"|\s*([kKM]\p{Sc}|\p{Sc}[\s/]+[\p{L}²/.]{1,11}))$"
)
_SIGN_OF_CODE = {"EUR": "€", "USD": "$", "CAD": "$", "AUD": "$", "GBP": "£", "JPY": "¥", "CNY": "¥", "INR": "₹"}


def number_readings(cells: SameShape, unit: str | None = None) -> tuple[Floats | float, Floats | float] | None:
    """The cells' values with a decimal point, and with a decimal comma. They may end in a `unit` of measure."""
    text = cells.example
    if unit and text.lower().endswith(unit.lower()):
        text = text[: -len(unit)]
    match = _NUMBER.fullmatch(text) or _NUMBER.fullmatch(_without_currency(text))
    if not match:
        infinity = _INFINITY.fullmatch(text)
        return (float(f"{infinity[1]}inf"),) * 2 if infinity else None
    negations = [match["open"], match["minus"], match["sign"] in ("-", "–")]
    percents = [match["percent"], match["percent_after"]]
    if sum(map(bool, negations)) > 1 or sum(map(bool, [*percents, match["exponent"]])) > 1:
        return None

    def reading(decimal: str) -> Floats | float:
        if not _digits_pattern(decimal).fullmatch(match["digits"]):
            return np.nan
        # Written as an exponent, 85.3 % gives the same double as 0.853.
        values = cells.numbers(match.span("digits"), decimal, "e-2" if any(percents) else "")
        values = np.where(np.isinf(values), np.nan, values)  # such as 1e400, which no double holds
        return -values if any(negations) else values

    dot = reading(".")
    return dot, reading(",") if "." in match["digits"] or "," in match["digits"] else dot


def sign_of(text: str) -> str:
    """A number's currency or percent sign, such as `€` for `12 EUR` and `k€` for `12 k€`; empty if it has none."""
    text = unicodedata.normalize("NFKC", text)
    for at, character in enumerate(text):
        if character == "%" or unicodedata.category(character) == "Sc":
            return {"k": "k", "K": "k", "M": "M"}.get(text[:at].lstrip("0123456789.,-+ "), "") + character
    code = _CURRENCY_CODE.search(text)
    return _SIGN_OF_CODE.get(code[0][:3].upper(), code[0].upper()) if code else ""


def _without_currency(text: str) -> str:
    """A text with as many spaces in place of each currency's sign or code."""
    if len(text) > 60:
        return ""
    text = _CURRENCY_CODE.sub(lambda code: " " * len(code[0]), text)
    return "".join(" " if unicodedata.category(character) == "Sc" else character for character in text)


@cache
def _digits_pattern(decimal: str) -> re.Pattern[str]:
    """Digits with a decimal mark, which the other mark, spaces or apostrophes may group by three, or as in India."""
    other = "," if decimal == "." else r"\."
    wholes = [r"\d*", rf"[1-9]\d{{0,2}}(?:{other}\d{{3}})+", r"\d{1,3}(?:[\s'’]\d{3})+"]
    if decimal == ".":
        wholes.append(r"[1-9]\d?(?:,\d\d)+,\d{3}")
    return re.compile(rf"(?:{'|'.join(wholes)})(?:[{decimal}]\d*)?(?:[eE][+-]?\d+)?")
