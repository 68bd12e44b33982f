"""What a competent user would write for llama-server.

The instruction and the JSON Schema stand in a system message, which the server caches. The form
`reasoning` puts a string of that name first in the schema. Tools go through its own tool calls,
with the template's system message, or in the form `told` with one that says when not to call.
"""

import itertools
import json
from collections import Counter, defaultdict
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from pathlib import Path

import psutil

from benchmarks.jobs.catalogue import type_of
from benchmarks.llama_server import restore_slot, save_slot
from draftcast import Choice, Tools
from draftcast.evals.tasks import load_problems
from draftcast.journal import Journal
from draftcast.method.drafted_value import json_values
from draftcast.values.words import means_nothing

SLOTS = 8
BUDGET = 1024
REASONING = {"type": "string", "description": "Think step by step here, before you answer."}
# Told only to think, the model says what it would calculate, and then guesses the result.
CALCULATING = {
    "type": "string",
    "description": "Solve the problem here in full, step by step. Write out every calculation "
    "with its result, up to the final one.",
}
# Under its template's own message, the model calls a tool whatever it is asked.
TOLD = (
    "You have access to the following tools. Call a tool only if it is made for the request, with "
    "<|tool_call|> followed by a JSON list of calls. If no tool is made for it, answer in plain "
    "words."
)


def forms(job):
    return ["tools", "told"] if job.task.startswith("bfcl") else ["plain", "reasoning"]


def run(client, job, form, data, results):
    """Answers the rows that the job's file still lacks, until another form has beaten this one."""
    problems = load_problems(job.task, Path(data, job.file), None)
    journal = Journal(Path(results, "peer", f"{job.folder}.jsonl"))
    records = records_of(job, results)
    examples = list(job.example_rows(data))
    heads = heads_of(problems)

    def request(problem):
        if isinstance(problem.output_type, Tools):
            told = [{"role": "system", "content": TOLD}] * (form == "told")
            return {"messages": [*told, *problem.prompt], "tools": _tools(problem.output_type)}
        return request_for(problem, form, examples, heads)

    def answer(row, slot=-1):
        problem = problems[row]
        asked = request(problem) | {"extra_body": {"id_slot": slot}}
        reply = client.chat.completions.create(
            model="-", temperature=0, max_tokens=BUDGET, timeout=3600, **asked
        )
        value = value_of(reply.choices[0].message, problem.output_type)
        return {
            "row": row,
            "form": form,
            "right": value is not None and problem.judge(value).right,
            "text": reply.choices[0].message.content,
            "value": value,
            "read": reply.timings["prompt_n"],
            "written": reply.usage.completion_tokens,
        }

    def keep(record):
        nonlocal spent
        # CPU time, since other work may share the machine. Only its sum over a job means much.
        before, spent = spent, _cpu_seconds()
        journal.append(record | {"cpu_seconds": round(spent - before, 1)})
        records[form][record["row"]] = record

    def answer_all(rows):
        waiting, running = iter(rows), set()
        with ThreadPoolExecutor(SLOTS) as pool:
            while True:
                room = 0 if is_beaten(job, form, records) else SLOTS - len(running)
                running |= {pool.submit(answer, row) for row in itertools.islice(waiting, room)}
                if not running:
                    return
                finished, running = wait(running, return_when=FIRST_COMPLETED)
                for future in finished:
                    keep(future.result())

    spent, saved, by_system = _cpu_seconds(), set(), defaultdict(list)
    for row in sorted(set(range(job.rows)) - set(records[form])):
        by_system[str(request(problems[row])["messages"][:-1])].append(row)
    shared = [rows for key, rows in by_system.items() if len(rows) > 2 and key != "[]"]
    alone = [row for rows in by_system.values() if rows not in shared for row in rows]
    # The rows that another form got wrong come first, since they soonest show this one to lose.
    hard = {row for own in records.values() for row in own if not own[row]["right"]}
    for is_hard, (group, rows) in itertools.product((True, False), enumerate([*shared, alone])):
        rows = [row for row in rows if (row in hard) == is_hard]
        if not rows or is_beaten(job, form, records):
            continue
        if group < len(shared):
            if group not in saved:
                keep(answer(rows.pop(0), slot=0))
                save_slot(client, 0, str(group))
                saved.add(group)
            restore_slot(client, str(group), SLOTS)
        answer_all(rows)


