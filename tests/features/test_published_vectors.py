"""Each encoder against its own library's way to the vector."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers as tf
from huggingface_hub.errors import LocalEntryNotFoundError
from PIL import Image
from safetensors.torch import save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import (
    Dense,
    Normalize,
    Pooling,
    Transformer,
)
from tiny_models import TEXT, VISION, WORDS

from holdfast import HoldfastError
from holdfast.features.pretrained.embedding import Runner, embed
from holdfast.features.pretrained.source import Recipe, Source

TEXTS = ["the very good film", "bad", "very " * 8]
SMALL = {"vocab_size": len(WORDS), "d_model": 16}
SQUARE = {"size": {"height": 16, "width": 16}}


def saved(folder, model_class, config, prepare):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = model_class(config).eval()
    model.save_pretrained(folder)
    prepare.save_pretrained(folder)
    return model


def tokenizer(**options):
    return tf.BertTokenizer(vocab={word: n for n, word in enumerate(WORDS)}, **options)


def assert_gives(folder, medium, items, reference):
    with torch.no_grad():
        expected = torch.cat([reference(item) for item in items])
    found = embed(items, Source.find(str(folder)), medium, Runner())
    np.testing.assert_allclose(found, expected, atol=1e-4)


def mean(outputs):
    return outputs.last_hidden_state.mean(1)


@pytest.mark.parametrize(
    ("model_class", "config", "most", "pool"),
    [
        ("T5EncoderModel", tf.T5Config(**SMALL, d_kv=8, d_ff=16, num_layers=1), 512, mean),
        ("XLNetModel", tf.XLNetConfig(**SMALL, n_layer=1, n_head=2, d_inner=16), 512, mean),
        (
            "RobertaModel",
            tf.RobertaConfig(**TEXT, max_position_embeddings=12, pad_token_id=0),
            11,
            mean,
        ),
        ("DPRQuestionEncoder", tf.DPRConfig(**TEXT), 512, lambda outputs: outputs.pooler_output),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_text_models(tmp_path, model_class, config, most, pool):
    model = saved(tmp_path, getattr(tf, model_class), config, words := tokenizer())

    def reference(text):
        return pool(model(torch.tensor([words.encode(text, truncation=True, max_length=most)])))

    assert_gives(tmp_path, "text", TEXTS, reference)


@pytest.fixture
def pictures(tmp_path):
    rng, paths = np.random.default_rng(0), [str(tmp_path / f"{n}.png") for n in range(3)]
    for path, shape in zip(paths, [(20, 30), (3, 5), (1, 1)], strict=True):
        Image.fromarray(rng.integers(255, size=(*shape, 3), dtype=np.uint8)).save(path)
    return paths


@pytest.mark.parametrize("name", ["Beit", "ViTMAE", "grey", "Yolos"])
def test_image_models(tmp_path, pictures, name):
    kind, mode = ("ViT", "L") if name == "grey" else (name, "RGB")
    options = {"grey": {"num_channels": 1}, "Yolos": {"image_size": [16, 16]}}.get(name, {})
    prepare = tf.ViTImageProcessorPil(**SQUARE, image_mean=0.5, image_std=0.5)
    if name == "Yolos":
        prepare = tf.YolosImageProcessorPil(size={"shortest_edge": 32, "longest_edge": 256})
    config = getattr(tf, f"{kind}Config")(**VISION | options)
    model = saved(tmp_path / "m", getattr(tf, f"{kind}Model"), config, prepare)
    model.config.mask_ratio = 0.0

    def reference(path):
        outputs = model(prepare(Image.open(path).convert(mode), return_tensors="pt").pixel_values)
        return outputs.pooler_output if name == "Beit" else outputs.last_hidden_state[:, 0]

    with torch.random.fork_rng():
        assert_gives(tmp_path / "m", "image", pictures, reference)


@pytest.mark.parametrize("name", ["CLIP", "Siglip"])
def test_models_of_both_media(tmp_path, pictures, name):
    text = TEXT | {"max_position_embeddings": 12, "eos_token_id": 3}
    config = getattr(tf, f"{name}Config")(text_config=text, vision_config=VISION)
    prepare = tf.ViTImageProcessorPil(**SQUARE)
    model = saved(tmp_path / "m", getattr(tf, f"{name}Model"), config, prepare)
    words = tokenizer(**{"model_input_names": ["input_ids"]} if name == "Siglip" else {})
    words.save_pretrained(tmp_path / "m")

    def of_text(text):
        ids = words.encode(text, padding="max_length", truncation=True, max_length=12)
        return model.get_text_features(torch.tensor([ids])).pooler_output

    def of_image(path):
        pixels = prepare(Image.open(path), return_tensors="pt")
        return model.get_image_features(**pixels).pooler_output

    assert_gives(tmp_path / "m", "text", TEXTS, of_text)
    assert_gives(tmp_path / "m", "image", pictures, of_image)


def sentence_model(folder, bert):
    """With a residual layer after the normalising, a prompt and a cut vector."""
    with torch.random.fork_rng():
        last = Dense(16, 16, use_residual=True)
    modules = [Transformer(bert, max_seq_length=12), Pooling(16, "cls"), Normalize(), last]
    options = {"prompts": {"own": "good "}, "default_prompt_name": "own", "truncate_dim": 5}
    (model := SentenceTransformer(modules=modules, **options)).save(str(folder))
    return model


def test_a_model_of_sentence_transformers_gives_what_it_encodes(tiny, tmp_path):
    model = sentence_model(tmp_path, tiny("bert"))
    assert_gives(tmp_path, "text", TEXTS, lambda text: torch.tensor(model.encode([text])))
    halves = ["film " * 8, "bad " * 8]
    whole = embed(["".join(halves)], Source.find(str(tmp_path)), "text", Runner())
    np.testing.assert_allclose(whole[0], model.encode(halves).mean(axis=0), atol=1e-5)


def test_a_module_from_another_library_is_not_imported(tiny, tmp_path):
    sentence_model(tmp_path, tiny("bert"))
    listed = json.loads((tmp_path / "modules.json").read_text())
    (tmp_path / "modules.json").write_text(json.dumps([listed[0] | {"type": "this.Thing"}]))
    with pytest.raises(HoldfastError, match=r"this\.Thing"):
        embed(["good"], Source.find(str(tmp_path)), "text", Runner())


def test_stored_models_keep_their_recipe_and_cut_long_texts(tiny, tmp_path):
    folder = shutil.copytree(tiny("bert"), tmp_path / "m")
    weight = torch.linspace(-1, 1, 48).view(3, 16)
    save_file({"linear.weight": weight}, folder / "dense.safetensors")
    model, words, text = (
        tf.AutoModel.from_pretrained(tiny("bert")),
        tokenizer(),
        "good " + "very " * 50,
    )

    def states(most):
        ids = words.encode(text, truncation=True, max_length=most)
        return model(torch.tensor([ids])).last_hidden_state.detach()

    vector = torch.tanh(states(5)[:, 0] @ weight.T)
    recipe = Recipe(("cls",), (("dense.safetensors", "Tanh"),), normalises=True, most_tokens=5)
    for rules, own, expected in (
        (1, None, states(32).mean(1)),
        (2, recipe, vector / vector.norm()),
    ):
        source = replace(Source.find(str(folder)), rules=rules, recipe=own)
        np.testing.assert_allclose(embed([text], source, "text", Runner()), expected, atol=1e-5)


def test_e5_gets_its_prefix(tiny, tmp_path):
    folder = shutil.copytree(tiny("bert"), tmp_path / "e5-small-v2")
    plain = embed(["query: good"], Source.find(tiny("bert")), "text", Runner())
    np.testing.assert_allclose(embed(["good"], Source.find(str(folder)), "text", Runner()), plain)


def test_a_cached_model_needs_no_network(tiny, tmp_path, monkeypatch):
    repository, commit = tmp_path / "hub" / "models--some--model", "a" * 40
    shutil.copytree(tiny("bert"), repository / "snapshots" / commit)
    for name, content in {"refs/main": commit, f".no_exist/{commit}/modules.json": ""}.items():
        (repository / name).parent.mkdir(parents=True)
        (repository / name).write_text(content)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    for call in ("getaddrinfo", "create_connection"):
        monkeypatch.setattr(f"socket.{call}", lambda *_, **__: pytest.fail("it asked the network"))
    found = embed(["good"], Source.find("some/model"), "text", Runner())
    np.testing.assert_allclose(found, embed(["good"], Source.find(tiny("bert")), "text", Runner()))


def test_with_no_network_a_file_that_may_be_absent_is_asked_for_once(monkeypatch):
    def refuse(*_, **__):
        raise ConnectionRefusedError

    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", refuse)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: pytest.fail("retried"))
    assert Source("some/model", "a" * 40).file("modules.json") is None


@pytest.mark.parametrize("status", [404, 503])
def test_a_file_is_absent_only_if_a_mirror_says_so(monkeypatch, status):
    def download(*_, **__):
        cause = OSError()
        cause.response = SimpleNamespace(status_code=status)
        raise LocalEntryNotFoundError("not cached") from cause

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    source = Source("some/model", "a" * 40)
    if status == 404:
        assert source.file("sentence_bert_config.json") is None
    else:
        with pytest.raises(HoldfastError, match="check the connection"):
            source.file("sentence_bert_config.json")
