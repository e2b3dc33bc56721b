import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tiny_models import picture_table

from holdfast import HoldfastError, HoldfastWarning, InvariantClassifier, InvariantRegressor, load
from holdfast.features.pretrained.embedding import Runner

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
    with pytest.warns(HoldfastWarning, match="blank in 5 of 80"):
        model.fit(train, train.y)
    with pytest.warns(HoldfastWarning, match="blank in every row"):
        blank = model.predict_proba(train.head(5))
    np.testing.assert_allclose(blank, model.predict_proba(train)[:5])
    assert np.ptp(blank, axis=0).max() == 0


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
    assert set(load(tmp_path).evaluate(test, test.y).baselines) == {"plain", "balanced_linear"}
    stored = load(tmp_path)._model
    frozen, tuned = (
        next(stored.encoder.stream(test, Runner(tuned=s)))["scaled"].matrix
        for s in (None, stored.ensembles[0].state)
    )
    for _, span in stored.encoder.embedded_spans():
        assert abs(frozen - tuned)[:, span].max() > 1e-2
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
        ({"learning_rate": 0.1}, "are for --finetune"),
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
