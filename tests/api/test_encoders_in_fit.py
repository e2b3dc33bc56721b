import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from samples import tied_texts
from sklearn.preprocessing import normalize
from tiny_models import picture_table

from holdfast import HoldfastError, HoldfastWarning, InvariantClassifier, InvariantRegressor, load
from holdfast.causal.graph import from_shifts
from holdfast.data.metadata import Metadata
from holdfast.data.preparing import prepare
from holdfast.data.spec import Roles, Spec
from holdfast.features.pretrained.embedding import Runner, embed
from holdfast.features.pretrained.source import Source
from holdfast.learners import heads
from holdfast.learners.heads import HeadLearner
from holdfast.metrics.labels import Classes

SMALL = {"trials": 3, "steps": 150}


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    return picture_table(folder, 500, 0.9), picture_table(folder, 300, 0.1, seed=1)


@pytest.mark.parametrize(
    ("kind", "roles"),
    [
        ("resnet", {"image": "file", "drop": "text"}),
        ("vit", {"image": "file", "drop": "text"}),
        ("bert", {"text": "text", "drop": "file"}),
        ("clip", {"image": "file", "text": "text"}),
    ],
)
@pytest.mark.slow
def test_heads_on_a_frozen_encoder_hold_under_the_reversed_tie(tiny, tables, kind, roles):
    train, test = tables
    model = InvariantClassifier({"lamp": "causal"}, encoder=tiny(kind), **roles, **SMALL)
    result = model.fit(train, train.y).evaluate(test, test.y)
    assert result.accuracy > max(0.78, result.baselines["plain"].accuracy + 0.03)


@pytest.mark.slow
def test_the_command_finds_images_beside_the_table_and_records_its_encoders(holdfast, tiny):
    table = picture_table(Path("data/pictures"), 60, 0.7).assign(size=np.arange(60))
    table.assign(file=table.file.str.removeprefix("data/")).to_csv("data/t.csv", index=False)
    options = f"--image file --text text --encoder {tiny('bert')} --encoder {tiny('resnet')}"
    run = holdfast(f"fit data/t.csv --label y {options} --trials 1 --steps 20 --out m --json")
    encoders = json.loads(run.out)["encoders"]
    assert [(e["column"], e["name"]) for e in encoders] == [
        ("file", tiny("resnet")),
        ("text", tiny("bert")),
    ]
    table.assign(file=[Path(p).absolute() for p in table.file]).to_csv("data/a.csv", index=False)
    for name in ("t", "a"):
        written = pd.read_csv(io.StringIO(holdfast(f"predict m data/{name}.csv").out))
        np.testing.assert_allclose(written.iloc[:, 1:], load("m").predict_proba(table))

    Path(table.file[6]).write_text("not an image")
    Path(table.file[30]).unlink()
    for row in (31, 7):
        run = holdfast("evaluate m data/t.csv")
        assert run.status == 2
        assert f"0-{row - 1}.png', in data row {row} of 'file'" in run.err
        Path(table.file[30]).write_bytes(Path(table.file[0]).read_bytes())


def test_a_model_and_its_encoder_may_move_together(tiny, tables, tmp_path):
    train = tables[0][["text", "y"]].head(40)
    encoder = shutil.copytree(tiny("bert"), tmp_path / "old" / "encoder")
    model = InvariantClassifier(text="text", encoder=encoder, trials=1, steps=5).fit(train, train.y)
    model.save(tmp_path / "old" / "model")
    (tmp_path / "old").rename(tmp_path / "new")
    with pytest.raises(HoldfastError, match="is gone"):
        model.predict(train)
    assert len(load(tmp_path / "new" / "model").predict(train.head(1).assign(text="very new"))) == 1


def test_a_blank_path_is_an_average_image(tiny, tables):
    train = tables[0].drop(columns="text").head(80)
    train.loc[:4, "file"] = None
    model = InvariantClassifier(image="file", drop="lamp", encoder=tiny("resnet"), trials=1)
    with pytest.warns(HoldfastWarning, match="missing in 5 of 80"):
        model.fit(train, train.y)
    with pytest.warns(HoldfastWarning, match="missing in every row"):
        blank = model.predict_proba(train.head(5))
    np.testing.assert_allclose(blank, model.predict_proba(train)[:5])
    assert np.ptp(blank, axis=0).max() == 0


@pytest.mark.slow
@pytest.mark.parametrize("kind", [InvariantClassifier, InvariantRegressor])
def test_fine_tuning_changes_the_encoders_and_survives_saving(tiny, tables, tmp_path, kind):
    train, test = (table.assign(size=table.index % 7).head(200) for table in tables)
    encoders = [tiny("resnet"), tiny("bert")]
    options = {"trials": 1, "steps": 12, "learning_rate": 1e-3, "finetune": True}
    model = kind({"lamp": "causal"}, image="file", text="text", encoder=encoders, **options)
    model.fit(train, train.y).save(tmp_path)
    assert [member["model"] for member in model.chosen_["members"]] == ["finetuned"]
    assert np.mean(model.predict(test).round() == test.y) > 0.75
    np.testing.assert_array_equal(load(tmp_path).predict(test), model.predict(test))
    assert set(load(tmp_path).evaluate(test, test.y).baselines) == {
        "plain",
        "balanced_linear",
        "constant",
    }
    stored = load(tmp_path)._model
    frozen, tuned = (
        next(stored.encoder.stream(test, Runner(tuned=s)))["scaled"].matrix
        for s in (None, stored.ensembles[0].state)
    )
    is_tuned = model.chosen_["members"][0]["step"] > 0
    for _, span in stored.encoder.embedded_spans():
        assert (abs(frozen - tuned)[:, span].max() > 1e-3) == is_tuned
    np.testing.assert_array_equal(frozen[:, 32], tuned[:, 32])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoder": "bert"}, "nothing to read"),
        ({"encoder": "bert", "image": "file"}, "reads text"),
        ({"encoder": "vit", "text": "text"}, "reads image"),
        ({"finetune": True, "text": "text"}, "no encoder to fine-tune"),
        ({"text": "file", "image": "file"}, "as text and as image"),
        ({"image": "fiel"}, "Did you mean 'file'"),
        ({"learning_rate": 0.1}, "are for finetune="),
        ({"finetune": True, "algorithm": "dann"}, "not for a module or fine-tuning"),
    ],
)
def test_an_option_that_cannot_take_effect_is_refused(tiny, tables, options, message):
    if "encoder" in options:
        options = options | {"encoder": tiny(options["encoder"])}
    with pytest.raises(HoldfastError, match=message):
        InvariantClassifier(**options).fit(tables[0], tables[0].y)


