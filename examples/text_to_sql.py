"""A question to SQL, under a grammar of the database's own tables and columns.

python examples/text_to_sql.py FILE.sqlite "How many singers are there?"

The grammar covers a SELECT from one table, so each query names only columns that exist.
"""

import json
import re
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from draftcast import Generator, Grammar, Prompts

# One rule set for each table; @ stands for its number.
SELECT = """
select_@: "SELECT " "DISTINCT "? list_@ " FROM " TABLE_@ where_@? (group_@ | order_@)? LIMIT?
list_@: "*" | value_@ (", " value_@){0,7}
value_@: COLUMN_@ | "COUNT(*)" | FUNCTION "(" "DISTINCT "? COLUMN_@ ")"
where_@: " WHERE " test_@ ((" AND " | " OR ") test_@){0,3}
test_@: COLUMN_@ (COMPARISON (LITERAL | inner_@) | " BETWEEN " LITERAL " AND " LITERAL)
inner_@: "(SELECT " value_@ " FROM " TABLE_@ ")"
group_@: " GROUP BY " COLUMN_@ (" ORDER BY COUNT(*)" DIRECTION? | order_@)?
order_@: " ORDER BY " COLUMN_@ DIRECTION?
"""
TERMINALS = r"""
FUNCTION: "COUNT" | "SUM" | "AVG" | "MIN" | "MAX"
COMPARISON: / (=|!=|<|<=|>|>=|LIKE) /
LITERAL: /-?[0-9]{1,12}(\.[0-9]{1,6})?/ | /'[^'\n]{0,60}'/
DIRECTION: " ASC" | " DESC"
LIMIT: / LIMIT [0-9]{1,4}/
"""
# The grammar is long and says no more than the tables do, so the model is not shown it.
PROMPTS = Prompts(
    draft="Write one SQLite query.",
    constrained="Reply with only one SQLite query.",
    project="Now give only that query, on one line.",
)


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def read_tables(database):
    names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    columns = "SELECT name FROM pragma_table_info(?)"
    return {name: [row[0] for row in database.execute(columns, [name])] for (name,) in names}


def spellings(database, name):
    """A name quoted, and bare in any case if SQLite reads it as a name."""
    found = [json.dumps(quoted(name), ensure_ascii=False)]
    if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        try:
            database.execute(f"SELECT {name} FROM (SELECT 1 AS {quoted(name)})")
            found.append(f"/(?i){name}/")
        except sqlite3.OperationalError:
            pass  # It is a keyword.
    return " | ".join(found)


def build_grammar(database, tables):
    rules = [f'start: ({" | ".join(f"select_{n}" for n in range(len(tables)))}) ";"?', TERMINALS]
    for number, (table, columns) in enumerate(tables.items()):
        rules.append(SELECT.replace("@", str(number)))
        rules.append(f"TABLE_{number}: {spellings(database, table)}")
        rules.append(f"COLUMN_{number}: {' | '.join(spellings(database, c) for c in columns)}")
    return Grammar("\n".join(rules))


def main(generator, path, question, **options):
    with closing(sqlite3.connect(f"{Path(path).resolve().as_uri()}?mode=ro", uri=True)) as database:
        tables = read_tables(database)
        outline = "\n".join(f"{name}({', '.join(columns)})" for name, columns in tables.items())
        prompt, grammar = f"Tables:\n{outline}\n\n{question}", build_grammar(database, tables)
        query = generator.generate(prompt, grammar, prompts=PROMPTS, **options).value
        rows = database.execute(query).fetchall()
    print(query, *rows[:20], sep="\n")
    return query, rows


if __name__ == "__main__":
    with Generator() as generator:
        main(generator, *sys.argv[1:])
