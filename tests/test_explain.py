"""`draftcast explain`, and a result in a notebook."""

from html.parser import HTMLParser

import pytest

from draftcast import Regex
from draftcast.views.marks import END, Panel
from tests.conftest import record
from tests.toy import generate, says, turns, weights

MARKUP = "</pre><script>alert(1)</script><img src=x onerror='y'>&amp;[red]"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def test_marks_keep_characters_whole_and_add_up_to_the_tax():
    result = generate(says("天b"), Regex("天a"), mend=False)
    marks = Panel("", result).marks
    assert [(m.text, m.wanted, m.shade) for m in marks[:2]] == [("天", None, 0), ("a", "b", 3)]
    assert (marks[-1].text, marks[-1].tax) == (END, pytest.approx(result.tax))


def test_a_sampled_token_is_not_marked_as_overridden():
    def even(prompt, reply, vocabulary):
        return weights(vocabulary, {"a": 0.5, "b": 0.4}, rest=0.0001)

    result = generate(even, Regex("[ab]{20}b"), mend=False, temperature=1.0, seed=0)
    marks = Panel("", result).marks
    assert "b" in result.text[:20]
    assert [mark.wanted for mark in marks[:21]] == [None] * 20 + ["a"]


def test_the_terminal_and_the_page_show_both_runs_with_markup_as_text(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    run = cli("explain", f"{MARKUP}\x1b[2J", "--regex", "<.{20}", "-o", "why.html")
    assert run.code == 0
    assert all(text in run.out for text in ("Without a draft", "With a draft", "Wanted", MARKUP))
    assert "\x1b[2J" not in run.out
    page = Page((tmp_path / "why.html").read_text("utf-8"))
    assert page.text.count(MARKUP) == 2  # The prompt and the draft.
    assert not page.tags & {"script", "img", "link"}
    assert page.attributes <= {
        "lang",
        "charset",
        "name",
        "content",
        "http-equiv",
        "style",
        "class",
        "title",
    }


def test_it_replaces_its_own_page_and_no_other_file(cli):
    for code, name in ((0, "why.html"), (0, "why.html"), (2, "n.json")):
        assert cli("explain", "a", "--regex", "a", "-o", name).code == code
    assert "constraint" in cli("explain", "a").err


def test_a_failed_run_is_shown_with_its_error(cli):
    run = cli("explain", "aaaa", "--regex", "a{4}", "--max-tokens", "2")
    assert run.code == 1
    assert "cut off" in run.out


def test_a_result_draws_itself_in_a_notebook():
    result = generate(turns(MARKUP, '{"<b>": "<i>"}'), record(**{"<b>": "string"}), method="dccd")
    page = Page(result._repr_html_())
    assert all(text in page.text for text in (MARKUP, '{"<b>": "<i>"}', "/<b>", "Tax"))
    assert not page.tags & {"script", "img", "b", "i"}
