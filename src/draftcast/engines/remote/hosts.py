"""The hosts that we know. docs/engines.md says which were run, and which only read about."""

from dataclasses import replace
from typing import Any

from draftcast.engines.remote import formats
from draftcast.engines.remote.host import EFFORTS, Host, efforts, sampling

_PENALTIES = ("presence_penalty", "frequency_penalty", "repetition_penalty")
_LOW_TO_HIGH = efforts(least="low", most="high")
_ALWAYS_REASONS: dict[str, Any] = {
    "reasons": True,
    "efforts": _LOW_TO_HIGH,
    "unthinking": _LOW_TO_HIGH["low"],
}
_GPT_OSS = "gpt-?oss"

_OPENAI_REASONER: dict[str, Any] = _ALWAYS_REASONS | {
    "lacks": frozenset({"max_tokens"}),
    "lacks_while_reasoning": frozenset({"temperature", "logprobs"}),
}
_OPENAI_SWITCHABLE: dict[str, Any] = _OPENAI_REASONER | {
    "efforts": efforts() | {"minimal": _LOW_TO_HIGH["low"]},
    "unthinking": {"reasoning_effort": "none"},
}
_OPENAI_MODELS: dict[str, dict[str, Any]] = {
    r"^gpt-5-chat": {},
    r"^gpt-5\.\d+-(chat|pro|codex)": _OPENAI_REASONER | {"unthinking": {}},
    # These reason only on request.
    r"^gpt-5\.[1-4]\b": _OPENAI_SWITCHABLE | {"reasons": False},
    r"^gpt-(5\.\d|6-sol|6-luna|6\.1-terra)": _OPENAI_SWITCHABLE,
    r"^(gpt-[5-9]|o[1-9])\b": _OPENAI_REASONER | {"efforts": efforts(least="low")},
}

_OPEN_ENGINE = Host(
    "",
    "",
    models={_GPT_OSS: _ALWAYS_REASONS},
    has_health_page=True,
    lists_all_models=True,
    isolation="cache_salt",
    fields={"stream_options": {"continuous_usage_stats": True}},
    neutral_top_k=-1,
    unthinking={"chat_template_kwargs": {"enable_thinking": False, "thinking": False}},
    continuing={"continue_final_message": True, "add_generation_prompt": False},
)
_OLLAMA_EFFORTS = efforts("think", "low", "high")

