"""Lark's own features, with Lark's parser as the judge."""

import itertools
import re
import sqlite3
from contextlib import closing

import pytest
from lark import Lark, LarkError

from draftcast import ConstraintError, Grammar
from draftcast.constraints import compile_constraint
from draftcast.constraints.mask import Mask
from draftcast.sql import outline, select_grammar


def mask_of(source):
    return Mask(compile_constraint(Grammar(source)).grammar)


def texts(pieces, longest):
    for length in range(longest + 1):
        yield from map("".join, itertools.product(pieces, repeat=length))


def parses(parser, text):
    try:
        parser.parse(text)
    except LarkError:
        return False
    return True


@pytest.mark.parametrize(
    ("source", "pieces"),
    [
        ('start: x | y\n?x.2: A\n!y.-1: A B\nA.3: "a"\nB: "b"', "ab"),
        ('start: _sep{"a", ","}\n_sep{x, s}: x (s x)*', "a,"),
        ('start: two{two{"a".."b"}} | "c"\ntwo{x}.2: x~1..2 -> pair', "abc"),
        ('start: use{nest, A}\nuse{f, x}: f{x}\nnest{x}: x | "(" nest{x} ")"\nA: "a"', "a()"),
        ('start: STR "," STR\nSTR: /".*?"/', ['"', '""', "a", '","']),
        ('start: S+\nS: Q BODY Q\nBODY: /.*?/\nQ: "\'"', "'a\n"),
        ('start: S\nS: "a"i /.+?/s "b"i', "AbB\n"),
        ('start: S\nS: "<" /.+?/ (">" | ">>") "a"~0..1', "<>a"),
        ("start: S\nS: D /.*?/ D\n%import common.DIGIT -> D\n%import common (WS)", "1a"),
        ('start: "a"+\n%ignore C\n%ignore " "\nC: /<(.|\\n)*?>/', "a<> "),
        ("start: box{/<.*?>/}\nbox{x}: x x?", "<>a"),
        ("start.1: S\n%import common.ESCAPED_STRING -> S", '"\\\n'),
        ('start: x A\nx: "a"\nA: "b"\n%override x: "c"\n%extend A: "a"\n%extend x: "b"', "abc"),
        ('start: "a" "b"\n%import common.WS\n%ignore WS', "ab \n"),
        ("start: ESCAPED_STRING\n%import common.ESCAPED_STRING", '"\\\n'),
        ('start: "a"+\nunused: /b+?/\n%ignore " "', "a "),
        ('start: INT\n%override INT: "a"\n%import common.INT', "a1"),
        ('start: "\\d" \\\n "\\x61"\n  // why\n  | "a"', "\\da"),
    ],
)
def test_the_mask_and_lark_agree(source, pieces):
    mask, parser = mask_of(source), Lark(source)
    verdicts = {text: parses(parser, text) for text in texts(pieces, 4)}
    assert any(verdicts.values())
    assert {text: mask.matches(text.encode()) for text in verdicts} == verdicts


@pytest.mark.parametrize(
    ("pattern", "letters"),
    [
        (r"\/\*(.|\n)*?\*\/", "/*\n"),
        (r"\/\*(\*(?!\/)|[^*])*\*\/", "/*a"),
        (r"'.*?(?<!\\)(\\\\)*?'", "'\\a"),
        (r"\/(?!\/)(\\\/|[^\/])*?\/a*", "/\\a"),
        (r"(?=.b)\w{2,4}?é", "abé"),
        (r"a+?|ab|b??c", "abc"),
    ],
)
def test_a_terminal_ends_where_python_ends_it(pattern, letters):
    mask = mask_of(f"start: /{pattern}/")
    for text in texts(letters, 6):
        found = re.match(pattern, text)
        assert mask.matches(text.encode()) == bool(found and found[0] == text), text


def test_the_user_still_sees_their_own_grammar():
    source = 'start: STR "," STR\nSTR.2: /".*?"/'
    constraint = compile_constraint(Grammar(source))
    assert constraint.source == source
    assert constraint.wording.endswith(source)
    assert constraint.parse('"a","b"') == '"a","b"'
    assert not Mask(constraint.grammar).accepts(b'"a"b')


DIALECT = [
    ('start: "a"{2}  /[*?]\\+?/ // t{x}.2: /.*?/', "aa*"),
    ('start: %json {\n "type": "array", "title": "/.*?/"\n}', "[]"),
    ('start: A\nA: %regex {"substring_chars": "abc"}', "bc"),
    ('start: head "!"\nhead[lazy]: TEXT ">"\nTEXT: /.*?/', "a>!"),
    ("start: A\nA: /[a-z]+/ & ~/.*?b.*/", "ac"),
    ('start: p::0x0\np::_: "" %if is_ones([0:1])\n | "a" p::set_bit(0) %if bit_clear(0)', "a"),
    ('%llguidance {} start: my-rule\nmy-rule: %lark {\n start: "a"? b\n b: "b"\n}', "b"),
    ("start: /\\p{Greek}{2}/\nunused: /a(?=b)/", "λλ"),
]


