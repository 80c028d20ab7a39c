"""Columns by name, whatever the letter case, the spaces, or the type that a graph database's header adds."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from utils.errors import InputError

ID_NAMES = "id|nodeid|node"
WEIGHT_NAMES = "weights?|edgeweight|w"
UNNAMED = r"unnamed:[\d.]+"  # as pandas calls a column without a name
COUNTER_NAMES = r"x(\.+\d)?|\.+1|v1|c0|(column|field)1|row.*|no\.?|#"  # as R, Spark and spreadsheets do

# Neo4j writes `paper:ID(Papers)`, `:START_ID` and `age:int`; Gremlin `~from` and `age:Int(single)`.
_ROLE = re.compile(r".*:(id|startid|endid|label|type|ignore)(\(.*\)|\{.*\})*")
_TYPE = re.compile(r":(byte|short|int|long|float|double|bool|boolean|char|string|date|datetime)\b.*")


@lru_cache(1 << 16)
def key(name: str) -> str:
    name = re.sub(r"[\s_]|^~|(?<=[^\W\d])[-.](?=[^\W\d])", "", name).casefold()
    return role[1] if (role := _ROLE.fullmatch(name)) else _TYPE.sub("", name)


def matching(names: Iterable[str], pattern: str) -> list[str]:
    """Those of `names` whose key fits the pattern."""
    fits = re.compile(pattern).fullmatch
    return [name for name in names if fits(key(name))]


def named_columns(names: Iterable[str], wanted: str | Sequence[str] | None, purpose: str) -> list[str]:
    """`wanted` as `names` spell them."""
    names, wanted = list(names), [wanted] if isinstance(wanted, str) else [*map(str, wanted or ())]
    if (exact := set(names)).issuperset(wanted):
        return wanted
    by_key = {key(name.partition(":")[0]): name for name in names} | {key(name): name for name in names}
    if absent := [repr(name) for name in wanted if key(name) not in by_key]:
        raise InputError(
            f"There is no column {listed(absent)} {purpose}. The columns are: {listed(names) or 'none'}."
        )
    return [name if name in exact else by_key[key(name)] for name in wanted]


def listed(names: Sequence[str], limit: int = 30) -> str:
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")
