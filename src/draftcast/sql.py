"""A grammar of the SELECT queries that a SQLite database can answer.

Each choice of tables has rules of its own, so a query names only columns that its tables have.
"""

import re
import sqlite3
from collections import defaultdict
from contextlib import closing
from functools import cache
from typing import Any, NamedTuple

from draftcast.constraints import Grammar
from draftcast.constraints.matcher import quote
from draftcast.errors import InputError
from draftcast.prompts import Prompts

_QUERY = "one SQLite query, without aliases, that selects just what is asked for"
# The grammar is long and says no more than the outline does, so the model is not shown it.
PROMPTS = Prompts(
    draft=f"Say in one sentence which tables are needed. Then write {_QUERY}, and stop there.",
    constrained=f"Reply on one line, with only {_QUERY}.",
    project="Now give only that query, on one line, with each table's own name and no AS.",
)
_BARE = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_MOST_JOINED, _MOST_JOINS = 3, 60  # Tables in one FROM, and sets of them in the grammar.
# @ stands for the number of a set of tables.
_RULES = """
select_@: head ("*" | value_@ (", " value_@){0,7}) from_@ where_@? tail_@
one_@: head value_@ from_@ where_@? group_@?
two_@: head value_@ ", " value_@ from_@ where_@? group_@?
inner_@: "(" head value_@ from_@ (" WHERE " plain_@ (AND_OR plain_@){0,3})? tail_@ ")"
value_@: COLUMN_@ | total_@
total_@: COUNT "(*)" | (COUNT | FUNCTION) "(" "DISTINCT "? COLUMN_@ ")"
where_@: " WHERE " test_@ (AND_OR test_@){0,3}
test_@: plain_@ | COLUMN_@ (COMPARISON | IN) inner
plain_@: COLUMN_@ (COMPARISON LITERAL | " BETWEEN " LITERAL " AND " LITERAL | IN literals | NULL)
group_@: " GROUP BY " COLUMN_@ (", " COLUMN_@){0,3} (" HAVING " total_@ COMPARISON LITERAL)?
tail_@: (group_@ (" ORDER BY " value_@ DIRECTION?)? | " ORDER BY " COLUMN_@ DIRECTION?)? LIMIT?
"""
_SHARED = r"""
start: (select | one COMPOUND one | two COMPOUND two) ";"?
literals: "(" LITERAL (", " LITERAL){0,9} ")"
head: "SELECT " "DISTINCT "?
JOIN: " JOIN " | " INNER JOIN " | " LEFT JOIN "
COMPOUND: " UNION " | " INTERSECT " | " EXCEPT "
COUNT: /(?i-u)count/
FUNCTION: /(?i-u)sum|avg|min|max/
AND_OR: " AND " | " OR "
COMPARISON: / (=|!=|<>|<|<=|>|>=|LIKE|NOT LIKE) /
IN: " IN " | " NOT IN "
NULL: " IS NULL" | " IS NOT NULL"
LITERAL: /-?[0-9]{1,12}(\.[0-9]{1,6})?/ | /'([^'\x00-\x1f]|''){0,60}'/
DIRECTION: " ASC" | " DESC"
LIMIT: / LIMIT [0-9]{1,4}/
"""
_TABLES = r"""SELECT name FROM sqlite_master
WHERE type = 'table' AND name NOT LIKE 'sqlite\_%' ESCAPE '\'"""
_KEYS = (
    'SELECT "from", "table", "to" FROM pragma_foreign_key_list(?) GROUP BY id HAVING count(*) = 1'
)


class _Table(NamedTuple):
    columns: list[str]  # Those that can be selected and sorted.
    names: list[str]  # Of all, in lower case: a hidden column too makes a name ambiguous.
    key: list[str]


class _Link(NamedTuple):
    """A foreign key of one column."""

    table: str
    column: str
    other: str
    target: str


def outline(database: sqlite3.Connection) -> str:
    """The tables and their links, for a prompt."""
    tables = _tables(database)
    lines = [
        f"{_shown(name)}({', '.join(map(_shown, table.columns))})" for name, table in tables.items()
    ]
    links = ["{}.{} = {}.{}".format(*map(_shown, link)) for link in _links(database, tables)]
    return "\n".join(["Tables:", *lines, *["Links:"] * bool(links), *links])


