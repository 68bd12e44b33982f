"""The examples run."""

import sqlite3
from contextlib import closing
from pathlib import Path

from draftcast.engines.embedded.engine import EmbeddedEngine
from examples import invoice, receipts, small_projector, text_to_sql, tool_loop
from tests.conftest import shared
from tests.reviewed import page_rows
from tests.serving import chunks, stand_in
from tests.toy import ToyRuntime, noise, running, says


def test_invoice():
    """The model copies each value as the invoice spells it."""
    line = '{"item": "notebook", "quantity": 10, "unit_price": 4.50}'
    head = '{"seller": "Harbour Paper Ltd", "issued": '
    tail = f', "lines": [{line}], "total": "69.00 EUR", "currency": "eur"}}'
    scripts = [f'{head}"3 March 2026"{tail}', f'{head}"2026-03-03"{tail}']
    scripts.append(scripts[-1].replace("4.50", '"4.50"'))
    scripts.append(scripts[-1].replace("69.00 EUR", "69.00"))
    with running(says(*scripts)) as generator:
        found = invoice.main(generator, method="constrained")
    assert (str(found.issued), str(found.total), found.currency) == ("2026-03-03", "69.00", "EUR")
    assert str(found.lines[0].unit_price) == "4.50"


def test_tool_loop(small):
    # Whether this model replies or copies our "..." is a near tie, and the checks refuse the dots.
    messages = tool_loop.main(small, draft_tokens=12, max_tokens=60, on_limit="close", mend=False)
    assert [message["role"] for message in messages[:3]] == ["user", "assistant", "tool"]
    assert messages[2]["content"] in ("37", "412")
    assert isinstance(messages[-1]["content"], str)


def test_small_projector():
    with stand_in(lambda _: chunks("36 less 5 is 31. The answer is 31.")) as server:
        assert small_projector.main(server.url).answer == 31


def test_any_query_of_the_grammar_runs_whatever_the_names(tmp_path):
    path = tmp_path / "odd ?name.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.execute('CREATE TABLE "order" ("group" int, "a ""b""; --" text, né int)')
        database.execute("CREATE TABLE t (x int)")
    before = path.read_bytes()
    for seed in range(12):
        with running(noise(seed)) as generator:
            query, _ = text_to_sql.main(generator, path, "?", method="constrained", mend=False)
        assert query.startswith("SELECT ")
    assert path.read_bytes() == before


def test_text_to_sql_on_spider(small):
    path = shared("data/spider/database/concert_singer/concert_singer.sqlite")
    draft = "SELECT COUNT(*) FROM singer;"
    assert text_to_sql.main(small, path, "How many singers are there?", draft=draft)[1] == [(6,)]


def test_receipts(cli, monkeypatch):
    model = says('{"shop": "Harbour Cabs", "date": null, "total": 27.50}')
    monkeypatch.setattr(
        "draftcast.loader._load_llamacpp", lambda *_: EmbeddedEngine(ToyRuntime(model))
    )
    assert receipts.main(receipts.draw_samples(Path("samples")), cli).code == 0
    rows = {row["id"]: row for row in page_rows(Path("receipts.html"))}
    assert rows.keys() == receipts.SAMPLES.keys()
    assert rows["taxi.pdf"]["sources"]["/total"]["boxes"]
    assert Path("receipts.xlsx").exists()
