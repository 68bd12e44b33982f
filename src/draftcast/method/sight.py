"""Whether a model takes pictures.

No list of models can tell, and some servers drop a picture without a word. So the model is sent
one, and it has seen it if that makes the prompt longer.
"""

import io
from contextlib import aclosing
from dataclasses import replace
from weakref import WeakKeyDictionary

from draftcast.documents.document import Document
from draftcast.documents.excerpt import Excerpt, has_pictures
from draftcast.engines.protocol import Answering, Engine, Prefill, Request, Salt
from draftcast.errors import EngineError, InputError
from draftcast.messages import Message, Part, Text

_LEAST_TOKENS = 8  # More than a marker in the picture's place would take.
_BUDGET = 16

_known: WeakKeyDictionary[Engine, bool] = WeakKeyDictionary()


async def sees(engine: Engine, salt: Salt) -> bool:
    if not engine.profile.may_see:
        return False
    if engine not in _known:
        question = Text("Say yes.")
        plain = await _prompt_tokens(engine, (question,), salt)
        try:
            shown = await _prompt_tokens(engine, (_grey_square(), question), salt)
        except (InputError, EngineError):  # llama-server refuses with a server error.
            await _prompt_tokens(engine, (question,), salt)  # Raises if it is the engine's fault.
            shown = 0
        _known[engine] = shown >= plain + _LEAST_TOKENS
    return _known[engine]


async def fitted_to(engine: Engine, request: Request) -> Request:
    """A projector that cannot see has the draft to go by."""
    if not has_pictures(request.messages) or await sees(engine, request.salt):
        return request
    messages = (
        replace(m, parts=tuple(p for p in m.parts if not (isinstance(p, Excerpt) and p.picture)))
        for m in request.messages
    )
    return replace(request, messages=tuple(messages))


async def _prompt_tokens(engine: Engine, parts: tuple[Part, ...], salt: Salt) -> int:
    request = Request((Message("user", parts),), Answering(), _BUDGET, salt=salt)
    async with aclosing(engine.generate(request)) as events:
        return max([e.prompt_tokens async for e in events if isinstance(e, Prefill)], default=0)


def _grey_square() -> Excerpt:
    from PIL import Image

    Image.new("RGB", (336, 336), "grey").save(buffer := io.BytesIO(), "JPEG")
    return Excerpt("", document=Document(buffer.getvalue()), name="", picture=buffer.getvalue())
