"""Renders a model's template in a sandbox, so that nobody's text can become one of its markers."""

import json
import re
import uuid
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from draftcast.engines.embedded.vocabulary import Vocabulary
from draftcast.errors import InputError, ModelError
from draftcast.files import check_unicode

Turn = Mapping[str, Any]

# Training-time markup that Jinja does not know; it renders as nothing.
_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*)(end)?generation(\s*[-+]?%\})")
# A template may write two values side by side, and the second could finish a marker.
_MARKER_BEGUN = r"[<\[](?=[^<\[\]>\s]*\s*\Z)"
_DELETION = re.compile(r"""replace\((["'])([^"'\\]+)\1,\s*(?:""|'')\)""")


class Template:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        # Letters and digits come through JSON and `repr` as they are.
        self._fence = f"z{uuid.uuid4().hex}"
        self._hidden = re.compile(f"{self._fence}((?:[0-9a-f]{{2}})+){self._fence}")
        markers = {vocabulary.text([token]) for token in vocabulary.special}
        longest_first = sorted(filter(None, markers), key=len, reverse=True)
        self._markers = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
        self._markers_or_starts = re.compile(f"{self._markers.pattern}|{_MARKER_BEGUN}")
        deleted = [found[2] for found in _DELETION.finditer(vocabulary.template)]
        self._deletions = len(deleted)
        self._deleted = re.compile("|".join(map(re.escape, deleted)) or "(?!)")

        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = lambda v, **kw: json.dumps(
            v, **{"ensure_ascii": False} | kw
        )
        environment.globals.update(
            raise_exception=_refuse,
            strftime_now=lambda pattern: datetime.now().strftime(pattern),
            bos_token="" if vocabulary.bos is None else vocabulary.text([vocabulary.bos]),
            eos_token=vocabulary.text(vocabulary.end[:1]),
        )
        source = _GENERATION_TAG.sub(
            lambda tag: tag[1] + ("endif" if tag[2] else "if true") + tag[3], vocabulary.template
        )
        try:
            self._template = environment.from_string(source)
        except TemplateError as error:
            raise ModelError(f"The model's chat template is broken: {error}") from error

    def render(self, turns: Sequence[Turn], variables: Mapping[str, Any]) -> str:
        """Text for `encode`."""
        if taken := variables.keys() & self._template.globals.keys():
            raise InputError(f"`chat_template_kwargs` cannot set `{min(taken)}`.")
        try:
            given = self._escaped(variables, self._markers_or_starts)
            messages = self._escaped(turns, self._markers)
            text = self._template.render(given, messages=messages, add_generation_prompt=True)
        except Exception as error:  # A template is a program, and its variables are the caller's.
            raise InputError(f"The model's chat template refused the messages: {error}") from error
        check_unicode(text, "prompt")
        return text

    def shows(self, turns: Sequence[Turn], texts: Sequence[str], **variables: Any) -> bool:
        """Whether it takes these turns, and writes the texts in this order."""
        try:
            rendered = self.render(turns, variables)
        except InputError:
            return False
        return bool(re.search(".*".join(map(re.escape, texts)), rendered, re.DOTALL))

    def escape(self, text: str) -> str:
        """Hide marker text from the template and the tokenizer; `encode` brings it back."""
        return self._markers.sub(self._hide, text)

    def encode(self, text: str) -> list[int]:
        tokens: list[int] = []
        for index, part in enumerate(self._hidden.split(text)):
            if index % 2:
                tokens += self._vocabulary.spell(bytes.fromhex(part)) or []
            else:
                tokens += self._vocabulary.encode(part)
        return tokens

    def _hide(self, marker: re.Match[str]) -> str:
        return self._fence + marker[0].encode().hex() + self._fence

    def _escaped(self, value: Any, markers: re.Pattern[str]) -> Any:
        match value:
            case str():
                text = left = markers.sub(self._hide, value)
                for _ in range(self._deletions):
                    left = self._deleted.sub("", left)
                # By deleting a word, as SmolLM3's does `/think`, a template could join a marker.
                return self._deleted.sub(self._hide, text) if markers.search(left) else text
            case Mapping():
                return dict(self._escaped(item, markers) for item in value.items())
            case list() | tuple():
                return [self._escaped(item, markers) for item in value]
        return value


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)
