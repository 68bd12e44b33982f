"""Which rows have a record already, and which must run."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from draftcast.batch.keys import Made, RowKeys, settings_id
from draftcast.batch.ledger import Entry, Ledger, place_of, placed
from draftcast.rows import Row


@dataclass
class Plan:
    chosen: list[Entry | None] = field(default_factory=list)  # For each row; None if it must run.
    # By row number: the settings under which a retried row failed. Its new record serves them too,
    # or the first command would run the row again, and put the error back.
    inherited: dict[int, frozenset[str]] = field(default_factory=dict)
    is_in_order: bool = True  # Whether the output needs nothing but the missing records appended.


def make_plan(ledger: Ledger, rows: Iterable[Row], made: Made, retry_failed: bool) -> Plan:
    current = {settings_id(made, budgets=budgets) for budgets in (True, False)}
    by_key: dict[str, list[Entry]] = {}
    for entry in (*ledger.written, *ledger.spares):
        by_key.setdefault(entry.key, []).append(entry)

    plan, keys, written = Plan(), RowKeys(made), iter(ledger.written)
    for row in rows:
        entries = by_key.get(keys.next(row), [])
        if retry_failed:
            own = [entry for entry in entries if entry.journal is ledger.output]
            tried = frozenset(name for entry in own for name in entry.serves)
            # Only failed rows were asked for, so whole records stay however they were made.
            whole = [e for e in entries if e.is_good and not e.is_cut and e.serves & tried]
            found = _best([entry for entry in whole or _fitting(entries, current) if entry.is_good])
            if tried and not found:
                plan.inherited[row.number] = tried
        else:
            found = _best(_fitting(entries, current))
        plan.chosen.append(found)
        if found is not next(written, None) or (found and found.place != place_of(placed(row))):
            plan.is_in_order = False
    plan.is_in_order &= next(written, None) is None
    return plan


def _fitting(entries: list[Entry], settings: set[str]) -> list[Entry]:
    return [entry for entry in entries if entry.serves & settings]


def _best(entries: list[Entry]) -> Entry | None:
    """Of good records the first, which is the output's if it has one. Of errors, the latest."""
    good = sorted((entry for entry in entries if entry.is_good), key=lambda entry: entry.is_cut)
    return next(iter(good or entries[::-1]), None)
