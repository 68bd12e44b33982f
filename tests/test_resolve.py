"""Model names, against a stand-in for the Hub client."""

from types import SimpleNamespace

import pytest

from draftcast import EngineError, ModelError
from draftcast.engines.embedded.models import resolve as resolving
from draftcast.engines.embedded.models.resolve import resolve

FILES = [
    "README.md", "m-Q4_K_M.gguf", "m-IQ4_K_M.gguf", "m.q8_0.gguf", "m-BF16.gguf", "mmproj-F16.gguf",
    "Q6_K/m-Q6_K-00001-of-00002.gguf", "Q6_K/m-Q6_K-00002-of-00002.gguf",
]  # fmt: skip


@pytest.fixture
def hub(tmp_path, monkeypatch):
    def download(repository, file):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).touch()
        return tmp_path / file

    stand_in = SimpleNamespace(
        list_repo_files=lambda _: FILES,
        hf_hub_download=download,
        snapshot_download=lambda *_, **__: tmp_path,
    )
    monkeypatch.setattr(resolving, "hub", stand_in)
    return stand_in


def failing(status):
    def call(_):
        error = OSError("no route")
        error.response = SimpleNamespace(status_code=status)
        raise error

    return call


@pytest.mark.parametrize(
    ("suffix", "files"), [("", FILES[1:2]), (":Q8_0", FILES[3:4]), (":q6_k", FILES[-2:])]
)
def test_only_the_named_quantisation_is_fetched_and_then_needs_no_network(
    hub, tmp_path, suffix, files
):
    assert resolve(f"owner/m{suffix}") == tmp_path / files[0]
    assert sorted(tmp_path.rglob("*.gguf")) == [tmp_path / file for file in files]
    hub.list_repo_files = failing(None)
    assert resolve(f"owner/m{suffix}") == tmp_path / files[0]


SPLIT = ["Q8_0/m-Q8_0-00001-of-00002.gguf", "Q8_0/m-Q8_0-00002-of-00002.gguf"]
BESIDE = [f"{kind}-m-Q4_0.gguf" for kind in ("mmproj", "mtp", "dflash", "eagle3", "dspark")]


@pytest.mark.parametrize(
    ("suffix", "wanted", "others"),
    [
        (":Q8_0", SPLIT, ["m-mtp-Q8_0.gguf"]),
        ("", SPLIT, ["m-BF16.gguf", "m-Q3_K_M.gguf"]),
        ("", ["m-MXFP4.gguf"], [*BESIDE, "imatrix_m.gguf"]),
        ("", ["m-Q2_K.gguf"], ["m-Q3_K_M.gguf"]),
        (":UD-Q4_K_XL", ["m-UD-Q4_K_XL.gguf"], ["m-Q4_K_M.gguf"]),
        (":Q4_K_XL", ["m-UD-Q4_K_XL.gguf"], ["m-Q4_K_M.gguf"]),
        (":Q2_K", ["model-Q2_K.gguf"], ["m-Q2_K_L.gguf"]),
        ("", ["m-Q4_K_M-imat.gguf"], ["m-Q8_0-imat.gguf"]),
        ("", ["m-q4_k_m.gguf"], ["m-q4_k_m-00001-of-00002.gguf", "m-q4_k_m-00002-of-00002.gguf"]),
        ("", ["mtp-kept/m-Q4_K_M.gguf"], ["m-Q8_0.gguf"]),
    ],
    ids=str,
)
def test_a_file_is_chosen_as_llamacpp_would_and_found_again(hub, tmp_path, suffix, wanted, others):
    hub.list_repo_files = lambda _: others + wanted
    assert resolve(f"owner/m{suffix}") == tmp_path / wanted[0]
    assert sorted(tmp_path.rglob("*.gguf")) == [tmp_path / file for file in wanted]
    hub.hf_hub_download = None
    assert resolve(f"owner/m{suffix}") == tmp_path / wanted[0]
    hub.list_repo_files = failing(None)
    assert resolve(f"owner/m{suffix}") == tmp_path / wanted[0]


def test_a_file_that_only_assists_never_stands_in_for_a_missing_model(hub):
    hub.list_repo_files = lambda _: [*BESIDE, "m-Q8_0.gguf"]
    with pytest.raises(ModelError, match=r"no Q4_0 file\. It has: m-Q8_0\.gguf\.$"):
        resolve("owner/m:Q4_0")


def test_a_file_once_asked_for_by_name_does_not_become_the_default(hub, tmp_path):
    resolve("owner/m:Q8_0")
    assert resolve("owner/m") == tmp_path / "m-Q4_K_M.gguf"


def test_a_half_fetched_model_is_completed(hub, tmp_path):
    hub.hf_hub_download("owner/m", FILES[-2])
    resolve("owner/m:Q6_K")
    assert (tmp_path / FILES[-1]).exists()


def test_a_missing_quantisation_lists_those_there_are(hub):
    with pytest.raises(ModelError, match=r"no F16 file.*m-BF16\.gguf"):
        resolve("owner/m:F16")


@pytest.mark.parametrize(
    ("status", "error"), [(404, ModelError), (401, ModelError), (None, EngineError)]
)
def test_an_unknown_model_is_the_callers_mistake_and_a_dead_network_is_not(hub, status, error):
    hub.list_repo_files = failing(status)
    with pytest.raises(error, match="owner/m"):
        resolve("owner/m")


@pytest.mark.parametrize(
    "name",
    ["", "gpt", "models/gone.gguf", "./gone", "/a/b/c", "x" * 5000],
    ids=lambda name: name[:20],
)
def test_a_missing_path_is_not_looked_up(hub, name):
    with pytest.raises(ModelError, match="no model at"):
        resolve(name)
