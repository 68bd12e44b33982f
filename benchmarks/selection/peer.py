"""The peer's vote: its greedy answer with `reasoning`, and then samples of the same recipe."""

from concurrent.futures import ThreadPoolExecutor, as_completed

from benchmarks.jobs import peer
from draftcast.seeds import DIVERSE_TEMPERATURE


def vote(client, problems, greedy, votes, journal):
    """Samples that could not change the winner are not made, which only saves our time."""
    heads, done = peer.heads_of(problems), {entry["row"] for entry in journal.entries()}

    def decide(row):
        problem, first = problems[row], greedy[row]
        values, written = [first["value"]], [first["written"]]
        while not is_settled(values, votes):
            reply = client.chat.completions.create(
                model="-",
                temperature=DIVERSE_TEMPERATURE,
                seed=len(values),
                max_tokens=peer.BUDGET,
                timeout=3600,
                **peer.request_for(problem, "reasoning", [], heads),
            )
            values.append(peer.value_of(reply.choices[0].message, problem.output_type))
            written.append(reply.usage.completion_tokens)
        value = peer.winner(values)
        right = value is not None and problem.judge(value).right
        return {"row": row, "votes": votes, "right": right, "values": values, "written": written}

    with ThreadPoolExecutor(peer.SLOTS) as pool:
        for future in as_completed(pool.submit(decide, row) for row in greedy if row not in done):
            journal.append(future.result())


def is_settled(values, votes):
    left, rivals = votes - len(values), [*values, "any other answer"]
    return all(peer.winner(values + [rival] * left) == peer.winner(values) for rival in rivals)
