"""Writes shapes as a grammar in llguidance's Lark dialect.

Keys that may come in any order, and unique items, use its parametric rules: `rule::_` carries a
64-bit word, with one bit for each key or item already written.
"""

from functools import cached_property, reduce
from typing import Any

from draftcast.constraints.matcher import quote
from draftcast.constraints.schema.builder import MAX_TRACKED
from draftcast.constraints.schema.facts import identity
from draftcast.constraints.schema.scalars import number_lark, string_lark
from draftcast.constraints.shapes import (
    Array,
    Literals,
    Number,
    Object,
    Shape,
    String,
    Value,
    encode,
    reachable,
)

# One space, or one line break and an indent: any usual layout, and no endless run of blanks.
_PUNCTUATION = r"""
BLANK: / |\n[ \t]{0,64}/
LEAD: /[ \n]/
COMMA: "," BLANK?
COLON: / ?:/ BLANK?
OPEN_OBJECT: "{" BLANK?
CLOSE_OBJECT: BLANK? "}"
OPEN_ARRAY: "[" BLANK?
CLOSE_ARRAY: BLANK? "]"
"""
# More items than any output holds; the grammar would only grow.
_UNCOUNTED = 100_000


def to_lark(root: Value, source: str | None = None) -> str:
    """Quotes are held to `source`, if there is one."""
    return _Writer(root, source).text