def select_grammar(database: sqlite3.Connection) -> Grammar:
    """Joins follow the foreign keys."""
    tables = _tables(database)

    @cache
    def name(text: str) -> str:
        return f"({_spellings(database, text)})"

    def column(table: str, text: str) -> str:
        return f'{name(table)} "." {name(text)}'

    links, rules = _links(database, tables), [_SHARED]
    for at, link in enumerate(links):
        own, other = column(*link[:2]), column(*link[2:])
        rules.append(f'ON_{at}: " ON " ({own} " = " {other} | {other} " = " {own})')
    numbers = {table: at for at, table in enumerate(tables)}
    rules += [f"TABLE_{at}: {name(table)}" for table, at in numbers.items()]
    sources = _sources(numbers, links)
    for at, (joined, clauses) in enumerate(sources.items()):
        columns = [(table, each) for table in sorted(joined) for each in tables[table].columns]
        names = [each for table in joined for each in tables[table].names]
        bare = [name(each) for _, each in columns if names.count(each.lower()) == 1]
        rules += [
            _RULES.replace("@", str(at)),
            f'from_{at}: " FROM " ({" | ".join(clauses)})',
            f"COLUMN_{at}: {' | '.join([*bare, *(column(*pair) for pair in columns)])}",
        ]
    for rule in ("select", "one", "two", "inner"):
        rules.append(f"{rule}: {' | '.join(f'{rule}_{at}' for at in range(len(sources)))}")
    return Grammar("\n".join(rules))


def _sources(numbers: dict[str, int], links: list[_Link]) -> dict[frozenset[str], list[str]]:
    """Each set of linked tables, the smallest first, with its FROM clauses."""
    sources = {frozenset([table]): [f"TABLE_{at}"] for table, at in numbers.items()}
    smaller = dict(sources)
    for _ in range(_MOST_JOINED - 1):
        larger: dict[frozenset[str], list[str]] = defaultdict(list)
        for joined, clauses in smaller.items():
            for at, link in enumerate(links):
                ends = {link.table, link.other}
                if len(new := ends - joined) == 1 and ends & joined:
                    step = f"JOIN TABLE_{numbers[min(new)]} ON_{at}"
                    larger[joined | new] += [f"{clause} {step}" for clause in clauses]
        smaller = dict(list(larger.items())[: len(numbers) + _MOST_JOINS - len(sources)])
        sources |= smaller
    return sources


def _tables(database: sqlite3.Connection) -> dict[str, _Table]:
    tables = {}
    for (table,) in _rows(database, _TABLES):
        found = _rows(database, "SELECT name, pk, hidden FROM pragma_table_xinfo(?)", table)
        # A table or a column may need a module or a collation that this connection lacks.
        columns = [
            name for name, _, hidden in found if hidden != 1 and _can_sort(database, table, name)
        ]
        if columns:
            names = [name.lower() for name, _, _ in found]
            tables[table] = _Table(columns, names, [name for name, key, _ in found if key])
    if not tables:
        raise InputError("The database has no tables.")
    return tables


def _can_sort(database: sqlite3.Connection, table: str, column: str) -> bool:
    name, source = _quoted(column), _quoted(table)
    return bool(_rows(database, f"EXPLAIN SELECT {name} FROM {source} ORDER BY {name}"))


def _links(database: sqlite3.Connection, tables: dict[str, _Table]) -> list[_Link]:
    """A key may name a table or a column in another case, or one that is gone."""
    columns = {(t.lower(), c.lower()): (t, c) for t in tables for c in tables[t].columns}
    keys = {name.lower(): table.key[0] for name, table in tables.items() if len(table.key) == 1}
    links = []
    for table in tables:
        for column, other, target in _rows(database, _KEYS, table):
            own = columns.get((table.lower(), column.lower()))
            linked = columns.get((other.lower(), (target or keys.get(other.lower(), "")).lower()))
            links += [_Link(*own, *linked)] if own and linked else []
    return links


def _rows(database: sqlite3.Connection, query: str, *values: str) -> list[Any]:
    """Empty if SQLite cannot make sense of the query."""
    with closing(database.cursor()) as cursor:
        cursor.row_factory = None
        try:
            return cursor.execute(query, values).fetchall()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_ERROR:  # It is locked, or damaged.
                raise
            return []


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _shown(name: str) -> str:
    return name if _BARE.fullmatch(name) else _quoted(name)


def _spellings(database: sqlite3.Connection, name: str) -> str:
    """A name quoted, and bare in any case if SQLite reads it as a name."""
    quoted = _quoted(name)
    asked = f"SELECT {name}, {name}.{name} FROM (SELECT 7 AS {quoted}) AS {quoted}"
    is_bare = _BARE.fullmatch(name) and _rows(database, asked) == [(7, 7)]
    return quote(quoted) + f" | /(?i-u){name}/" * bool(is_bare)
