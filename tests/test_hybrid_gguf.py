"""llama.cpp itself, on tiny hybrid models with random weights."""

from contextlib import closing

import gguf
import llama_cpp
import numpy as np
import pytest

from draftcast import Choice, Generator, InputError
from draftcast.engines.embedded.engine import EmbeddedEngine
from draftcast.engines.embedded.llamacpp import log
from draftcast.engines.embedded.llamacpp.runtime import LlamaCppRuntime
from draftcast.engines.embedded.runtime import Feed
from tests.conftest import record
from tests.toy import MARKERS, TEMPLATE

WIDTH, HEAD, STATE = 32, 16, 16
SQUARE = (WIDTH, WIDTH)
ATTENTION = {f"attn_{name}.weight": SQUARE for name in ("q", "k", "v", "output")}
NORMS = {"attn_q_norm.weight": (HEAD,), "attn_k_norm.weight": (HEAD,)}
SSM = {"ssm.conv_kernel": 4, "ssm.state_size": STATE, "ssm.inner_size": 2 * WIDTH}
SSM |= {"ssm.group_count": 1, "ssm.time_step_rank": 4}
MIXED = 2 * WIDTH + 2 * STATE
# Settings, the names of two norms, and the tensors of a recurrent layer and of an attention layer.
ARCHITECTURES = {
    "lfm2": (
        {"attention.head_count_kv": [0, 2], "shortconv.l_cache": 3},
        ("token_embd_norm", "ffn_norm"),
        {
            "shortconv.conv.weight": (WIDTH, 3),
            "shortconv.in_proj.weight": (3 * WIDTH, WIDTH),
            "shortconv.out_proj.weight": SQUARE,
        },
        ATTENTION | NORMS,
    ),
    "granitehybrid": (
        SSM | {"attention.head_count_kv": [0, 2]},
        ("output_norm", "ffn_norm"),
        {
            "ssm_in.weight": (2 * WIDTH + MIXED + 4, WIDTH),
            "ssm_conv1d.weight": (MIXED, 4),
            "ssm_conv1d.bias": (MIXED,),
            "ssm_dt.bias": (4,),
            "ssm_a": (4, 1),
            "ssm_d": (4, 1),
            "ssm_norm.weight": (1, 2 * WIDTH),
            "ssm_out.weight": (WIDTH, 2 * WIDTH),
        },
        ATTENTION,
    ),
    "qwen35": (
        SSM | {"full_attention_interval": 2, "rope.dimension_sections": [4, 2, 2, 0]},
        ("output_norm", "post_attention_norm"),
        {
            "attn_qkv.weight": (MIXED, WIDTH),
            "attn_gate.weight": (2 * WIDTH, WIDTH),
            "ssm_conv1d.weight": (MIXED, 4),
            "ssm_dt.bias": (4,),
            "ssm_a": (4,),
            "ssm_beta.weight": (4, WIDTH),
            "ssm_alpha.weight": (4, WIDTH),
            "ssm_norm.weight": (STATE,),
            "ssm_out.weight": (WIDTH, 2 * WIDTH),
        },
        ATTENTION | NORMS | {"attn_q.weight": (2 * WIDTH, WIDTH)},
    ),
}


