"""Templates, written out as one rule for each list of arguments."""

from draftcast.constraints.lark.syntax import Statement, broken, is_terminal, too_complex
from draftcast.constraints.limits import Work

MAX_INSTANCES = 1000


def expand(statements: list[Statement], work: Work) -> list[Statement]:
    templates = {rule.name: rule for rule in statements if rule.options[:1] == ["{"]}
    rules = [rule for rule in statements if rule.options[:1] != ["{"]]
    instances: dict[tuple[str, ...], str] = {}

    def instance(name: str, arguments: list[list[str]], user: Statement) -> str:
        if name not in templates:
            raise broken(user.place, f"the template {name!r} is not defined")
        key = (name, *map(" ".join, arguments))
        if key not in instances:
            template = templates[name]
            if len(instances) == MAX_INSTANCES:
                cause = f"its templates expand to more than {MAX_INSTANCES:,} rules"
                raise too_complex(template.place, cause)
            parameters = template.options[1::2]
            if len(set(parameters)) != len(arguments) or not all(arguments):
                raise broken(user.place, f"the template {name!r} has {len(parameters)} parameters")
            values = dict(zip(parameters, arguments, strict=False))
            body: list[str] = []
            for token in template.body:
                value = values.get(token, [token])
                work.spend(sum(1 + len(part) // 10 for part in value), template.place)
                body += value
            instances[key] = f"{name}--{len(instances)}"
            rules.append(Statement(template.line, instances[key], [], body))
        return instances[key]

    for rule in rules:  # Grows as instances are made.
        if "{" not in rule.body:
            continue
        if is_terminal(rule.name) or rule.name.startswith("%"):
            raise broken(rule.place, "templates cannot be used in terminals")
        # The body, then each open use: its name, and its arguments so far.
        stack: list[tuple[str, list[list[str]]]] = [("", [[]])]
        for token in rule.body:
            tokens = stack[-1][1][-1]
            if token == "{" and tokens:
                stack.append((tokens.pop(), [[]]))
            elif token == "," and len(stack) > 1:
                stack[-1][1].append([])
            elif token == "}" and len(stack) > 1:
                name = instance(*stack.pop(), rule)
                stack[-1][1][-1].append(name)
            else:
                tokens.append(token)
        if len(stack) > 1:
            raise broken(rule.place, "a template's { is not closed")
        rule.body = stack[0][1][0]
    return rules
