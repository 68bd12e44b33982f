"""The options of one call."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal, TypedDict

from pydantic import Field, FiniteFloat, InstanceOf

from draftcast.declaring import Option, completed, declarations
from draftcast.engines.protocol import Effort, Unsalted
from draftcast.errors import InputError
from draftcast.examples import read_examples
from draftcast.files import check_unicode
from draftcast.plan_file import read_plan
from draftcast.prompts import Prompts
from draftcast.record import Candidate
from draftcast.similarity import DEFAULT_EMBEDDER

Method = Literal["auto", "dccd", "constrained"]
Rule = Literal["vote", "mass"]
Scorer = Callable[[Candidate[Any]], float]
CacheSalt = Annotated[str, Field(min_length=1, max_length=128)]


class Options(TypedDict, total=False):
    """Keyword arguments of `Generator.generate` and its twins; see docs/library.md."""

    plan: Annotated[
        str | InstanceOf[PurePath] | None,
        Option("Options and examples, as `tune` wrote them.", scope="plan", changes_answers=False),
    ]
    method: Annotated[
        Method,
        Option(
            "dccd drafts first; constrained only masks; auto drafts what needs working out.",
            "auto",
            "plan",
            is_served=True,
        ),
    ]
    k: Annotated[
        int,
        Field(ge=1, le=64),
        Option("Make this many candidates, and choose one.", 1, "plan", ("-k",), is_served=True),
    ]
    select: Annotated[
        Rule | Scorer,
        Option("How to choose among candidates.", "vote", "plan", plain_type=Rule, is_served=True),
    ]
    max_tokens: Annotated[int, Field(ge=1), Option("The output's budget.", 2048)]
    draft_tokens: Annotated[int, Field(ge=1), Option("The draft's budget.", 1024, is_served=True)]
    on_limit: Annotated[
        Literal["error", "close"],
        Option("At the output's budget: fail, or close the value.", "error", is_served=True),
    ]
    repairs: Annotated[int, Field(ge=0, le=10), Option("Further tries after a bad output.", 2)]
    mend: Annotated[
        bool, Option("Convert and check values. Without it, the mask alone decides.", True)
    ]
    temperature: Annotated[
        float | None, Field(ge=0, allow_inf_nan=False), Option("By default, greedy.")
    ]
    top_p: Annotated[float, Field(gt=0, le=1), Option("Sample only the likeliest tokens.", 1.0)]
    top_k: Annotated[int, Field(ge=0), Option("Sample only this many tokens; 0 keeps all.", 0)]
    min_p: Annotated[
        float, Field(ge=0, le=1), Option("Sample no token below this share of the likeliest.", 0.0)
    ]
    presence_penalty: Annotated[
        float, Field(ge=-2, le=2), Option("Taken from the score of a token already written.", 0.0)
    ]
    frequency_penalty: Annotated[
        float, Field(ge=-2, le=2), Option("The same, once for each time it was written.", 0.0)
    ]
    repetition_penalty: Annotated[
        float, Field(gt=0, le=10), Option("Divides the score of a token already written.", 1.0)
    ]
    reasoning_effort: Annotated[
        Effort | None, Option("How long a thinking model thinks. From high on, auto always drafts.")
    ]
    chat_template_kwargs: Annotated[
        dict[str, Any], Option("Variables for the model's chat template.", {}, "python")
    ]
    top_logprobs: Annotated[
        int, Field(ge=0, le=20), Option("How many alternatives each token lists.", 0, "python")
    ]
    seed: Annotated[int | None, Option("Makes sampling repeatable.")]
    review_below: Annotated[
        float,
        Field(ge=0, le=1),
        Option(
            "Rows less likely than this to be right are marked for review.", 0.8, is_served=True
        ),
    ]
    calibration: Annotated[
        tuple[FiniteFloat, FiniteFloat],
        Option("A slope and a shift for each confidence's log-odds.", (1.0, 0.0), "python"),
    ]
    tuned_on: Annotated[
        str | None,
        Option("The only model that these options are for.", scope="python", changes_answers=False),
    ]
    tax: Annotated[
        bool,
        Option(
            "Measure the tax on vLLM, by a second call.",
            False,
            flags=("--tax",),
            is_served=True,
            changes_answers=False,
        ),
    ]
    system: Annotated[str | None, Option("A system message.")]
    # Pairs of prompt and value, or a path. `read_options` makes them `Examples`.
    examples: Annotated[Any, Option("Solved rows, to show the model.", ())]
    save_prefix: Annotated[
        bool,
        Option(
            "Keep the model's reading of the fields and examples on disk. A plan turns this on.",
            False,
            changes_answers=False,
        ),
    ]
    read: Annotated[
        Literal["relevant", "all"],
        Option(
            "Of a long document: the passages that fit each field, or all.",
            "relevant",
            is_served=True,
        ),
    ]
    ocr: Annotated[
        bool,
        Option("Use OCR even if the model takes images.", False, flags=("--ocr",), is_served=True),
    ]
    embedder: Annotated[
        str,
        Option(
            "Ranks labels, examples and passages; `none` does without.",
            DEFAULT_EMBEDDER,
            metavar="NAME",
        ),
    ]
    prompts: Annotated[
        InstanceOf[Prompts], Option("TOML that replaces our instructions.", Prompts())
    ]
    draft: Annotated[str | None, Option("Project this draft of your own.", scope="call")]
    validation_context: Annotated[Any, Option("Passed to Pydantic's validators.", scope="python")]
    cache_salt: Annotated[
        CacheSalt | InstanceOf[Unsalted] | None,
        Option("Only calls with the same salt share cached prompts.", scope="python"),
    ]
    stop: Annotated[
        Sequence[Annotated[str, Field(min_length=1)]],
        Option("Strings that end a free generation.", (), "python"),
    ]


def read_options(given: Mapping[str, Any], template: str | None = None) -> Options:
    """Checked, and with every key present. `template` makes prompts of a table's rows."""
    options: Options = completed(Options, given)
    if path := options["plan"]:
        planned = read_plan(Path(path))
        try:
            completed(Options, planned)
        except InputError as error:
            raise InputError(f"{path} is not a plan. {error}") from None
        options = completed(Options, {"save_prefix": True, **planned, **given, "plan": None})
    examples = options["examples"]
    options["examples"] = () if examples is None else read_examples(examples, template)
    if options["draft"] is not None:
        check_unicode(options["draft"], "draft")
        if options["method"] == "constrained" or options["k"] > 1:
            raise InputError("`draft` goes with neither method='constrained' nor a `k` above 1.")
    return options


def chosen(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that change answers and are not at their defaults."""
    return {
        name: options[name]
        for name, declared in declarations(Options).items()
        if declared.option.changes_answers
        and options.get(name, declared.option.default) != declared.option.default
    }
