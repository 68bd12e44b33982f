"""The stored records as Markdown."""

from collections import Counter
from pathlib import Path
from statistics import fmean, median

from draftcast.evals.intervals import proportion
from draftcast.journal import Journal


def lines(results):
    def records(name):
        return {r["row"]: r for r in Journal(Path(results, f"{name}.jsonl")).entries()}

    ours, peer = records("contracts-ours"), records("contracts-peer")
    both = {row: ours[row] for row in peer if row in ours}
    yield "| Field | draftcast | Constant answer | draftcast, on the peer's rows | LangExtract |"
    for field in next(iter(ours.values()))["expected"] if ours else ():
        constant = max(Counter(r["expected"][field] for r in ours.values()).values())
        cells = _right(ours, field), constant, _right(both, field), _right(peer, field)
        yield f"| {field} | {' | '.join(map(str, cells))} |"
    if ratios := [peer[row]["cpu_seconds"] / ours[row]["cpu_seconds"] for row in both]:
        yield f"Times as fast: {median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})."
    receipts = records("receipts-ours")
    for field in next(iter(receipts.values()))["expected"] if receipts else ():
        yield f"Receipts, {field}: {_right(receipts, field, str.casefold)}"
    for record in (orders := records("order-ours")).values():
        found = Counter(tuple(item.values()) for item in (record["value"] or {}).get("items", []))
        wanted = {tuple(item.values()) for item in record["expected"]["items"]}
        twice = found.total() - len({item[0] for item in found})
        yield (
            f"List: {_share(len(found.keys() & wanted), len(wanted))} found, "
            f"{len(found.keys() - wanted)} wrong, {twice} twice."
        )
    for name, job in {"contracts": ours, "receipts": receipts, "list": orders}.items():
        if own := job.values():
            yield (
                f"{name}: {fmean(r['cpu_seconds'] for r in own):.0f} s of CPU time a row, "
                f"{fmean(r['share_read'] for r in own):.0%} read, "
                f"{sum(r['false_quotes'] for r in own)} of {sum(r['sources'] for r in own)} quotes "
                "not the document's."
            )


def _right(records, field, fold=str):
    def key(value):
        return fold(value) if isinstance(value, str) else value

    hits = sum(
        r["value"] is not None and key(r["value"][field]) == key(r["expected"][field])
        for r in records.values()
    )
    return _share(hits, len(records)) if records else ""


def _share(hits, total):
    _, low, high = proportion(hits, total)
    return f"{hits} of {total} ({low:.0%} to {high:.0%})"
