"""A tool-calling loop: python examples/tool_loop.py

draftcast only says what to call. Running it is up to this program.
"""

from typing import Literal

from draftcast import Generator, Tools

MOST_ROUNDS = 4


def count_stock(item: Literal["pens", "notebooks"]) -> int:
    """Counts how many of an item are in the warehouse."""
    return {"pens": 412, "notebooks": 37}[item]


def main(generator, **options):
    functions = {"count_stock": count_stock}
    messages = [{"role": "user", "content": "How many notebooks are in the warehouse?"}]
    # Look something up first, and answer in the end whatever the model would rather do.
    for choice in ["required", *["auto"] * (MOST_ROUNDS - 2), "none"]:
        tools = Tools(list(functions.values()), choice, parallel=False)
        turn = generator.generate(messages, tools, **options).value
        messages.append(turn.message())
        if not turn.calls:
            break
        for call in turn.calls:
            outcome = functions[call.name](**call.arguments)
            print(f"{call.name}({call.arguments}) = {outcome}")
            messages.append(call.result(str(outcome)))
    print(turn.reply)
    return messages


if __name__ == "__main__":
    with Generator() as generator:
        main(generator)
