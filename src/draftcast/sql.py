"""A grammar of the SELECT queries that a SQLite database can answer.

Each choice of tables has rules of its own, so a query names only columns that its tables have.
"""

import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from draftcast.constraints import Grammar
from draftcast.errors import InputError
from draftcast.prompts import Prompts

_QUERY = "one SQLite query, without aliases, that selects just what is asked for"
# The grammar is long and says no more than the outline does, so the model is not shown it.
PROMPTS = Prompts(
    draft=f"Say in one sentence which tables are needed. Then write {_QUERY}, and stop there.",
    constrained=f"Reply on one line, with only {_QUERY}.",
    project="Now give only that query, on one line, with each table's own name and no AS.",
)
_MOST_JOINED, _MOST_JOINS = 3, 60  # Tables in one FROM, and sets of them in the grammar.
# @ stands for the number of a set of tables.
_RULES = """
select_@: SELECT ("*" | value_@ (", " value_@){0,7}) from_@ where_@? tail_@
one_@: SELECT value_@ from_@ where_@? group_@?
two_@: SELECT value_@ ", " value_@ from_@ where_@? group_@?
inner_@: "(" SELECT value_@ from_@ (" WHERE " plain_@ (AND_OR plain_@){0,3})? tail_@ ")"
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
SELECT: "SELECT " "DISTINCT "?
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
_TABLES = r"SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite\_%'"
_KEYS = """SELECT key."from", other.name, target.name
FROM pragma_foreign_key_list(?) key, sqlite_master other, pragma_table_info(other.name) target
WHERE other.type = 'table' AND other.name = key."table" COLLATE NOCASE
AND coalesce(target.name = key."to" COLLATE NOCASE, target.pk = key.seq + 1)
GROUP BY key.id HAVING count(*) = 1"""


class _Link(NamedTuple):
    """A foreign key of one column."""

    table: str
    column: str
    other: str
    target: str


def outline(database: sqlite3.Connection) -> str:
    """The tables and their links, for a prompt."""
    tables = _tables(database)
    lines = [f"{name}({', '.join(columns)})" for name, columns in tables.items()]
    links = ["{}.{} = {}.{}".format(*link) for link in _links(database, tables)]
    return "\n".join(["Tables:", *lines, *["Links:"] * bool(links), *links])


def select_grammar(database: sqlite3.Connection) -> Grammar:
    """Joins follow the foreign keys."""
    tables = _tables(database)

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
        columns = [(table, each) for table in sorted(joined) for each in tables[table]]
        names = [each.casefold() for _, each in columns]
        bare = [name(each) for _, each in columns if names.count(each.casefold()) == 1]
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


def _tables(database: sqlite3.Connection) -> dict[str, list[str]]:
    columns = "SELECT name FROM pragma_table_info(?)"
    names = [row[0] for row in database.execute(_TABLES + r" ESCAPE '\'")]
    if not names:
        raise InputError("The database has no tables.")
    return {name: [row[0] for row in database.execute(columns, [name])] for name in names}


def _links(database: sqlite3.Connection, tables: Iterable[str]) -> list[_Link]:
    return [_Link(table, *key) for table in tables for key in database.execute(_KEYS, [table])]


def _spellings(database: sqlite3.Connection, name: str) -> str:
    """A name quoted, and bare in any case if SQLite reads it as a name."""
    quoted = '"' + name.replace('"', '""') + '"'
    found = [json.dumps(quoted, ensure_ascii=False)]
    if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        try:
            asked = f"SELECT {name}, {name}.{name} FROM (SELECT 7 AS {quoted}) AS {quoted}"
            found += [f"/(?i-u){name}/"] * (tuple(database.execute(asked).fetchone()) == (7, 7))
        except sqlite3.OperationalError:
            pass  # It is a keyword.
    return " | ".join(found)
