import shutil
import weakref
from pathlib import Path

import joblib
import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from safetensors.numpy import load, save
from tiny_models import picture_table

from holdfast import HoldfastError, HoldfastWarning
from holdfast.features.pretrained import network
from holdfast.features.pretrained.embedding import Runner, embed
from holdfast.features.pretrained.source import Source


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOLDFAST_CACHE", str(tmp_path / "cache"))


def test_a_text_is_the_mean_of_its_tokens_whatever_is_beside_it(tiny):
    texts = ["the very good film", "bad", "very " * 30]
    found = embed(texts, Source.find(tiny("bert")), "text", Runner())
    model = transformers.AutoModel.from_pretrained(tiny("bert"))
    alone = [[2, 9, 10, 5, 7, 3], [2, 6, 3], [2, *[10] * 30, 3]]
    for vector, ids in zip(found, alone, strict=True):
        expected = model(torch.tensor([ids])).last_hidden_state[0].mean(0).detach()
        np.testing.assert_allclose(vector, expected, atol=1e-5)


def test_a_long_text_or_picture_is_the_mean_of_its_parts(tiny, tmp_path):
    texts = ["good " * 25, "bad " * 25]
    *parts, whole = embed([*texts, "".join(texts)], Source.find(tiny("bert")), "text", Runner())
    np.testing.assert_allclose(whole, np.mean(parts, axis=0), atol=1e-5)
    tall = np.random.default_rng(0).integers(255, size=(42, 10, 3), dtype=np.uint8)
    paths = [str(tmp_path / f"{number}.png") for number in range(4)]
    for path, pixels in zip(paths, [*np.split(tall, 3), tall], strict=True):
        Image.fromarray(pixels).save(path)
    *parts, whole = embed(paths, Source.find(tiny("vit")), "image", Runner())
    np.testing.assert_allclose(whole, np.mean(parts, axis=0), atol=1e-5)


def test_only_new_content_is_embedded_and_an_interrupted_run_resumes(tiny, tmp_path, monkeypatch):
    source, paths = Source.find(tiny("resnet")), list(picture_table(tmp_path, 40, 0.5).file)
    read, original = [], network.read_image

    def counting(path, *options):
        if len(read) == 20:
            read.append(None)
            raise KeyboardInterrupt
        read.append(path)
        return original(path, *options)

    monkeypatch.setattr(network, "read_image", counting)
    with pytest.raises(KeyboardInterrupt):
        embed(paths, source, "image", Runner(workers=1))
    first = embed(paths, source, "image", Runner())
    # Two jobs of eight images were done.
    assert len(read) == 21 + 40 - 16
    shutil.copy(paths[1], paths[0])
    again = embed(paths, source, "image", Runner())
    assert len(read) == 45
    np.testing.assert_array_equal(again, first[[1, *range(1, 40)]])


def test_few_images_are_ever_in_memory(tiny, tmp_path, monkeypatch):
    alive, most, original = weakref.WeakValueDictionary(), [], network.TransformerNetwork._pixels

    def watched(self, image):
        inputs = original(self, image)
        alive[len(most)] = inputs["pixel_values"]
        most.append(len(alive))
        return inputs

    monkeypatch.setattr(network.TransformerNetwork, "_pixels", watched)
    embed(list(picture_table(tmp_path, 100, 0.5).file), Source.find(tiny("vit")), "image", Runner())
    assert max(most) <= 12 < 100 < len(most)


def test_a_changed_folder_is_not_taken_for_the_encoder(tiny, tmp_path):
    source = Source.find(str(shutil.copytree(tiny("bert"), tmp_path / "copy")))
    shutil.copy(f"{tiny('vit')}/model.safetensors", tmp_path / "copy")
    with pytest.raises(HoldfastError, match="has changed since"):
        embed(["good"], source, "text", Runner())


def test_a_cache_that_cannot_be_written_is_done_without(tiny, tmp_path):
    expected = embed(["good"], source := Source.find(tiny("bert")), "text", Runner())
    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "cache").write_text("a file")
    with pytest.warns(HoldfastWarning, match="HOLDFAST_CACHE"):
        np.testing.assert_array_equal(embed(["good"], source, "text", Runner()), expected)


def test_notes_beside_an_encoder_may_change(tiny, tmp_path):
    folder = shutil.copytree(tiny("bert"), tmp_path / "copy")
    (folder / "NOTES.txt").write_text("mine")
    source = Source.find(str(folder))
    (folder / "NOTES.txt").write_text("changed")
    (folder / "scores.json").write_text("{}")
    assert embed(["good"], source, "text", Runner()).shape == (1, 16)


@pytest.mark.slow
def test_a_model_from_the_hub_has_a_commit_and_knows_meaning():
    try:
        source = Source.find("sentence-transformers/all-MiniLM-L6-v2")
    except HoldfastError:
        pytest.skip("needs all-MiniLM-L6-v2 from Hugging Face")
    vectors = embed(["a large dog", "a big hound", "a tax form"], source, "text", Runner())
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    assert len(bytes.fromhex(source.revision)) == 20
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.3


def wrapped(weights):
    tensors = load(weights.read_bytes())
    weights.write_bytes(save({f"module.{name}": tensor for name, tensor in tensors.items()}))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (wrapped, "no weights for"),
        (lambda weights: weights.write_bytes(weights.read_bytes()[:99]), "Cannot load"),
        (
            lambda weights: [path.unlink() for path in weights.parent.glob("tokenizer*")],
            "no tokenizer",
        ),
    ],
)
def test_a_damaged_encoder_never_gives_random_vectors(tiny, tmp_path, damage, message):
    folder = shutil.copytree(tiny("bert"), tmp_path / "copy")
    damage(folder / "model.safetensors")
    with pytest.raises(HoldfastError, match=message):
        embed(["good"], Source.find(str(folder)), "text", Runner())


@pytest.mark.parametrize(("model", "medium"), [("bert", "text"), ("vit", "image")])
def test_workers_give_the_same_vectors(tiny, tmp_path, monkeypatch, model, medium):
    items = [f"good {'bad ' * (n % 9)}{n}" for n in range(300)]
    items = items if medium == "text" else list(picture_table(tmp_path, 30, 0.5).file)
    source, found = Source.find(tiny(model)), []
    for workers in (1, 4):
        monkeypatch.setenv("HOLDFAST_CACHE", str(tmp_path / f"cache{workers}"))
        found.append(embed(items, source, medium, Runner(workers=workers)))
    np.testing.assert_array_equal(*found)


@pytest.mark.slow
def test_other_processes_find_relative_paths_and_name_a_bad_image(tiny, tmp_path, monkeypatch):
    paths = [Path(path).name for path in picture_table(tmp_path, 20, 0.5).file]
    source = Source.find(tiny("vit"))
    with joblib.parallel_config("loky", n_jobs=2):
        joblib.Parallel()(joblib.delayed(abs)(n) for n in range(2))
        monkeypatch.chdir(tmp_path)
        assert len(embed(paths, source, "image", Runner())) == 20
        Path("bad.png").write_text("no picture")
        with pytest.raises(HoldfastError, match=r"image 'bad\.png': it is not an image"):
            embed(["bad.png"] * 9, source, "image", Runner())