@pytest.mark.parametrize(("source", "text"), DIALECT)
def test_llguidances_dialect_is_kept_alone_and_beside_larks(source, text):
    assert compile_constraint(Grammar(source)).grammar == source
    mixed = source.replace("start:", 'start: own TAG\nTAG.2: ";" /.*?>/\nown:', 1)
    assert mask_of(mixed).matches(f"{text};a>".encode())
    assert not mask_of(mixed).matches(f"{text};a>>".encode())


def test_a_grammar_that_only_llguidance_can_read_is_kept():
    source = 'start: S\nS: ESCAPED_STRING & /.{3}/\n%import common.ESCAPED_STRING\n%ignore " "'
    assert compile_constraint(Grammar(source)).parse('"a"') == '"a"'


def test_a_terminal_does_not_backtrack():
    source = 'start: "It is " {} "."\n{}'
    assert not mask_of(source.format("N", r"N: /[0-9]+(\.[0-9]+)?/")).matches(b"It is 5.")
    mask = mask_of(source.format("n", 'n: INT ("." INT)?\nINT: /[0-9]+/'))
    assert all(map(mask.matches, [b"It is 5.", b"It is 5.5."]))


def test_the_sql_outline_spells_names_as_the_grammar_takes_them():
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute('CREATE TABLE "my t" (id, größe, "unit price", "a\x7f")')
        shown, grammar = outline(database), select_grammar(database)
    columns = 'id, "größe", "unit price", "a\x7f"'
    assert shown == f'Tables:\n"my t"({columns})'
    assert mask_of(grammar.source).matches(f'SELECT {columns} FROM "my t"'.encode())


DOUBLING = "".join(f"\nT{i}: T{i + 1} T{i + 1}" for i in range(40))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("start: A\n%declare A", "not supported at line 2: it uses %declare"),
        ("start: a\n%import .other.a", "line 2: it uses %import .other.a"),
        ("start: A\n%import .common.INT -> A", "line 2: it uses %import"),
        ("start: A\nA: /a(?!b)/", r"line 2 \(A\): it uses look-ahead past the end"),
        ("start: /(?<!a)b/", r"line 1 \(start\): it uses look-behind past the start"),
        ("start: /a(?!b(?!c))../", "look-around inside look-around"),
        (r"start: /(a)\1/", "back-reference"),
        (r"start: /a\b/", "word boundary"),
        ("start: /a++/", "possessive"),
        ("start: /(a*)*?b/", "repeat of what may be empty"),
        ('start: /.*?/ "."', "lazy quantifier .* may be empty"),
        (r"start: /\p{L}+?x/", "lazy quantifier .* Lark cannot read"),
        ("start: A\nA: /a.*?b/ & /.../", "lazy quantifier .* together with &"),
        ("start: %lark {\nstart: /a.*?b/\n}", "line 2: .* inside %lark"),
        ('start: INT\n%import common.INT\n%extend INT: "a"', "%extend on an imported"),
        ('start: t{"a"}\nt{x, y}: x y', "broken at line 1 .* has 2 parameters"),
        ("start: A\nA: /a+?/ A", "A refers to itself"),
        ("start.2: a\n\na: missing", r"broken: at 3\(.*missing"),
        ('start: t{"a"}\nt{x}: x | t{u{x}}\nu{x}: x x', "too complex .* templates expand"),
        ("t{x}: x\nstart: " + "t{" * 30_000 + '"a"' + "}" * 30_000, "too complex"),
        (f"start: T0{DOUBLING}\nT40: /a+?/", r"too complex at line 2 \(T0\)"),
        ("start: /[ab]*a[ab]{20}c+?/", "too complex .* states"),
        ("start: /[a+?/ /b+?(/", "lazy quantifier .* Lark cannot read"),
        ('root ::= "a" <think>', "not supported at line 1: it uses a token rule, <think>"),
        ("root ::= <[123]>", r"token rule, <\[123\]>"),
        ("root ::= (!</think>)*", "token rule, !</think>"),
    ],
    ids=lambda value: value[:30],
)
def test_what_cannot_be_enforced_is_refused_by_name(source, message):
    with pytest.raises(ConstraintError, match=message):
        compile_constraint(Grammar(source))
