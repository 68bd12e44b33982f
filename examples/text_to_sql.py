"""A question to SQL, under a grammar of the database's own tables and columns.

python examples/text_to_sql.py FILE.sqlite "How many singers are there?"
"""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from draftcast import Generator
from draftcast.sql import PROMPTS, outline, select_grammar


def main(generator, path, question, **options):
    with closing(sqlite3.connect(f"{Path(path).resolve().as_uri()}?mode=ro", uri=True)) as database:
        options |= {"system": outline(database), "prompts": PROMPTS}
        query = generator.generate(question, select_grammar(database), **options).value
        rows = database.execute(query).fetchall()
    print(query, *rows[:20], sep="\n")
    return query, rows


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with Generator() as generator:
        main(generator, *sys.argv[1:])