OPENAI = Host("openai", "An OpenAI-compatible API", models=_OPENAI_MODELS)
# Another `draftcast serve`, which itself keeps unsalted requests apart.
DRAFTCAST = Host(
    OPENAI.name,
    OPENAI.title,
    owner="draftcast",
    has_health_page=True,
    isolation="named salts",
    may_hide_reasoning=False,
    continuing={},
)
_OPEN_ENGINES = (
    replace(
        _OPEN_ENGINE,
        name="vllm",
        title="vLLM",
        owner="vllm",
        has_ranks=True,
        can_score=True,
        format=formats.for_vllm,
    ),
    replace(
        _OPEN_ENGINE,
        name="sglang",
        title="SGLang",
        owner="sglang",
        has_ranks=True,
        format=formats.for_sglang,
    ),
    replace(
        _OPEN_ENGINE,
        name="llama-server",
        title="llama-server",
        owner="llamacpp",
        # A raw grammar would forbid the header of the channel, which the server's parser awaits.
        models={
            _GPT_OSS: _ALWAYS_REASONS
            | {"format": formats.as_schema, "title": "llama-server with gpt-oss"}
        },
        counts_budget=False,
        isolation="cache_prompt",
        fields=_OPEN_ENGINE.fields | {"timings_per_token": True},
        format=formats.for_llama_server,
        sampling=sampling(repetition_penalty="repeat_penalty"),
        neutral_top_k=0,
        may_echo=True,
    ),
    Host(
        "ollama",
        "Ollama",
        models={
            # Told not to think, Ollama masks from the first token and its parser finds no reply.
            _GPT_OSS: {
                "reasons": True,
                "efforts": _OLLAMA_EFFORTS,
                "unthinking": _OLLAMA_EFFORTS["low"],
                "may_ignore_format": True,  # It is in the cloud too.
            },
            r"[:-](cloud|mlx)\b": {"may_ignore_format": True},
        },
        api="ollama",  # Its OpenAI route truncates long prompts silently.
        lists_all_models=True,
        counts_budget=False,
        fields={"truncate": False, "shift": False},
        lacks=frozenset({"stream_options"}),
        format=formats.for_ollama,
        sampling=sampling(repetition_penalty="repeat_penalty"),
        neutral_top_k=0,
        has_template_options=False,
        efforts=_OLLAMA_EFFORTS | {"none": {"think": False}},
        unthinking={"think": False},
    ),
)
APIS = (
    OPENAI,
    Host(
        "azure",
        "Azure OpenAI",
        address=r"\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)/|/openai/deployments/",
        models=_OPENAI_MODELS,
        key_header="api-key",
    ),
    Host(
        "gemini",
        "Gemini",
        address=r"//generativelanguage\.googleapis\.com/",
        models={
            r"gemini-2\.5-flash": {
                "efforts": efforts(most="high"),
                "unthinking": {"reasoning_effort": "none"},
            }
        },
        lacks=frozenset({"logprobs"}),
        sampling=sampling("seed", "top_k", "min_p", *_PENALTIES),
        has_template_options=False,
        **_ALWAYS_REASONS,
    ),
    Host(
        "anthropic",
        "Anthropic's OpenAI-compatible API",
        address=r"//api\.anthropic\.com/",
        lacks=frozenset({"logprobs", "json_schema", "json_object"}),
        sampling=sampling("seed", "top_k", "min_p", *_PENALTIES),
        has_template_options=False,
        efforts={},
        reasons=True,
    ),
    Host(
        "mistral",
        "Mistral",
        address=r"\.mistral\.ai/",
        lacks=frozenset({"stream_options"}),
        sampling=sampling("min_p", seed="random_seed"),
        has_template_options=False,
        continuing={},
        continued_message={"prefix": True},
        may_echo=True,
    ),
    Host(
        "deepseek",
        "DeepSeek",
        address=r"//api\.deepseek\.com/",
        lacks=frozenset({"json_schema"}),
        sampling=sampling("seed", "top_k", "min_p", *_PENALTIES),
        has_template_options=False,
        efforts=_LOW_TO_HIGH | {"none": {"thinking": {"type": "disabled"}}},
        unthinking={"thinking": {"type": "disabled"}},
    ),
    Host(
        "groq",
        "Groq",
        address=r"//api\.groq\.com/",
        models={_GPT_OSS: _ALWAYS_REASONS, "qwen3": {"unthinking": {"reasoning_effort": "none"}}},
        lacks=frozenset({"logprobs", "stream_options", "max_tokens"}),
        streams_masked=False,
        may_ignore_format=True,
        sampling=sampling("top_k", "min_p", *_PENALTIES),
        has_template_options=False,
        efforts=efforts(most="high") | {"minimal": _LOW_TO_HIGH["low"]},
    ),
    Host(
        "together",
        "Together",
        address=r"//api\.together\.(ai|xyz)/",
        models={_GPT_OSS: _ALWAYS_REASONS},
        fields={"context_length_exceeded_behavior": "error"},
        lacks=frozenset({"stream_options"}),
        counts_logprobs=True,
        efforts=_LOW_TO_HIGH | {"none": {"reasoning": {"enabled": False}}},
        unthinking={"reasoning": {"enabled": False}},
    ),
    Host(
        "openrouter",
        "OpenRouter",
        address=r"[/.]openrouter\.ai/",
        # It would cut the middle out of a prompt that is too long.
        fields={"plugins": [{"id": "context-compression", "enabled": False}]},
        may_ignore_format=True,  # A provider is given only the fields that it knows.
        has_template_options=False,
        efforts={effort: {"reasoning": {"effort": effort}} for effort in EFFORTS},
        unthinking={"reasoning": {"effort": "none"}},
    ),
    Host(
        "lm-studio",
        "LM Studio",
        owner="organization_owner",
        sampling=sampling("min_p", repetition_penalty="repeat_penalty"),
        neutral_top_k=0,
        has_template_options=False,
    ),
    Host(
        "mlx-lm",
        "mlx-lm",
        has_health_page=True,
        lacks=frozenset({"logprobs", "json_schema", "json_object"}),  # None come in its stream.
        neutral_top_k=0,
        efforts={
            effort: {
                "chat_template_kwargs": {"enable_thinking": effort != "none"} | _LOW_TO_HIGH[effort]
            }
            for effort in EFFORTS
        },
        unthinking=_OPEN_ENGINE.unthinking,
    ),
)
HOSTS = {host.name: host for host in (*_OPEN_ENGINES, *APIS)}
