"""The options of one call. Each default is defined here, once."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, Self, TypedDict

from pydantic import BaseModel, ConfigDict, Field, InstanceOf, ValidationError, model_validator

from draftcast.errors import InputError
from draftcast.method.conversation import check_unicode
from draftcast.method.prompts import Prompts
from draftcast.result import Candidate

Method = Literal["auto", "dccd", "constrained"]
Rule = Literal["vote", "mass"]
OnLimit = Literal["error", "close"]
Scorer = Callable[[Candidate[Any]], float]

DEFAULT_RULE: Rule = "vote"


class Options(TypedDict, total=False):
    """Keyword arguments of `Generator.generate` and its twins; see docs/library.md."""

    method: Method
    k: int
    select: Rule | Scorer
    max_tokens: int
    draft_tokens: int
    temperature: float | None
    top_p: float
    seed: int | None
    stop: Sequence[str]
    system: str | None
    draft: str | None
    prompts: Prompts
    on_limit: OnLimit
    repairs: int
    mend: bool
    tax: bool


class Settings(BaseModel):
    """`Options`, checked and completed."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    method: Method = "auto"
    k: Annotated[int, Field(ge=1, le=64)] = 1
    select: Rule | Scorer = DEFAULT_RULE
    max_tokens: Annotated[int, Field(ge=1)] = 2048
    draft_tokens: Annotated[int, Field(ge=1)] = 1024
    temperature: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0
    seed: int | None = None
    stop: Sequence[Annotated[str, Field(min_length=1)]] = ()
    system: str | None = None
    draft: str | None = None
    prompts: InstanceOf[Prompts] = Prompts()
    on_limit: OnLimit = "error"
    repairs: Annotated[int, Field(ge=0, le=10)] = 2
    mend: bool = True
    tax: bool = False

    @model_validator(mode="after")
    def _check_draft(self) -> Self:
        if self.draft is not None:
            check_unicode(self.draft, "draft")
            if self.method == "constrained" or self.k > 1:
                raise ValueError("a draft of your own goes with neither method='constrained' nor k")
        return self

    @classmethod
    def read(cls, options: Mapping[str, Any]) -> Self:
        try:
            return cls(**options)
        except ValidationError as error:
            problem = error.errors()[0]
            name = f" `{problem['loc'][0]}`" if problem["loc"] else "s"
            cause = (
                "there is no such option"
                if problem["type"] == "extra_forbidden"
                else problem["msg"]
            )
            raise InputError(f"Bad option{name}: {cause.removeprefix('Value error, ')}.") from None