def records_of(job, results):
    """By form, and then by row."""
    entries = list(Journal(Path(results, "peer", f"{job.folder}.jsonl")).entries())
    return {form: {r["row"]: r for r in entries if r["form"] == form} for form in forms(job)}


def is_beaten(job, form, records):
    """Whether it could not be the better form, even with all of its remaining rows right."""
    wrong = {name: sum(not r["right"] for r in own.values()) for name, own in records.items()}
    whole = [name for name, own in records.items() if name != form and len(own) == job.rows]
    return any(wrong[form] >= wrong[name] for name in whole)


def _cpu_seconds():
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


def heads_of(problems):
    return Counter(_split(problem.prompt)[0] for problem in problems)


def _split(prompt):
    head, _, rest = prompt.partition("\n\n") if isinstance(prompt, str) else ("", "", "")
    return (head, rest) if rest else ("", prompt)


def request_for(problem, form, examples, heads):
    given = problem.output_type
    is_choice = isinstance(given, Choice)
    schema = (
        {
            "type": "object",
            "properties": {"answer": {"enum": list(given.options)}},
            "required": ["answer"],
        }
        if is_choice
        else given
    )
    if form == "reasoning":
        is_sum = [field.get("type") for field in schema["properties"].values()] == ["number"]
        schema = schema | {
            "properties": {"reasoning": CALCULATING if is_sum else REASONING}
            | schema["properties"],
            "required": ["reasoning", *schema["required"]],
        }
    instruction, text = _split(problem.prompt)
    if heads[instruction] < 2:  # It is this row's own text.
        instruction, text = "", problem.prompt
    system = f"{instruction}\n\nReply with JSON that follows this schema:\n{json.dumps(schema)}"
    kind = type_of({"choices": list(given.options)} if is_choice else {"schema": given})
    solved = [
        (
            _split(row["prompt"])[1],
            json.dumps(
                {"answer": row["expected"]} if is_choice else row["expected"], ensure_ascii=False
            ),
        )
        for row in examples
        if type_of(row) == kind
    ]
    turns = []
    if form == "plain":
        turns = [turn for pair in solved for turn in zip(("user", "assistant"), pair, strict=True)]
    elif solved:  # As turns, they would teach the model to leave its reasoning empty.
        system += "\n\nExamples, without their reasoning:\n\n" + "\n\n".join(map("\n".join, solved))
    turns = [("system", system.strip()), *turns, ("user", text)]
    return {
        "messages": [{"role": role, "content": content} for role, content in turns],
        "response_format": {"type": "json_schema", "json_schema": {"name": "-", "schema": schema}},
    }


def _tools(tools):
    return [{"type": "function", "function": tool} for tool in tools.tools]


def value_of(message, output_type):
    try:
        if isinstance(output_type, Tools):
            if not message.tool_calls:
                return {"calls": _unparsed_calls(message.content, output_type)}
            made = [call.function for call in message.tool_calls]
            return {"calls": [{"name": f.name, "arguments": json.loads(f.arguments)} for f in made]}
        value = json.loads(message.content)
    except ValueError:
        return None
    value.pop("reasoning", None)
    if isinstance(output_type, Choice):
        return value["answer"]
    return {key: None if _says_nothing(member) else member for key, member in value.items()}


def winner(values):
    """Of a vote. Ties go to the earliest."""
    counts = Counter(json.dumps(value, default=float) for value in values if value is not None)
    return json.loads(max(counts, key=counts.get, default="null"))


def _says_nothing(value):
    """Whoever reads the outputs sees "null" in quotes, and mends that in a line."""
    return isinstance(value, str) and (not value.strip() or means_nothing(value))


def _unparsed_calls(content, tools):
    """The server leaves some models' calls in the reply, where its user would read them.

    Where no call is to a declared tool, as in one to "none", the model has declined.
    """
    found = [value for value, _, _ in json_values(content or "")]
    listed = [each for value in found for each in (value if isinstance(value, list) else [value])]
    calls = [x for x in listed if isinstance(x, dict) and {"name", "arguments"} <= set(x)]
    declared = [tool["name"] for tool in tools.tools]
    return calls if any(call["name"] in declared for call in calls) else []