class _Writer:
    def __init__(self, root: Value, source: str | None) -> None:
        self._source = source
        self._names = {value: f"value_{i}" for i, value in enumerate(reachable(root))}
        self._rules: list[str] = []
        self._shapes: dict[Shape, str] = {}
        self._leaves: dict[str, str] = {}
        for value, name in self._names.items():
            self._rules.append(f"{name}: {' | '.join(map(self._shape, value.options))}")
        self.text = "\n".join([f"start: LEAD? {self._names[root]}", *self._rules, _PUNCTUATION])

    def _shape(self, shape: Shape) -> str:
        if shape not in self._shapes:
            name = f"shape_{len(self._shapes)}"
            match shape:
                case Literals():
                    name = self._literals(*shape.values)
                case String(is_quote=True, patterns=(), format=None) if self._source:
                    name = self._leaf(rf'("\"" {self._quoted} "\"") & {string_lark(shape)}')
                case String():
                    name = self._leaf(string_lark(shape))
                case Number():
                    name = self._leaf(number_lark(shape))
                case Array():
                    self._rules.append(f"{name}: OPEN_ARRAY {self._array(shape, name)}")
                case Object():
                    self._rules.append(f"{name}: OPEN_OBJECT {self._object(shape, name)}")
            self._shapes[shape] = name
        return self._shapes[shape]

    @cached_property
    def _quoted(self) -> str:
        """Any part of the source, as JSON writes it."""
        source = self._source or ""
        escaped = {character: encode(character)[1:-1] for character in set(source)}
        return self._leaf(f"%regex {encode({'substring_chunks': list(map(escaped.get, source))})}")

    def _leaf(self, lark: str) -> str:
        if lark not in self._leaves:
            # A subgrammar may only stand in a rule, and `&` only in a terminal.
            is_subgrammar = lark.startswith(("%json", '"-" %json'))
            name = f"{'leaf' if is_subgrammar else 'LEAF'}_{len(self._leaves)}"
            self._leaves[lark] = name
            self._rules.append(f"{name}: {lark}")
        return self._leaves[lark]

    def _literals(self, *values: Any) -> str:
        whole = [
            int(v) for v in values if isinstance(v, float) and v.is_integer() and abs(v) < 2**53
        ]
        return self._leaf(" | ".join(quote(encode(value)) for value in (*values, *whole)))

    def _array(self, shape: Array, name: str) -> str:
        most = shape.most if shape.rest else min(len(shape.prefix), _bound(shape.most))
        if most == 0:
            return "CLOSE_ARRAY"
        if shape.unique and shape.rest:
            return self._unique_items(shape, shape.rest, name)
        items = shape.prefix[:most] or list(filter(None, [shape.rest]))
        tail = ""
        if shape.rest:
            tail = _repeat(f"COMMA {self._names[shape.rest]}", len(items), shape.fewest, most)
        for index, item in reversed(list(enumerate(items))):
            self._rules.append(
                f"{name}_{index}: {'COMMA' * bool(index)} {self._names[item]} {tail}"
            )
            tail = f"{name}_{index}{'?' * (index >= shape.fewest)}"
        return f"{tail} CLOSE_ARRAY"

    def _unique_items(self, shape: Array, item: Value, name: str) -> str:
        found = [value for s in item.options if isinstance(s, Literals) for value in s.values]
        values = list({identity(value): value for value in found}.values())
        entries = [
            f"{self._literals(value)} {name}_more::set_bit({bit}) %if bit_clear({bit})"
            for bit, value in enumerate(values)
        ]
        room = f"bit_count_lt(_, {min(len(values), _bound(shape.most))})"
        return self._any_order(
            name,
            entries,
            [room],
            [f"bit_count_ge(_, {shape.fewest})"],
            "CLOSE_ARRAY",
            not shape.fewest,
        )

    def _object(self, shape: Object, name: str) -> str:
        """Required keys keep their order, since a schema may put reasoning before the answer."""
        members = {
            key: f"{self._literals(key)} COLON {self._names[value]}"
            for key, value in shape.properties.items()
        }
        required = [members.pop(key) for key in shape.required]
        optional = list(members.values())
        free = [f"{self._names[key]} COLON {self._names[value]}" for key, value in shape.free]
        if shape.most == len(required):
            optional = free = []
        counts_free = free and (shape.fewest > len(required) or shape.most is not None)
        if optional and len(shape.properties) <= MAX_TRACKED and not counts_free:
            return self._tracked_members(shape, name, required, optional, free)
        head = " COMMA ".join(required)
        if not optional and not free:
            return f"{head} CLOSE_OBJECT"
        self._rules.append(f"{name}_member: {' | '.join(optional + free)}")
        tail = _repeat(f"COMMA {name}_member", len(required) or 1, shape.fewest, shape.most)
        if required:
            return f"{head} {tail} CLOSE_OBJECT"
        return f"({name}_member {tail}){'?' * (not shape.fewest)} CLOSE_OBJECT"

    def _tracked_members(
        self, shape: Object, name: str, required: list[str], optional: list[str], free: list[str]
    ) -> str:
        total = len(optional) + len(required)
        most = min(total, _bound(shape.most))
        entries = [f"{member} {name}_more::_" for member in free]
        for bit, member in enumerate(optional + required):
            conditions = [f"bit_clear({bit})"]
            if bit > len(optional):
                conditions.append(f"bit_set({bit - 1})")
            elif bit < len(optional) and most < total:
                conditions.append(f"bit_count_lt([0:{len(optional)}], {most - len(required)})")
            entries.append(f"{member} {name}_more::set_bit({bit}){_when(conditions)}")
        room = [] if free else [f"bit_count_lt(_, {most})"]
        enough = [f"bit_count_ge(_, {shape.fewest})", *[f"bit_set({total - 1})"] * bool(required)]
        may_be_empty = not required and not shape.fewest
        return self._any_order(name, entries, room, enough, "CLOSE_OBJECT", may_be_empty)

    def _any_order(
        self,
        name: str,
        entries: list[str],
        room: list[str],
        enough: list[str],
        close: str,
        may_be_empty: bool,
    ) -> str:
        self._rules.append(f"{name}_entry::_ : {' | '.join(entries)}")
        self._rules.append(
            f"{name}_more::_ : COMMA {name}_entry::_{_when(room)} | {close}{_when(enough)}"
        )
        return f"({name}_entry::0 | {close})" if may_be_empty else f"{name}_entry::0"


def _bound(most: int | None) -> int:
    return _UNCOUNTED if most is None else min(most, _UNCOUNTED)


def _repeat(part: str, written: int, fewest: int, most: int | None) -> str:
    """`part` as often as brings a count from `written` to between `fewest` and `most`."""
    low, high = max(0, min(fewest, _UNCOUNTED) - written), _bound(most) - written
    if _bound(most) == _UNCOUNTED:
        return f"({part}){{{low},}}"
    return f"({part}){{{low},{high}}}" if high > 0 else ""


def _when(conditions: list[str]) -> str:
    return f" %if {reduce(lambda a, b: f'and({a}, {b})', conditions)}" if conditions else ""
