"""Documents through the command, batches, the review page, the server and remote models."""

import base64
import csv
import json
from pathlib import Path

import httpx2
import pytest

from draftcast import Document, Generator
from draftcast.engines.embedded.engine import EmbeddedEngine
from tests import papers
from tests.conftest import json_lines, record
from tests.reviewed import page_rows, saved
from tests.serving import Status, chunks, serving, stand_in
from tests.test_reading import after, copying, lease
from tests.toy import ToyRuntime, running, says

SCHEMA = record(who="string")
FLAGS = ("--schema", "who.json", "--method", "constrained", "--embedder", "none")
MODEL = copying(lambda text, _: {"who": after("tenant is", text)})


@pytest.fixture
def run(cli, monkeypatch):
    def load(*_):
        run.runtime = ToyRuntime(MODEL)
        return EmbeddedEngine(run.runtime)

    def run(*arguments, **settings):
        return cli(*arguments, *FLAGS[: 2 if arguments[0] == "eval" else None], **settings)

    monkeypatch.setattr("draftcast.loader._load_llamacpp", load)
    Path("who.json").write_text(json.dumps(SCHEMA))
    Path("in/old").mkdir(parents=True)
    Path("in/a.pdf").write_bytes(papers.pdf("Cover", "The tenant is Ann"))
    Path("in/old/b.txt").write_text("The tenant is Bo")
    return run


def test_generate_reads_files_with_or_without_a_prompt(run):
    assert run("generate", "--file", "in/a.pdf").out == '{"who": "Ann"}\n'
    found = json.loads(run("generate", "Who?", "--file", "in/a.pdf", "--json").out)
    assert (found["sources"]["/who"]["file"], found["read"][0]["pages"]) == ("in/a.pdf", 2)


@pytest.mark.parametrize(
    ("arguments", "cause"), [(["in/a.pdf"], "--file"), (["?", "--file", "c.pdf"], "no file")]
)
def test_a_mistaken_path_is_refused_before_a_model_is_loaded(run, arguments, cause):
    done = run("generate", *arguments)
    assert (done.code, cause in done.err, hasattr(run, "runtime")) == (2, True, False)


def test_piped_text_that_is_too_long_is_read_as_a_document(run):
    done = run("generate", "The tenant?", stdin=lease("The tenant is Cy.", "End.").encode())
    assert done.out == '{"who": "Cy"}\n'
    assert "% of stdin was read" in done.err


