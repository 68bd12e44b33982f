"""What rows share is kept on disk for later processes, on the real 135M model."""

import pytest

from draftcast import Choice, Generator
from tests.conftest import SMALL_MODEL

MOODS = Choice("glad", "sad")
EXAMPLES = [(f"Day {n} was {word}.", mood) for n in range(4) for word, mood in
            [("lovely", "glad"), ("awful", "sad")]]  # fmt: skip
KEPT = {"examples": EXAMPLES, "method": "constrained", "mend": False, "save_prefix": True}


def one_off(prompt, model=SMALL_MODEL, **options):
    with Generator(model, context=1024) as generator:
        return generator.generate(prompt, MOODS, **KEPT | options)


def test_a_later_process_reads_only_its_own_row_and_gives_the_same(prefixes):
    first, second = one_off("What a joy."), one_off("What a joy.")
    assert first.usage.cached_tokens == 0
    assert (
        second.usage.prompt_tokens - second.usage.cached_tokens
        < 15
        < 100
        < first.usage.prompt_tokens
    )
    assert (second.value, second.probabilities) == (first.value, first.probabilities)
    assert one_off("I wept.").usage.cached_tokens == second.usage.cached_tokens
    assert len(list(prefixes.iterdir())) == 1
    assert prefixes.stat().st_mode & 0o077 == 0
    assert one_off("I wept.", f"{SMALL_MODEL}:F32").usage.cached_tokens == 0


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_file_that_is_cut_short_is_made_again(prefixes, share):
    first = one_off("What a joy.")
    (file,) = prefixes.iterdir()
    whole = file.read_bytes()
    file.write_bytes(whole[: int(len(whole) * share)])
    again = one_off("What a joy.")
    assert (again.usage.cached_tokens, again.probabilities) == (0, first.probabilities)
    assert file.read_bytes() == whole


def test_a_cache_that_cannot_be_written_costs_only_time(prefixes):
    prefixes.parent.write_text("This is no folder.")
    assert one_off("What a joy.").value in MOODS.options


def test_only_the_files_that_were_used_last_are_kept(prefixes, monkeypatch):
    one_off("What a joy.")
    (old,) = prefixes.iterdir()
    limit = old.stat().st_size * 3 // 2
    monkeypatch.setattr("draftcast.engines.embedded.saved_prefixes._MOST_BYTES", limit)
    one_off("What a joy.", system="Be brief.")
    (new,) = prefixes.iterdir()
    assert new != old


def test_a_callers_text_is_saved_only_on_request(small, prefixes):
    own = [{"role": "system", "content": "Private. " * 60}, {"role": "user", "content": "Hi."}]
    small.generate("Hi.", MOODS, **KEPT | {"save_prefix": False, "system": "First."})
    small.generate("Hi.", MOODS, **KEPT | {"cache_salt": "mine", "system": "Second."})
    small.generate(own, MOODS, **KEPT)
    variables = {"chat_template_kwargs": {"documents": ["Private."]}, "draft_tokens": 4}
    one_off("Hi.", **variables, method="auto")
    assert not prefixes.exists()


def test_a_plan_asks_for_it_unless_told_not_to(small, prefixes, tmp_path):
    (plan := tmp_path / "plan.toml").write_text('version = 1\n[options]\nmethod = "constrained"')
    small.generate("Hi.", MOODS, plan=plan, system="One. " * 60, save_prefix=False, mend=False)
    assert not prefixes.exists()
    small.generate("Hi.", MOODS, plan=plan, system="Two. " * 60, mend=False)
    assert len(list(prefixes.iterdir())) == 1


def test_our_own_questions_are_read_once_for_all_processes():
    options = {"method": "auto", "examples": None, "save_prefix": False, "draft_tokens": 4}
    first, second = (one_off("What a joy.", **options).usage for _ in range(2))
    assert second.cached_tokens - first.cached_tokens > 300
