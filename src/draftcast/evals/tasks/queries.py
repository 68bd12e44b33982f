"""Spider: a SQLite query, judged by the rows that it returns."""

import re
import sqlite3
from collections import Counter
from contextlib import closing
from functools import cache
from itertools import count, permutations
from pathlib import Path
from typing import Any

from draftcast import sql
from draftcast.constraints import Grammar
from draftcast.errors import InputError
from draftcast.evals.problem import Problem, Verdict

Rows = list[tuple[Any, ...]]

_STEPS, _MOST_ROUNDS = 100_000, 1000  # Of SQLite's machine: unlike a clock, the same in each run.
_MOST_PERMUTED = 6  # Columns.
_KEYWORDS = re.compile(
    r"'[^']*'|\b(select|distinct|from|join|on|where|and|or|not|in|like|between|group by|having"
    r"|order by|asc|desc|limit|union|intersect|except)\b",
    re.IGNORECASE,
)
_ALIAS = re.compile(r"(\w+) as (\w+)", re.IGNORECASE)


def problem(row: dict[str, Any]) -> Problem:
    path = Path(row["data_folder"], "database", row["db_id"], f"{row['db_id']}.sqlite")
    outline, grammar = _described(path)
    return Problem(
        [{"role": "system", "content": outline}, {"role": "user", "content": row["question"]}],
        grammar,
        lambda query: Verdict(returns_the_same(path, query, row["query"])),
        _tidy(row["query"]),
        group=row["query"],
        prompts=sql.PROMPTS,
    )


def returns_the_same(path: Path, query: str, gold: str) -> bool:
    """In any order of columns, and of rows too unless the reference sorts them."""
    (width, found), (gold_width, wanted) = _run(path, query), _run(path, gold)
    if not width or width != gold_width:
        return False
    arranged = list if re.search(r"(?i)\border\s+by\b[^)]*(\([^)]*\)[^)]*)*$", gold) else Counter
    columns = range(width)
    orders = permutations(columns) if len(columns) <= _MOST_PERMUTED else [tuple(columns)]
    return any(
        arranged(tuple(row[at] for at in order) for row in found) == arranged(wanted)
        for order in orders
    )


def _open(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)


@cache
def _described(path: Path) -> tuple[str, Grammar]:
    try:
        with closing(_open(path)) as database:
            return sql.outline(database), sql.select_grammar(database)
    except sqlite3.Error as error:
        raise InputError(f"{path} cannot be read: {error}.") from error


def _run(path: Path, query: str) -> tuple[int, Rows]:
    """The number of columns, which is 0 if the query fails, and the rows."""
    rounds = count()
    with closing(_open(path)) as database:
        database.text_factory = bytes  # Some of the set's text is not UTF-8.
        database.set_progress_handler(lambda: next(rounds) > _MOST_ROUNDS, _STEPS)
        try:
            cursor = database.execute(query)
            return len(cursor.description or ()), cursor.fetchall()
        except sqlite3.Error:
            return 0, []


def _tidy(query: str) -> str:
    """A reference query in the grammar's spelling, so that its score shows what that covers."""
    query = " ".join(query.split()).replace(" ,", ",").replace('"', "'")
    query = _KEYWORDS.sub(lambda found: found[1].upper() if found[1] else found[0], query)
    return "".join(map(_without_aliases, re.split("( (?:UNION|INTERSECT|EXCEPT) )", query)))


def _without_aliases(query: str) -> str:
    tables = {alias.casefold(): table for table, alias in _ALIAS.findall(query)}
    return re.sub(
        r"\w+(?=\.)", lambda m: tables.get(m[0].casefold(), m[0]), _ALIAS.sub(r"\1", query)
    )
