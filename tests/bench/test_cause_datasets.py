import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from official_files import write_celeba, write_coco, write_hatexplain, write_mnist

from holdfast import HoldfastError
from holdfast.bench.datasets import coco, hatexplain, mnist, photos, playing_cards
from holdfast.bench.datasets.causes import mostly_together
from holdfast.bench.problem import draw_problem


def splits(name, folder=None, single=None, seed=0):
    """Training, validation and test, each as inputs, labels and causes."""
    problem = draw_problem.__wrapped__(name, seed, None, folder, single)
    train, test, held = problem.train, problem.test, problem.train_held_out
    parts = ((train, ~held), (train, held), (test, slice(None)))
    return [(rows.inputs[kept], rows.y[kept], rows.causes[kept]) for rows, kept in parts]


def alone(causes):
    return (causes.sum(axis=1) == 1).mean()


@pytest.mark.parametrize(("single", "share"), [(None, 0.04), (0, 0), (0.5, 0.5), (1, 1)])
def test_the_share_of_single_cause_rows_is_as_asked(single, share):
    train, validation, test = splits("synthetic-nlp", single=single)
    assert [alone(s[2]) for s in (train, validation, test)] == pytest.approx(
        [share, share, 1], 0.02
    )
    assert set(np.bincount(2 * test[1] + test[2][:, 0])) == {500}


def test_the_environments_differ_in_their_share_of_single_causes():
    train = draw_problem("synthetic-nlp", 0, None, None).train
    shares = [alone(train.causes[train.codes["env"] == env]) for env in (0, 1)]
    assert shares == pytest.approx([0.02, 0.06], abs=0.003)


def test_the_exported_texts_follow_section_a2(holdfast, tmp_path):
    assert holdfast("export synthetic-nlp --seed 1 --out words").status == 0
    lists = json.loads((tmp_path / "words/features.json").read_text())
    home = {word: name for name, words in lists.items() for word in words}
    assert len(home) == sum(map(len, lists.values())) == 676
    drawn = splits("synthetic-nlp", seed=1)
    for name, (texts, _, _) in zip(("train", "validation", "test"), drawn, strict=True):
        table = pd.read_csv(tmp_path / f"words/{name}.csv")
        assert sorted(table.text) == sorted(texts)
        assert set(" ".join(table.text).split()) == set(home)
        for row in table.itertuples():
            causes = [f"{row.label}_{c}" for c in ("inv0", "inv1") if getattr(row, c)]
            expected = causes + ["regular_vocab"] * (5 - len(causes))
            assert sorted(home[word] for word in row.text.split()) == expected
    assert not set(drawn[2][0]) & {*drawn[0][0], *drawn[1][0]}


def test_an_export_does_not_overwrite_other_files(holdfast, tmp_path):
    (tmp_path / "test.csv").write_text("mine")
    run = holdfast("export synthetic-nlp --out .")
    assert (run.status, "test.csv exists" in run.err) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@given(st.integers(1, 500), st.integers(1, 500), st.floats(0, 1).map(lambda x: round(x, 2)))
def test_mixing_meets_the_share_and_uses_up_one_list(several, single, share):
    rows = mostly_together(np.arange(several), -1 - np.arange(single), share)
    assert abs((rows < 0).sum() - share * len(rows)) <= 1
    assert (rows < 0).sum() == single or (rows >= 0).sum() == several


