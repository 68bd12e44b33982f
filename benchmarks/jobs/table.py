"""The two sides' records as a Markdown table."""

from pathlib import Path
from statistics import fmean

from benchmarks.jobs.catalogue import JOBS
from benchmarks.jobs.peer import is_beaten, records_of
from draftcast.evals.intervals import paired_difference, proportion
from draftcast.journal import Journal


def lines(results):
    """A job is compared in full once each of the peer's forms is finished or beaten."""
    yield "| Job | Rows | draftcast | Peer's better form | Points over the peer | Tokens written |"
    yield "|---|---|---|---|---|---|"
    pairs = []
    for job in JOBS:
        entries = Journal(Path(results, job.folder, "records.jsonl")).entries()
        ours = {r["row"]: r for r in entries if r["method"] == "auto" and r["row"] < job.rows}
        theirs = records_of(job, results)
        whole = {form: records for form, records in theirs.items() if len(records) == job.rows}
        if len(ours) < job.rows:
            continue
        tokens = fmean(
            r["usage"]["draft_tokens"] + r["usage"]["output_tokens"] for r in ours.values()
        )
        cells = [
            job.folder.replace("+", ", with "),
            job.rows,
            _share(ours),
            "",
            "",
            f"{tokens:.0f}",
        ]
        if whole:
            form = max(whole, key=lambda form: _right(whole[form]))
            both = [(ours[row]["right"], whole[form][row]["right"]) for row in ours]
            is_complete = all(other in whole or is_beaten(job, other, theirs) for other in theirs)
            pairs += both * is_complete
            cells[3] = f"{_share(whole[form])}, {form}{'' if is_complete else ' only'}"
            cells[4] = _lead(both)
            cells[5] += f" against {fmean(r['written'] for r in whole[form].values()):.0f}"
        yield f"| {' | '.join(map(str, cells))} |"
    if pairs:
        ours, theirs = (sum(side) for side in zip(*pairs, strict=True))
        yield f"| All compared in full | {len(pairs)} | {ours} | {theirs} | {_lead(pairs)} | |"


def _right(records):
    return sum(record["right"] for record in records.values())


def _share(records):
    share, low, high = proportion(_right(records), len(records))
    return f"{share:.0%} ({low * 100:.0f} to {high * 100:.0f})"


def _lead(pairs):
    wins, losses = pairs.count((True, False)), pairs.count((False, True))
    lead, low, high = (100 * x for x in paired_difference(wins, losses, len(pairs)))
    return f"{lead:+.0f} ({low:+.0f} to {high:+.0f})"