def test_a_folder_with_no_model_is_named(tables, tmp_path):
    with pytest.raises(HoldfastError, match="Cannot load the pretrained model"):
        InvariantClassifier(text="text", encoder=tmp_path).fit(tables[0], tables[0].y)


def chosen(model):
    return {member["model"] for member in model.chosen_["members"]}


def saved_pictures(folder, arrays):
    paths = [str(folder / f"{number}.png") for number in range(len(arrays))]
    for path, pixels in zip(paths, arrays, strict=True):
        Image.fromarray(pixels).save(path)
    return pd.DataFrame({"file": paths})


def test_the_level_of_16_bit_images_is_kept(tiny, tmp_path):
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    scans = (9000 + 20_000 * y[:, None, None] + rng.integers(8000, size=(80, 70, 70))).astype("u2")
    X = saved_pictures(tmp_path, scans)
    model = InvariantClassifier(image="file", encoder=tiny("resnet"), trials=1).fit(X[:50], y[:50])
    assert model.score(X[50:], y[50:]) == 1


def test_words_and_pixels_serve_where_the_embedding_cannot(tiny, tmp_path):
    train, test = tied_texts(300, 0.5), tied_texts(300, 0.5, seed=1)
    for rows in (train, test):
        rows["text"] = rows.text.str.lower().str.replace("good", "fine").str.replace("bad", "poor")
    options = {"encoder": tiny("bert"), "drop": "topic", "trials": 3, "steps": 20}
    InvariantClassifier(text="text", **options).fit(train, train.y).save(tmp_path / "m")
    assert load(tmp_path / "m").score(test, test.y) > 0.85
    assert "words" in " ".join(chosen(load(tmp_path / "m")))
    # A network that pools over places cannot tell on which side a dot is.
    y, dots = (
        np.arange(120) % 2,
        np.random.default_rng(0).integers(120, size=(120, 16, 16), dtype="u1"),
    )
    dots[np.arange(120), 8, 4 + 8 * y] = 255
    X = saved_pictures(tmp_path, dots)
    model = InvariantClassifier(image="file", encoder=tiny("resnet"), trials=3, steps=20)
    assert model.fit(X[:80], y[:80]).score(X[80:], y[80:]) > 0.9
    assert "pixels" in " ".join(chosen(model))


def test_the_head_of_the_class_names_is_the_models_own_zero_shot_one(tiny, tables):
    train = tables[0][["file"]].head(60)
    labels = pd.Series(np.take(["film", "phone"], tables[0].y[:60]), name="y")
    graph, kind = from_shifts({}, label="y"), Classes.fit(labels)
    spec = Spec(graph=graph, roles=Roles(image=("file",)), encoders=(tiny("clip"),))
    data = prepare(spec, Metadata.read(graph, [], kind, {}), train)
    weights, [column] = HeadLearner(data)._zero_shot, data.encoder.embedded
    prompts = [prompt.format(name) for name in ("film", "phone") for prompt in heads._PROMPTS]
    texts = normalize(embed(prompts, Source.find(tiny("clip")), "text", Runner()))
    images = embed([*train.file], column.source, "image", Runner())
    expected = images @ np.diff(normalize(texts.reshape(2, 3, -1).mean(axis=1)), axis=0)[0]
    found = data.views["scaled"].matrix @ np.diff(weights)[:, 0]
    assert np.corrcoef(found, expected)[0, 1] > 0.9999


def test_check_names_unfamiliar_pictures_and_shows_them(tiny, tables, tmp_path):
    train, usual = tables[0][:300], tables[0][300:]
    model = InvariantClassifier(
        image="file", drop=["text", "lamp"], encoder=tiny("resnet"), trials=1
    )
    healthy = model.fit(train, train.y).check(usual)
    assert (len(healthy.problems), len(healthy.unfamiliar)) == (0, 0)
    noise = np.random.default_rng(0).integers(255, size=(60, 16, 16, 3), dtype="u1")
    found = model.check(saved_pictures(tmp_path, noise), report=tmp_path / "c.html")
    assert found.problems[["column", "kind"]].iloc[0].tolist() == ["file", "unfamiliar"]
    assert found.accuracy_estimate < healthy.accuracy_estimate
    assert (tmp_path / "c.html").read_text().count("<img") == len(found.unfamiliar) == 8


def test_check_names_text_in_another_language():
    train = tied_texts(300)
    model = InvariantClassifier(text="text", drop="topic", trials=1).fit(train, train.y)
    assert model.check(tied_texts(200, seed=1)).problems.empty
    found = model.check(pd.DataFrame({"text": [f"Suppe Nummer {n} war good" for n in range(50)]}))
    assert (found.problems.kind[0], found.unfamiliar.value[0][:5]) == ("unfamiliar", "Suppe")
