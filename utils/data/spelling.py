"""Spellings that mean the same: of whole numbers, and of a missing value."""

import re
from decimal import Decimal

MISSING = ("NA", "N/A", "#N/A", "NaN", "NULL", "?", "unknown")

_FLOAT = re.compile(r"-?(0|[1-9]\d*)(\.\d*|(\.\d*)?[eE][+-]?\d{1,2})")


def plain(value: object) -> str:
    """`2.0` and `2e+00` as `2`, and other text without its padding: `007` is not `7`."""
    text = (value.decode() if isinstance(value, bytes) else str(value)).strip()
    # From 2^53, a float no longer says which integer it was.
    if _FLOAT.fullmatch(text) and abs(number := Decimal(text)) < 2**53 and number == int(number):
        return str(int(number))
    return text
