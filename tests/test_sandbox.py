"""Worker processes: their limits, and their life beside their parent's."""

import enum
import gc
import multiprocessing
import operator
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from draftcast import Choice, ConstraintError, EngineError, Regex, compile_constraint
from draftcast.constraints.sandbox import CHECKERS, Budget, Limit, Resident
from draftcast.constraints.sandbox.pool import Pool
from tests.conftest import eventually

BRIEF, AMPLE = Limit("the work", 0.1, "Do less."), Limit("the work", 30, "Do less.")
ENDLESS = (re.fullmatch, "(a*)*b", "a" * 60)  # It holds the GIL.


@pytest.fixture(scope="module")
def pool():
    pool = Pool(2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("draftcast.constraints.sandbox.process.MAX_MEGABYTES", 100)
        yield pool
    pool.stop()


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("limit", "call", "cause"),
    [
        (BRIEF, ENDLESS, "takes more than 0.1 s of CPU time"),
        (AMPLE, (exec, "kept = [b'x' * (10**6 + n) for n in range(2000)]"), "more than 100 MB"),
        (AMPLE, (os.abort,), "crashed a worker process"),
        (AMPLE, (exec, "def f(): f()\nf()", {}), "too many levels deep"),
    ],
)
def test_work_past_a_limit_is_refused_and_the_next_is_done(pool, limit, call, cause):
    with pytest.raises(ConstraintError, match=rf"the work .*{cause}.*\. Do less\."):
        pool.run(limit, *call)
    assert pool.run(BRIEF, operator.add, 1, 2) == 3


def test_waiting_costs_nothing_as_on_a_busy_machine(pool):
    assert pool.run(BRIEF, time.sleep, 3 * BRIEF.seconds) is None


def test_many_short_calls_use_up_a_budget(pool):
    budget = Budget(BRIEF)
    with pytest.raises(ConstraintError, match="CPU time"):
        list(pool.run(budget, sum, range(50_000)) for _ in range(10_000))  # noqa: C400


def test_memory_that_earlier_work_holds_is_not_held_against_the_next(pool):
    pool.stop()
    first, second = (Resident(AMPLE, operator.mul, b"x", 50 * 10**6) for _ in range(2))
    assert pool.run(AMPLE, len, first) == 50 * 10**6
    assert pool.run(AMPLE, re.search, b"y", second) is None


def test_a_resident_is_made_once_and_freed_with_its_owner(pool):
    shared = Resident(AMPLE, object)
    holder = Resident(AMPLE, slice, shared)
    assert pool.run(AMPLE, id, holder) == pool.run(AMPLE, id, holder)
    references = pool.run(AMPLE, sys.getrefcount, shared)
    del holder
    gc.collect()
    assert pool.run(AMPLE, sys.getrefcount, shared) == references - 1


def test_a_fault_of_our_own_is_not_blamed_on_the_constraint(pool):
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        pool.run(AMPLE, divmod, 1, 0)


def test_the_users_own_kind_of_string_is_sent_as_text():
    mood = enum.StrEnum("Mood", ["glad", "sad"])
    assert compile_constraint(Choice(mood)).grammar.endswith('"glad" | "sad"')


def test_each_thread_gets_its_own_answer(pool):
    with ThreadPoolExecutor(6) as threads:
        answers = threads.map(
            lambda n: pool.run(AMPLE, operator.mul, "x", n), range(0, 10**6, 9999)
        )
        assert list(map(len, answers)) == list(range(0, 10**6, 9999))


def test_a_python_that_cannot_start_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr("sys.executable", str(tmp_path / "absent"))
    with pytest.raises(EngineError, match=r"cannot start.*absent"):
        Pool(1).run(AMPLE, os.getpid)


def parse_in_child(text):
    return compile_constraint(Regex("a+")).parse(text), CHECKERS.run(AMPLE, os.getpid)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_a_forked_child_gets_workers_of_its_own():
    _, ours = parse_in_child("a")
    with multiprocessing.get_context("fork").Pool(1) as children:
        text, theirs = children.apply_async(parse_in_child, ["aa"]).get(60)
    assert (text, theirs != ours) == ("aa", True)
    assert parse_in_child("a") == ("a", ours)


def test_a_script_needs_no_main_guard_and_leaves_no_worker_behind(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/script.py").write_text(
        "import os, sys, draftcast\n"
        "from draftcast.constraints.limits import COMPILING\n"
        "from draftcast.constraints.sandbox import CHECKERS\n"
        "sys.path.insert(0, '')\n"
        "with open('referencing.py', 'w') as shadow: shadow.write('raise SystemExit')\n"
        "print(draftcast.compile_constraint(int).parse('7'), CHECKERS.run(COMPILING, os.getpid))\n"
        "sys.stdout.flush()\n"
        "os._exit(0)\n"
    )
    command = [sys.executable, "bin/script.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    value, worker = done.stdout.split()
    assert (value, done.stderr) == ("7", "")
    eventually(lambda: has_ended(int(worker)))