def write_model(path, architecture):
    settings, (last_norm, inner_norm), *layers = ARCHITECTURES[architecture]
    writer, random = gguf.GGUFWriter(path, architecture), np.random.default_rng(0)
    sizes = {"block_count": 2, "context_length": 8192, "attention.head_count": 2}
    sizes |= {"embedding_length": WIDTH, "feed_forward_length": WIDTH}
    for key, value in (sizes | settings).items():
        add = writer.add_array if isinstance(value, list) else writer.add_uint32
        add(f"{architecture}.{key}", value)
    writer.add_layer_norm_rms_eps(1e-5)
    plain = [*gguf.vocab.bytes_to_unicode().values(), "ab"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(plain + MARKERS)
    writer.add_token_types([1] * len(plain) + [3] * len(MARKERS))
    writer.add_token_merges(["a b"])
    writer.add_eos_token_id(len(plain))
    writer.add_chat_template(TEMPLATE)
    shapes = {"token_embd.weight": (len(plain + MARKERS), WIDTH), f"{last_norm}.weight": (WIDTH,)}
    common = {f"ffn_{name}.weight": SQUARE for name in ("gate", "up", "down")}
    common |= {"attn_norm.weight": (WIDTH,), f"{inner_norm}.weight": (WIDTH,)}
    for index, layer in enumerate(layers):
        shapes |= {f"blk.{index}.{name}": shape for name, shape in (common | layer).items()}
    for name, shape in shapes.items():
        weights = random.normal("norm" in name, 0.25, shape).astype(np.float32)
        # A slow decay, so that the state remembers.
        writer.add_tensor(name, -abs(weights) / 20 if name.endswith("ssm_a") else weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


class Recording(LlamaCppRuntime):
    """Keeps the first logits after each fork, with the tokens that they should follow."""

    def __init__(self, path):
        super().__init__(path)
        self.held, self.forked, self.seen = {}, set(), []

    def forward(self, feeds):
        rows = super().forward(feeds)
        for feed in feeds:
            self.held[feed.sequence] = [*self.held.get(feed.sequence, []), *feed.tokens]
        for feed, row in zip((feed for feed in feeds if feed.rows), rows, strict=True):
            if feed.sequence in self.forked:
                self.forked.remove(feed.sequence)
                self.seen.append((self.held[feed.sequence], row.copy()))
        return rows

    def fork(self, source, target, length):
        super().fork(source, target, length)
        self.held[target] = self.held[source]
        self.forked.add(target)

    def trim(self, sequence, length):
        super().trim(sequence, length)
        del self.held[sequence]


def read_afresh(runtime, tokens):
    runtime.trim(0, 0)
    for at in range(0, len(tokens), 64):
        (row,) = runtime.forward([Feed(0, at, tokens[at : at + 64], 1)])
    return row


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_going_on_from_a_checkpoint_gives_the_logits_of_a_fresh_reading(tmp_path, architecture):
    path = write_model(tmp_path / "model.gguf", architecture)
    runtime, rules = Recording(path), "Follow the rules. " * 5
    with closing(EmbeddedEngine(runtime)) as engine, Generator(engine) as generator:
        rows = [f"Row {n}." for n in range(10)]
        options = {"system": rules, "repairs": 0, "max_tokens": 30, "draft_tokens": 10}
        generator.batch(rows, record(a="boolean", b="integer"), method="dccd", **options)
        drafts = generator.generate("?", Choice("a"), k=3, select="mass", mend=False, **options)
    assert drafts.usage.cached_tokens > 6 * len(rules)
    assert len(runtime.seen) > 20
    with closing(LlamaCppRuntime(path)) as fresh:
        assert not fresh.can_trim
        for tokens, found in runtime.seen[:: len(runtime.seen) // 20]:
            expected = read_afresh(fresh, tokens)
            assert abs(found - expected).max() < 5e-3 * expected.std()


@pytest.fixture
def gpu(monkeypatch):
    """llama.cpp tells of devices with this much free memory, in MiB, and then runs on the CPU."""
    free, asked, load = [], [], llama_cpp.llama_model_load_from_file

    def load_with_devices(path, params):
        asked.append(params.n_gpu_layers)
        for size in free:
            log._receive(2, b"load: using device GPU0 (A card) (id) - %d MiB free\n" % size, None)
        return load(path, params)

    monkeypatch.setattr(llama_cpp, "llama_supports_gpu_offload", lambda: True)
    monkeypatch.setattr(llama_cpp, "llama_model_load_from_file", load_with_devices)
    return free, asked


# The model needs 1.3 MiB: 1.0 for its keys and values, and the rest for its states and weights.
@pytest.mark.parametrize(
    ("free", "given", "layers"),
    [
        ([1026], None, 3),
        ([1025], None, 2),
        ([1025, 1025], None, 3),
        ([500], None, 0),
        ([500], 1, 1),
    ],
)
def test_as_many_layers_are_offloaded_as_fit(tmp_path, gpu, caplog, free, given, layers):
    gpu[0].extend(free)
    with Generator(write_model(tmp_path / "m.gguf", "qwen35"), gpu_layers=given) as generator:
        assert generator.generate("?", Choice("a"), method="constrained", mend=False).value == "a"
    assert gpu[1][-1] == layers
    assert (f"room for {layers} of the model's 3" in caplog.text) == (layers < 3 and not given)


def test_layers_for_a_gpu_that_cannot_be_used_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(llama_cpp, "llama_supports_gpu_offload", lambda: False)
    with pytest.raises(InputError, match="finds none"):
        Generator(write_model(tmp_path / "m.gguf", "lfm2"), gpu_layers=1)
    with pytest.raises(InputError, match="is for llama"):
        Generator(tmp_path, engine="transformers", gpu_layers=1)
