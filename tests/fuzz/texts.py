"""Random regexes, grammars and templates: mostly well formed, then damaged."""

AWKWARD = [
    *"\0\t\r\n \"'\\/[](){}|*+?^$.,:;#%&~<>=!-_é字😀\u2028\ufeff\x7f",
    "\\u",
    "\\x",
    "²",
    "٣",
]
NUMBERS = ["0", "1", "2", "7", "300", "70000", "4294967296", "9" * 30, "-1", ""]


def damage(random, text, scale):
    """`scale` is the most copies that are made of any part."""
    for _ in range(random.choice([0, 0, 0, 1, 1, 2, 5])):
        start = random.randint(0, len(text))
        end = min(len(text), start + random.choice([0, 1, 1, 2, 5, 20]))
        part = text[start:end]
        copies = size(random, scale)
        new = random.choice(["", random.choice(AWKWARD), random.choice(NUMBERS), part * copies])
        text = text[:start] + new + text[end:]
    return text


def size(random, scale):
    return int(scale ** (random.random() ** 2)) + 1


def repeat(random, scale):
    low, high = sorted(random.choices(NUMBERS[:4], k=2))
    if scale > 100 and random.random() < 0.1:
        low, high = random.choices(NUMBERS, k=2)
    counted = [f"{{{low}}}", f"{{{low},}}", f"{{{low},{high}}}"]
    return random.choice([*[""] * 12, *"*+?" * 3, *counted])


def expression(random, atoms, groups, glue, scale, depth=3):
    def part():
        if not depth or random.random() < 0.7:
            return random.choice(atoms)()
        return random.choice(groups).format(
            expression(random, atoms, groups, glue, scale, depth - 1)
        )

    def sequence():
        return glue.join(part() + repeat(random, scale) for _ in range(random.randint(1, 3)))

    return f"{glue}|{glue}".join(sequence() for _ in range(random.choice([1, 1, 2, 3])))


def one_of(random, options):
    return lambda: random.choice(options)


_PLAIN = [*"aab01.é", "[a-c]", "[^a]", r"\d", r"\w", r"\s", r"\.", r"\n", r"\x41", r"[\]\-]"]
_ODD = [
    *"^$",
    r"\b",
    r"\B",
    r"\1",
    r"\Z",
    r"\A",
    r"\p{L}",
    "a*?",
    ".+?",
    "a++",
    "[]",
    "[[:alpha:]]",
]
_GROUPS = ["(?={})", "(?!{})", "(?<={})", "(?<!{})", "(?i:{})", "(?P<n>{})", "(?>{})", "(?s){}"]


def pattern(random, scale, depth=2):
    atoms = [*[one_of(random, _PLAIN)] * 7, one_of(random, _ODD)]
    return expression(random, atoms, ["({})", "(?:{})"] * 8 + _GROUPS, "", scale, depth)


def regex(random, scale):
    return damage(random, pattern(random, scale), scale)


def chain(random, scale, rule, name):
    """Rules that each use the next: deep if once, and exponential if twice."""
    length = size(random, scale // 4)
    body = random.choice(['"a" @', "@ @", "@ | @", "@", "(@)*", '@ "a" | @ "b"', "@? @?"])
    rules = [rule.format(f"{name}{n}", body.replace("@", f"{name}{n + 1}")) for n in range(length)]
    return [*rules, rule.format(f"{name}{length}", '"a"')]


def gbnf(random, scale):
    leaves = ['"a"', '"b1"', '""', r'"\n\x41\u00e9"', "[a-c]", '[^"\\\\]', r"[\]-]", ".", "c0"]
    odd = ["[z-a]", "[]", "[^]", r'"\ud800"', r'"\UFFFFFFFF"', "<think>", "missing"]
    names = ["root", "x", "y-z"]
    atoms = [*[one_of(random, leaves + names)] * 100, one_of(random, odd)]
    rules = [f"{name} ::= {expression(random, atoms, ['({})'], ' ', scale, 2)}" for name in names]
    return damage(random, "\n".join(rules + chain(random, scale, "{} ::= {}", "c")), scale)


_DIRECTIVES = [
    *('%ignore " "', "%import common.WS\n%ignore WS", "%import common (WORD, DIGIT)", "%declare D"),
    *("%import common.ESCAPED_STRING -> S", '%extend x: "e"', '%override A: "o"', "%ignore A"),
    *('%llguidance {"no_forcing": false}', "z[lazy]: /.*x/", 'z[stop="x", max_tokens=3]: /.*/'),
    *('p.2: "a" -> alias', "?q: [A]", '!r: "a"', 'z::_ : "a" z::set_bit(0) %if bit_clear(0) | ""'),
]


def lark(random, scale):
    leaves = ['"a"', '"b1"i', '"a".."f"', r'"\q"', "INT", "C0", '("a"~2..3)']
    leaves += ["/[a-c]+/", '/"[^"]*"/', "/<.*?>/", "/a(?!b)./"]
    terminal = [*[one_of(random, leaves)] * 20, lambda: f"/{pattern(random, scale, 1)}/"]
    uses = ["A", "B", "x", "c0", "start", 't{x, "a"}', "t{t{A, B}, x}"]
    odd = ['%json {"type": "integer"}', '%lark {\nstart: "n"\n}', "<[1]>", "<|end|>", "@x", "z"]
    rule = [*terminal * 2, *[one_of(random, uses)] * 40, one_of(random, odd)]
    groups = ["({})", "({})", "[{}]"]
    lines = [
        f"{name}: {expression(random, rule, groups, ' ', scale, 1)}" for name in ("start", "x")
    ]
    for name in "AB":
        body = expression(random, terminal, groups, " ", scale, random.choice([0, 0, 1]))
        lines.append(f"{name}: ({body}) {random.choice([*['/;/'] * 12, '', '& /.../', '& ~/a/'])}")
    lines += ["t{u, v}: u (v u)*", "%import common.INT"]
    lines += random.sample(_DIRECTIVES, random.randint(0, 2))
    lines += chain(random, scale, "{}: {}", random.choice("cC"))
    lines.append('c0: "c"' if lines[-1].startswith("C") else 'C0: "c"')
    return damage(random, "\n".join(lines), scale)


def template(random, scale):
    parts = [
        "{text}",
        "{ Text }",
        "{{text}}",
        "{id}",
        "{n}",
        "{}",
        '{"a": 1}',
        "{text!r:>9}",
        "Say ",
    ]
    chosen = random.choices(parts * 4 + AWKWARD, k=random.randint(1, 6))
    return damage(random, "".join(chosen), scale)


def chat(random, scale):
    parts = ["<|end|>", "<|user|>", "<think>", "</think>", "<s>", "<|", "{{ 1 }}", "\ufdd0", "hi"]
    chosen = random.choices([*parts, "\f", *AWKWARD], k=random.randint(0, 12))
    return damage(random, "".join(chosen), scale)
