"""A value means the same in new rows as in training, or there is a warning."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from holdfast import HoldfastWarning
from holdfast.errors import HoldfastError
from holdfast.features.encoding import TableEncoder
from holdfast.features.text import Pieces, Vocabulary
from holdfast.tables.quantities import Notation

AMOUNTS = list(range(100, 2000, 10))
HOURS = pd.date_range("2023-01-01", periods=60, freq="149h")
BIRTHS = pd.date_range("1940-01-20", "2004-01-20", periods=60).normalize()


def fit(train, **options):
    return TableEncoder.fit(pd.DataFrame({"x": train}), **options)


def features(encoder, new):
    matrix = next(encoder.stream(pd.DataFrame({"x": new})))["scaled"].matrix
    return (matrix if isinstance(matrix, np.ndarray) else matrix.toarray()).tolist()


def written(times, zone):
    return [time.isoformat() for time in times.tz_localize(zone)]


@pytest.mark.parametrize(
    ("train", "new", "meant"),
    [
        ([f"{n},5" for n in AMOUNTS], ["1,240"], [1240]),
        ([f"{n},5" for n in AMOUNTS], ["1.240"], [1240]),
        (["0,5", "1,1"], ["1.234"], [1.234]),
        (["2,5", "1000"], ["1,234"], [1.234]),
        (AMOUNTS, ["$1,240.00"], [1240]),
        ([f"{n} kg" for n in AMOUNTS], [500], ["500 kg"]),
        (pd.to_timedelta([1, 9], "D"), ["3 days"], pd.to_timedelta([3], "D")),
        (["Yes", "No"] * 3, ["Y", "TRUE", "1", "n", 0.0, False], ["Yes"] * 3 + ["No"] * 3),
        (["yes", "no", "unknown"] * 2, ["Y", "FALSE"], ["yes", "no"]),
        (["yes", ""] * 2, ["TRUE"], ["yes"]),
        (["02139", "94110"] * 2, [2139], ["02139"]),
        (["ash", "elm"] * 2, ["ash.", "\uff45lm"], ["ash", "elm"]),
        ([True, False], ["yes", "N"], [True, False]),
        (["WAHR", "FALSCH"], [True, "faux"], ["WAHR", "FALSCH"]),
        (["Ja", "Nein"] * 3, [True, "no"], ["Ja", "Nein"]),
        ([*map(str, AMOUNTS), ".", "\\N", "#NV"], ["#¡DIV/0!", "500"], [None, 500]),
        ([*HOURS.astype(str), "\\N"], ["0000-00-00", "2023-05-01"], [None, "2023-05-01"]),
        (pd.Categorical(np.float32([0.1, 0.2] * 2)), ["0.1"], pd.Categorical(np.float32([0.1]))),
        (pd.Categorical([1e17, 2e17] * 2), [10**17], [1e17]),
        (written(HOURS, "Asia/Tokyo"), HOURS, written(HOURS, "Asia/Tokyo")),
        (written(HOURS, "Asia/Tokyo"), written(HOURS - pd.Timedelta("9h"), "UTC"), HOURS),
        (
            HOURS.tz_localize("Europe/Oslo"),
            HOURS.tz_localize("Europe/Oslo").tz_convert("UTC"),
            HOURS,
        ),
        (BIRTHS.strftime("%m/%d/%y"), BIRTHS.strftime("%Y-%m-%d"), BIRTHS.strftime("%m/%d/%y")),
        (HOURS.tz_localize("CET"), written(HOURS[:1], "CET"), ["2022-12-31T23:00Z"]),
        (
            pd.Series(HOURS.tz_localize("CET")).astype("timestamp[us, tz=Europe/Oslo][pyarrow]"),
            ["2023-06-01T10:00Z"],
            ["2023-06-01 12:00"],
        ),
        (BIRTHS, ["06/16/44"], ["1944-06-16"]),
        (HOURS, ["27.06.2023"], ["2023-06-27"]),
    ],
)
def test_another_spelling_gives_the_same_features(train, new, meant):
    encoder = fit(train)
    assert features(encoder, new) == features(encoder, meant)


@pytest.mark.parametrize(
    ("train", "new", "meant"),
    [([0.05, 0.6], "45%", 0.45), ([5, 60], "45%", 45), (["5%", "60%"], 0.45, "45%")],
)
def test_a_percentage_and_a_plain_number_agree_by_the_range(train, new, meant):
    assert features(fit(train), [new]) == features(fit(train), [meant])


def test_a_number_that_may_be_a_fraction_or_a_percentage_is_refused():
    with pytest.raises(HoldfastError, match="a fraction or a percentage"):
        features(fit(["0.1%", "60%"]), [0.5])


def test_the_hour_is_that_of_the_local_clock():
    times = [f"2023-05-01T{hour:02}:00{zone}" for hour in (3, 15) for zone in ("-08:00", "+09:00")]
    views = fit(times).views(pd.DataFrame({"x": times}))
    assert views["raw"].matrix[:, -1].tolist() == [3, 3, 15, 15]


@pytest.mark.parametrize(
    ("train", "new", "message"),
    [
        (AMOUNTS, [None], "'x' is missing in every row"),
        (["ash", "elm"] * 3, ["N/A"], "'x' is missing in every row"),
        (AMOUNTS, [173_000], "'173000' in row 1, far outside its range in training, 100 to 1990"),
        (AMOUNTS, [0.173], "far outside"),
        (AMOUNTS, [*AMOUNTS, 99_999], "'99999' in row 191, far outside"),
        (HOURS, ["1923-06-01"], "far outside its range in training, 2023-01-01 to"),
        (["ash", "elm"] * 3, ["oak"], "'x' has a value that training never saw, such as 'oak'"),
        (["ash", "elm"] * 3, ["ash"] * 99 + ["oak"], "In 1 of 100 rows"),
        (pd.Categorical(["NA", "EU"] * 3), ["EU", None], "keep_default_na"),
        (["None", "Mild"] * 3, ["Mild", None], "the value 'None'.*keep_default_na"),
        (HOURS, written(HOURS, "UTC"), "where training had none"),
        (written(HOURS, "Asia/Tokyo"), written(HOURS, "Asia/Dubai"), "another time zone"),
    ],
)
def test_rows_unlike_training_draw_a_warning(train, new, message):
    encoder = fit(train)
    with pytest.warns(HoldfastWarning, match=message):
        features(encoder, new)


@pytest.mark.parametrize(
    ("train", "new"),
    [
        (
            np.random.default_rng(0).lognormal(size=500),
            np.random.default_rng(1).lognormal(size=999),
        ),
        ([1, None, 2, None], [None]),
        (["ash", "elm"] * 20 + ["oak"], ["oak", *["ash"] * 9]),
        (HOURS, ["2025-03-01"]),
    ],
)
def test_ordinary_rows_draw_none(train, new, recwarn):
    features(fit(train), new)
    assert not recwarn.list


def test_a_declared_category_keeps_its_values_as_written():
    encoder = fit(["NA", "AA", "Aa", ""] * 2, types={"x": "category"})
    assert features(encoder, ["AA", "Aa", "NA", "", "null"]) == np.eye(4)[[0, 1, 2, 3, 3]].tolist()


def test_spellings_of_yes_merge():
    assert features(fit(["yes", "yes", "Y", "no"] * 5), ["Y", "yes", "no"]) == [
        [0, 1],
        [0, 1],
        [1, 0],
    ]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([f"{n:03}" for n in range(40)], "leading zeros.*types={'x': 'number'}"),
        ([f"{day} stycznia 2023" for day in range(1, 30)], "If they are numbers or dates"),
        ([f"{n}+" for n in range(30)], "If they are numbers or dates"),
        ([f"{'V' * (n % 4 == 0)}{n}" for n in range(40)], "have letters or leading zeros"),
    ],
)
def test_what_may_be_codes_becomes_categories_with_a_warning(values, message):
    with pytest.warns(HoldfastWarning, match=message):
        fit(values * 3)
    assert fit(values * 3, types={"x": "category"}).kinds == {"x": "category"}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([f"{n} {'kg' if n % 2 else 'lb'}" for n in range(1, 40)], "in another unit"),
        ([*HOURS.strftime("%d %b %Y"), *"abcdefghij"], "'a' in row 61, among dates"),
        (["five", *"12345678" * 9], "'five' in row 1, among numbers"),
        ([*map(str, AMOUNTS), "<100", "-"], "'<100' in row 191, among numbers"),
        (["5 kg", *"12345678" * 9], "'5 kg' in row 1, among numbers in another unit"),
    ],
)
def test_a_stray_value_among_numbers_or_dates_is_refused(values, message):
    with pytest.raises(HoldfastError, match=message):
        fit(values * 3)
    assert fit(values * 3, types={"x": "category"}).kinds == {"x": "category"}


@pytest.mark.parametrize(
    ("text", "term"),
    [
        ("这个手机很好用", "好 用"),
        ("このスマホは最高です", "最 高"),
        ("อาหารอร่อยมาก", "ร่ อ"),
        ("यह फ़ोन बुरा है", "बुरा"),
        ("iPhone很好", "iphone"),
    ],
)
def test_a_word_is_found_in_any_script(text, term):
    assert term in Vocabulary.fit("tokens", Pieces.words([text, text])).terms


def test_a_text_that_says_it_is_blank_is_blank():
    encoder = fit(["good one", "N/A", "a n", "bad one"] * 3, text=["x"])
    assert features(encoder, ["N/A"]) == features(encoder, [None])


def test_two_common_spellings_of_a_blank_text_draw_a_warning():
    with pytest.warns(HoldfastWarning, match="'x' has both '' and 'NA'"):
        fit(["Europe", "NA", None] * 5, text=["x"])


def test_columns_of_format_1_keep_their_rules():
    def older(train, **fields):
        return TableEncoder([replace(fit(train).columns[0], **fields)])

    dates = older(HOURS, clock=None, last_year=2068)
    assert features(dates, ["2023-05-01T09:00+09:00"]) == features(dates, ["2023-05-01"])
    amounts = older(["0,5", "2000"], notation=Notation(".,", "", 0.5, 2000))
    assert features(amounts, ["1,730"]) == features(amounts, [1.73])
    assert features(amounts, ["1.730"]) == features(amounts, [1.73])
    with pytest.warns(HoldfastWarning, match="never saw"):
        assert features(older(["yes", "no"] * 2, takes_synonyms=False), ["Y"]) == [[0, 0]]
