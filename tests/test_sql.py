"""The grammar of a database's queries."""

import runpy
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from draftcast import InputError, compile_constraint
from draftcast.constraints import InvalidValueError
from draftcast.sql import outline, select_grammar
from tests.toy import noise, running

SCHEMA = """
CREATE TABLE owner (id integer PRIMARY KEY AUTOINCREMENT, name text, "null" int);
CREATE TABLE pet (id int PRIMARY KEY, name text, owner int REFERENCES OWNER, mother REFERENCES pet);
CREATE TABLE "order" (pet REFERENCES pet(ID), cost real, shop REFERENCES gone(id));
CREATE TABLE visit (pet REFERENCES pet, Day text, name AS (Day || pet), x, y,
    FOREIGN KEY (x, y) REFERENCES owner(id, gone));
"""


@pytest.fixture(scope="module")
def database():
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(SCHEMA)
        yield database


def test_the_outline_has_the_users_tables_and_the_links_that_hold(database):
    assert outline(database).splitlines() == [
        "Tables:",
        "owner(id, name, null)",
        "pet(id, name, owner, mother)",
        "order(pet, cost, shop)",
        "visit(pet, Day, name, x, y)",
        "Links:",
        "pet.mother = pet.id",
        "pet.owner = owner.id",
        "order.pet = pet.id",
        "visit.pet = pet.id",
    ]


@pytest.mark.parametrize(
    ("query", "is_allowed"),
    [
        (
            "SELECT owner.name, count(*) FROM owner JOIN pet ON owner.id = pet.owner "
            "GROUP BY owner.id",
            True,
        ),
        (
            'SELECT cost FROM "order" JOIN pet ON "order".pet = pet.id '
            "JOIN owner ON pet.owner = owner.id",
            True,
        ),
        ("SELECT name FROM owner WHERE id NOT IN (SELECT owner FROM pet)", True),
        ("SELECT name FROM owner EXCEPT SELECT name FROM pet WHERE name = 'O''Neil';", True),
        ("SELECT name FROM owner JOIN pet ON owner.id = pet.owner", False),
        ("SELECT cost FROM pet", False),
        ("SELECT Day, name FROM visit", True),
        ("SELECT name FROM visit JOIN pet ON visit.pet = pet.id", False),
        ("SELECT null FROM owner", False),
        ("SELECT name FROM pet ORDER BY count(*)", False),
        ("SELECT name, id FROM owner UNION SELECT name FROM pet", False),
        ("DELETE FROM pet", False),
    ],
)
def test_it_allows_what_can_run(database, query, is_allowed):
    parse = compile_constraint(select_grammar(database)).parse
    if is_allowed:
        assert database.execute(parse(query)).fetchall() == []
    else:
        with pytest.raises(InvalidValueError):
            parse(query)


def test_any_of_its_queries_runs(database):
    grammar = select_grammar(database)
    for seed in range(12):
        with running(noise(seed), context=30_000) as generator:
            options = {"method": "constrained", "mend": False, "on_limit": "close"}
            query = generator.generate("?", grammar, max_tokens=400, **options).value
        assert database.execute(query).description


def test_an_empty_database_is_an_error():
    with (
        closing(sqlite3.connect(":memory:")) as empty,
        pytest.raises(InputError, match="no tables"),
    ):
        select_grammar(empty)


def test_what_this_connection_cannot_read_is_left_out(tmp_path):
    with closing(sqlite3.connect(tmp_path / "phone.db")) as maker:
        maker.create_collation("LOCAL", lambda a, b: 0)
        maker.executescript(
            "CREATE TABLE t (a, b COLLATE LOCAL); PRAGMA writable_schema = ON; INSERT INTO "
            "sqlite_master VALUES ('table', 'v', 'v', 0, 'CREATE VIRTUAL TABLE v USING gone(x)');"
        )
    with closing(sqlite3.connect(tmp_path / "phone.db")) as database:
        database.row_factory = lambda _, row: {"row": row}
        assert outline(database) == "Tables:\nt(a)"


def test_the_example_shows_its_usage_before_it_loads_a_model(monkeypatch):
    monkeypatch.setattr("sys.argv", ["text_to_sql.py"])
    monkeypatch.setattr("draftcast.Generator", None)
    with pytest.raises(SystemExit, match=r"FILE\.sqlite"):
        runpy.run_path(Path(__file__).parents[1] / "examples/text_to_sql.py", run_name="__main__")
