"""What a competent user would write for llama-server.

The instruction and the JSON Schema stand in a system message, which the server caches. The form
`reasoning` puts a string of that name first in the schema. Tools go through its own tool calls.
"""

import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from benchmarks.jobs.catalogue import type_of
from draftcast import Choice, Tools
from draftcast.evals.tasks import load_problems
from draftcast.journal import Journal

SLOTS = 4
BUDGET = 1024
REASONING = {"type": "string", "description": "Think step by step here, before you answer."}


def forms(job):
    return ["tools"] if job.task.startswith("bfcl") else ["plain", "reasoning"]


def run(client, job, form, data, results):
    """Answers the rows that the job's file still lacks."""
    problems = load_problems(job.task, Path(data, job.file), None)
    journal = Journal(Path(results, "peer", f"{job.folder}.jsonl"))
    done = {record["row"] for record in journal.entries() if record["form"] == form}
    examples = list(job.example_rows(data))
    heads = Counter(_split(problem.prompt)[0] for problem in problems)

    def answer(row):
        problem, started = problems[row], time.perf_counter()
        asked = (
            {"messages": problem.prompt, "tools": _tools(problem.output_type)}
            if form == "tools"
            else _request(problem, form, examples, heads)
        )
        reply = client.chat.completions.create(
            model="-", temperature=0, max_tokens=BUDGET, timeout=3600, **asked
        )
        value = _value(reply.choices[0].message, problem.output_type)
        return {
            "row": row,
            "form": form,
            "right": value is not None and problem.judge(value).right,
            "text": reply.choices[0].message.content,
            "value": value,
            "read": reply.timings["prompt_n"],
            "written": reply.usage.completion_tokens,
            "seconds": round(time.perf_counter() - started, 1),  # Beside the other slots' rows.
        }

    # Rows of one type go together, so that their system message stays in its slot.
    rows = sorted(set(range(job.rows)) - done, key=lambda row: repr(problems[row].output_type))
    with ThreadPoolExecutor(1 if examples else SLOTS) as pool:  # Each slot would read them again.
        for future in as_completed([pool.submit(answer, row) for row in rows]):
            journal.append(future.result())


def _split(prompt):
    head, _, rest = prompt.partition("\n\n") if isinstance(prompt, str) else ("", "", "")
    return (head, rest) if rest else ("", prompt)


def _request(problem, form, examples, heads):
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
        schema = schema | {
            "properties": {"reasoning": REASONING} | schema["properties"],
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


def _value(message, output_type):
    try:
        if isinstance(output_type, Tools):
            made = [call.function for call in message.tool_calls or []]
            return {"calls": [{"name": f.name, "arguments": json.loads(f.arguments)} for f in made]}
        value = json.loads(message.content)
    except ValueError:
        return None
    value.pop("reasoning", None)
    return value["answer"] if isinstance(output_type, Choice) else value