def test_both_digits_have_the_parity_and_no_handwriting_is_in_two_splits(tmp_path, monkeypatch):
    def numbered(split, folder):
        """Each image holds its digit, its file and its place there, as its first pixels."""
        images, place = np.zeros((9000, 28, 28), np.uint8), np.arange(9000)
        images[:, 0, :4] = np.c_[place % 10 + 1, place * 0 + len(split), place // 100, place % 100]
        return images, place % 10

    monkeypatch.setattr(mnist, "read_digits", numbered)
    monkeypatch.setattr(mnist, "_posed", lambda image, rng: image)
    glyphs, sources = {mnist._printed(d).tobytes(): d for d in range(10)}, []
    for images, y, causes in splits("odds-evens"):
        for image, label, present in zip(images, y, causes, strict=True):
            panels = [panel for panel in np.hsplit(image, 2) if panel.any()]
            printed = [glyphs[p.tobytes()] for p in panels if p.tobytes() in glyphs]
            written = [tuple(p[0, :4]) for p in panels if p.tobytes() not in glyphs]
            assert [len(printed), len(written)] == present.tolist()
            assert {d % 2 for d in (*printed, *(w[0] - 1 for w in written))} == {label}
            sources += written
    assert len(set(sources)) == len(sources)


def test_too_few_digits_are_refused(tmp_path):
    with pytest.raises(HoldfastError, match="too few digits"):
        splits("odds-evens", write_mnist(tmp_path, 500))


def test_a_covered_cause_leaves_no_trace_of_the_rank(shared_data):
    for suit in playing_cards.SUITS:
        faces = [playing_cards.read_face(rank, suit, shared_data) for rank in playing_cards.RANKS]
        for index, pips in faces:
            # Both indices are whole: the same ink at each end, and only scraps of pips near them.
            assert index[:160].sum() == pytest.approx(index[160:].sum(), rel=0.05)
            assert pips[:30, :36].sum() + pips[-30:, -36:].sum() < 1

        def pictures(shown, faces=faces):
            layers = (playing_cards._layers(*face) for face in faces)
            cards = (playing_cards._card(one, shown, np.random.default_rng(0)) for one in layers)
            return len({card.tobytes() for card in cards})

        assert [pictures(shown) for shown in ((0, 0), (0, 1), (1, 0))] == [1, 10, 10]


@pytest.mark.parametrize("name", ["playing-cards", "celeba-jewelry", "coco-bag"])
def test_files_that_are_not_downloaded_are_asked_for(name, holdfast):
    assert "--data" in holdfast(f"sweep {name} --out s").err
    assert "There is no" in holdfast(f"sweep {name} --data . --out s").err


def test_hatexplain_keeps_what_two_annotators_agree_on(tmp_path):
    def post(text, *verdicts):
        annotators = [{"label": label, "target": target} for label, *target in verdicts]
        return {"annotators": annotators, "post_tokens": text.split()}

    hate, rude = "hatespeech", "offensive"
    posts = [
        post("a b", (hate, "Women", "African"), (" HateSpeech", "women "), (rude, "Homosexual")),
        post("c", (rude, "Women", "African"), (rude, "None"), (hate, "African", "Women")),
        post("no label", (hate, "Women"), (rude, "Women"), ("normal", "Women")),
        post("no target", (hate, "Women", "Women"), (hate, "African"), (hate, "Islam")),
        post("a b", (rude, "African"), (rude, "African")),
    ]
    (tmp_path / "dataset.json").write_text(json.dumps(dict(enumerate(posts))), "utf-8-sig")
    texts, y, causes = hatexplain.read_posts(tmp_path / "dataset.json")
    assert (texts.tolist(), y.tolist()) == (["a b", "c"], [0, 1])
    assert causes.tolist() == [[False, True, False], [True, True, False]]


@pytest.mark.parametrize("file", ["all_posts.csv", "dataset_val_test.json"])
def test_hatexplain_is_split_as_the_methods_say(file, shared_data):
    path = shared_data / "hatexplain" / file
    train, validation, test = splits("hatexplain", path)
    posts, seen = hatexplain.read_posts(path), np.concatenate([train[2], validation[2]])
    assert sorted([*train[0], *validation[0], *test[0]]) == sorted(set(posts.inputs))
    assert (alone(seen), alone(test[2])) == pytest.approx((0.25, 1), abs=0.005)
    assert validation[1].mean() == 0.5


def test_the_two_hatexplain_files_agree_on_labels(shared_data):
    official, flat = (
        dict(zip(*hatexplain.read_posts(shared_data / "hatexplain" / name)[:2], strict=True))
        for name in ("dataset_val_test.json", "all_posts.csv")
    )
    common = official.keys() & flat.keys()
    assert len(common) > 0.9 * len(official)
    assert np.mean([official[text] == flat[text] for text in common]) > 0.995


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("dataset.json", '{"1": {"annotators": []}}', "1 post_tokens"),
        ("dataset.json", '{"1": ', "Invalid JSON"),
        ("dataset.json", "{}", "too few"),
        ("dataset.json", '{"1": {"annotators": [{"label": "hate"}]}}', "1 annotators 0 label"),
        ("all_posts.csv", "text,label\na,offensive,b\n", "with commas"),
        ("all_posts.csv", "text,label\na,offensive\n", "no column 'Race'"),
        ("all_posts.csv", "text,label,Race,Gender,Sexual_Orientation\na,2,b,c,d\n", "'2' in"),
    ],
)
def test_a_wrong_hatexplain_file_is_named_with_its_fault(name, content, words, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(HoldfastError, match=words) as error:
        splits("hatexplain", tmp_path)
    assert name in str(error.value)


def test_hatexplain_is_found_in_its_folder(tmp_path):
    (tmp_path / "hatexplain").mkdir()
    write_hatexplain(tmp_path / "hatexplain" / "dataset.json")
    assert sum(len(y) for _, y, _ in splits("hatexplain", tmp_path)) == 400


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    ("name", "write"), [("celeba-jewelry", write_celeba), ("coco-bag", write_coco)]
)
def test_photos_show_their_causes_and_none_is_in_two_splits(
    name, write, zipped, tmp_path, monkeypatch
):
    read, names = photos.read_photos, []
    monkeypatch.setattr(photos, "read_photos", lambda n, place: names.extend(n) or read(n, place))
    train, validation, test = splits(name, write(tmp_path, zipped=zipped), single=0.25)
    for images, y, causes in (train, validation, test):
        assert ((images.mean(axis=(1, 2)) > 128)[:, : causes.shape[1]] == causes).all()
        assert (y == causes.any(axis=1)).all()
    assert len(set(names)) == len(names)
    assert alone(train[2][train[1] == 1]) == pytest.approx(0.25, abs=0.03)
    assert set(test[2].sum(axis=1)) == {0, 1}


@pytest.mark.parametrize("file", ["list_attr_celeba.txt", "img_align_celeba/000004.jpg"])
def test_a_damaged_celeba_file_is_named(file, tmp_path):
    path = write_celeba(tmp_path) / file
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(HoldfastError, match=f"Cannot read .*{file}"):
        splits("celeba-jewelry", tmp_path)


def test_the_coco_sample_is_read_and_is_too_small_to_split(shared_data):
    folder = shared_data / "coco_sample"
    names, y, causes = coco.read_bags(folder)
    bags = dict(zip(names[y == 1], causes[y == 1].argmax(axis=1), strict=True))
    assert bags == {"000000005802.jpg": 0, "000000574769.jpg": 1}
    images = photos.read_photos(names, coco.image_place(folder))
    assert images.shape == (16, 128, 128, 3)
    assert images.std(axis=(1, 2, 3)).min() > 20
    with pytest.raises(HoldfastError, match="too few images for training"):
        splits("coco-bag", folder)