def test_a_folder_has_a_record_for_each_file_and_only_changed_ones_run_again(run):
    Path("in/broken.pdf").write_bytes(b"%PDF-1.4 and no more")
    for litter in (".DS_Store", "Thumbs.db", "~$b.docx"):
        Path("in", litter).write_text("x")
    assert run("batch", "in", "-o", "in/out.csv", "--prompt", "Who?").code == 1
    with Path("in/out.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["id"], row["who"], "damaged" in row["error"]) for row in csv.DictReader(file)]
    assert rows == [("a.pdf", "Ann", False), ("broken.pdf", "", True), ("old/b.txt", "Bo", False)]
    Path("in/broken.pdf").write_bytes(papers.pdf("The tenant is Di"))
    assert run("batch", "in", "-o", "in/out.csv", "--prompt", "Who?").code == 0
    assert len(run.runtime.prompts) == 1
    values = [line["value"]["who"] for line in json_lines(Path("in/out.csv.jsonl"))]
    assert values == ["Ann", "Di", "Bo"]


def test_a_folder_follows_links_and_skips_what_draftcast_wrote(run, cli):
    run("batch", "in", "-o", "in/first.xlsx")
    cli("review", "in/first.xlsx", "-o", "in/page.html")
    Path("more").mkdir()
    Path("more/c.txt").write_text("The tenant is Cy")
    for link, target in {"linked": "../more", "loop": ".", "gone.pdf": "nowhere"}.items():
        Path("in", link).symlink_to(target)
    run("batch", "in", "-o", "out.jsonl")
    found = {line["id"]: "value" in line for line in json_lines(Path("out.jsonl"))}
    assert found == {"a.pdf": True, "gone.pdf": False, "linked/c.txt": True, "old/b.txt": True}


def test_a_column_of_paths_is_found_beside_its_table_or_from_here(run):
    Path("in/rows.csv").write_text("scan,expected\na.pdf,\nin/old/b.txt,\ngone.pdf,\n")
    assert run("batch", "in/rows.csv", "-o", "out.jsonl", "--file", "{scan}").code == 1
    first, second, third = json_lines(Path("out.jsonl"))
    assert (first["value"], second["value"]) == ({"who": "Ann"}, {"who": "Bo"})
    assert "no file 'gone.pdf'" in third["error"]
    run("batch", "in/rows.csv", "-o", "paths.jsonl", "--prompt", "{scan}")
    assert "--file" in json_lines(Path("paths.jsonl"))[1]["error"]


def test_eval_takes_documents_and_notices_a_changed_one(run):
    Path("rows.csv").write_text("scan,who\nin/a.pdf,Ann\nin/old/b.txt,Bob\n")
    command = "eval own --data rows.csv --file {scan} --out e --methods constrained,prompted"
    assert run(*command.split()).code == 0
    rights = sorted((r["row"], r["right"]) for r in json_lines(Path("e/records.jsonl")))
    assert rights == [(0, True), (0, True), (1, False), (1, False)]
    Path("in/old/b.txt").write_text("The tenant is Bob")
    assert "another data" in run(*command.split()).err


def test_the_review_page_has_the_passages_and_the_pages_and_saves_examples(run, cli):
    Path("in/old/b.txt").write_text(lease("The tenant is Bo, who signs.", "End."))
    run("batch", "in", "-o", "out.jsonl", "--prompt", "Who?")
    assert cli("review", "out.jsonl").code == 0
    rows = {row["id"]: row for row in page_rows(Path("out.jsonl.html"))}
    for row in rows.values():
        source = row["sources"]["/who"]
        assert (
            row["passages"][source["message"]][1][source["start"] : source["end"]]
            == source["quote"]
        )
    assert [page[:2] for page in rows["a.pdf"]["pages"]] == [["a.pdf", 2]]

    Path("labelled.jsonl").write_text(saved(rows["a.pdf"], {"who": "Ann"}))
    Path("in/a.pdf").write_bytes(papers.pdf("Cover", "The tenant is Eve"))
    assert "1 pictures are left out" in cli("review", "out.jsonl").err
    run("batch", "in", "-o", "next.jsonl", "--prompt", "Who?", "--examples", "labelled.jsonl")
    assert b"Who?\n\nCover\n\nThe tenant is Ann" in run.runtime.text(run.runtime.prompts[0])


@pytest.fixture(scope="module")
def post():
    with running(MODEL) as generator, serving(generator, {"method": "constrained"}) as url:
        yield lambda path, **body: httpx2.post(
            url + path, json={"model": "toy", **body}, timeout=60
        )


def test_the_server_reads_inline_files(post):
    data = base64.b64encode(papers.pdf("The tenant is Ann")).decode()
    part = {"type": "file", "file": {"filename": "a.pdf", "file_data": data}}
    form = {"type": "json_schema", "json_schema": {"name": "x", "schema": SCHEMA}}
    messages = [{"role": "user", "content": [part]}]
    reply = post("/chat/completions", messages=messages, response_format=form).json()["choices"][0]
    assert reply["message"]["content"] == '{"who": "Ann"}'
    assert reply["draftcast"]["sources"]["/who"]["page"] == 1
    messages[0]["content"] = [{"type": "document", "source": {"type": "base64", "data": data}}]
    assert "Ann" in post("/messages", messages=messages).text
    messages[0]["content"] = [{"type": "input_file", "file_data": data}]
    assert "Ann" in post("/responses", input=messages, stream=True).text


def test_the_server_takes_the_text_of_a_pdf_under_its_name(post):
    source = {"type": "text", "media_type": "text/plain", "data": "The tenant is Ann"}
    part = {"type": "document", "title": "lease.pdf", "source": source}
    reply = post("/messages", messages=[{"role": "user", "content": [part]}])
    assert (reply.status_code, "Ann" in reply.text) == (200, True)


def test_the_server_fetches_no_url_and_opens_no_path(post, tmp_path):
    (path := tmp_path / "secret.txt").write_text("The tenant is Secret")
    with stand_in(lambda _: chunks("")) as other:
        for part in (
            {"type": "image_url", "image_url": {"url": f"{other.url}/v1/models"}},
            {"type": "image_url", "image_url": {"url": path.as_uri()}},
            {"type": "file", "file": {"file_id": str(path)}},
            {"type": "file", "file": {"filename": str(path), "file_data": str(path)}},
        ):
            reply = post("/chat/completions", messages=[{"role": "user", "content": [part]}])
            assert (reply.status_code, "base64" in reply.text) == (400, True)
        assert not other.headers
    # Nor does it tell whether a path exists.
    assert post("/completions", prompt=str(path)).status_code == 200


PHOTO = Document(papers.saved(papers.photo()), "receipt.png")
TOTAL = record(total="number", shop={"type": ["string", "null"]})
READ = '{"total": 17.8, "shop": "Loafers"}'


def has_image(body):
    return any(isinstance(turn["content"], list) for turn in body["messages"])


def seeing(body):
    reply = chunks(READ if "response_format" in body else "Loafers' sign; total 17.80", logprob=0)
    reply[-1]["usage"]["prompt_tokens"] += 64 * has_image(body)
    return reply


def test_a_model_that_takes_images_gets_the_image_and_ocr_only_finds_the_boxes():
    with stand_in(seeing) as server, Generator(base_url=server.url) as generator:
        result = generator.generate(["Extract.", PHOTO], TOTAL)
        asked = server.bodies[2:]
        generator.generate(["Extract.", PHOTO], TOTAL, ocr=True)
    assert [has_image(body) and "Rye" not in json.dumps(body) for body in asked] == [True, True]
    assert (result.text, result.sources["/shop"]) == (READ, None)
    assert result.sources["/total"]["boxes"]
    assert not any(map(has_image, server.bodies[4:]))


def test_its_reading_is_the_draft_for_a_projector_that_cannot_see():
    with (
        stand_in(seeing) as server,
        running(says(READ)) as local,
        Generator(base_url=server.url, projector=local.engine) as generator,
    ):
        assert generator.generate(["Extract.", PHOTO], TOTAL).text == READ
        assert b"Loafers' sign" in local.runtime.text(local.runtime.prompts[0])


@pytest.mark.parametrize(
    "refusal", [Status(400, {}), Status(500, {}, {"retry-after-ms": "1"}), None]
)
def test_a_model_that_refuses_or_drops_images_gets_their_text(refusal):
    def respond(body):
        return (has_image(body) and refusal) or chunks('{"total": 17.8, "shop": null}')

    with stand_in(respond) as server, Generator(base_url=server.url) as generator:
        generator.generate(["Extract.", PHOTO], TOTAL, method="constrained")
    assert not has_image(server.bodies[-1])
    assert papers.RECEIPT_TEXT in server.bodies[-1]["messages"][-1]["content"]
