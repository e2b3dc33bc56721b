import datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdfast import HoldfastError
from holdfast.tables.dates import DAY_FIRST, ISO, date_format, to_dates

DAYS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d. %m. %Y"),
    *("%d-%b-%Y", "%b %d, %Y", "%A, %d %B %Y", "%d%b%Y", "%Y-%b-%d", "%Y年%m月%d日"),
]
TIMES = [" %H:%M:%S.%f", ", %H:%M:%S.%f", "T%H:%M:%S.%fZ", " %I:%M:%S.%f %p", " %H:%M:%S.%f UTC"]


def read(texts, form=None):
    column = pd.Series(texts, name="x")
    return to_dates(column, form or date_format(column)).dt.tz_localize(None).tolist()


@given(
    st.lists(
        st.datetimes(datetime.datetime(1900, 1, 1), datetime.datetime(2100, 1, 1)), max_size=5
    ),
    st.sampled_from(DAYS),
    st.sampled_from(TIMES),
)
def test_what_strftime_writes_is_read_back(times, day, time):
    times = [*times, datetime.datetime(2023, 6, 22)]
    assert read([t.strftime(day) for t in times]) == [pd.Timestamp(t.date()) for t in times]
    time = time if day[-2] == "%" else time.replace("T%", " %")
    assert read([t.strftime(day + time) for t in times]) == times


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("2023-08-03T18:00+09:00", "2023-08-03 09:00"),
        ("2023-08-03 18:00:00 -0330", "2023-08-03 21:30"),
        ("Thu Jun 22 10:00:00 +0200 2023", "2023-06-22 08:00"),
        ("Thu, 22 Jun 2023 10:00:00 GMT", "2023-06-22 10:00"),
        ("Thu Jun 22 2023 10:00:00 GMT-0700 (Pacific Daylight Time)", "2023-06-22 17:00"),
        ("June 22nd, 2023 at 3 PM", "2023-06-22 15:00"),
        ("2 Sept 2023", "2023-09-02"),
        ("2023-08-03T18", "2023-08-03 18:00"),
        ("20230803", "2023-08-03"),
        ("2023-06", "2023-06-01"),
        ("Jun-23", "2023-06-01"),
        ("Q3 2023", "2023-07-01"),
        ("2021-W01", "2021-01-04"),
        ("22. März 2023 14:05 Uhr", "2023-03-22 14:05"),
        ("1er août 2023 14h05", "2023-08-01 14:05"),
        ("22 de junio de 2023", "2023-06-22"),
        ("22-févr.-23", "2023-02-22"),
        ("févr.-23", "2023-02-01"),
        ("Donnerstag, 22. Juni 2023", "2023-06-22"),
        ("quinta-feira, 22 de junho de 2023", "2023-06-22"),
        ("jeudi 22 juin 2023 à 14:05", "2023-06-22 14:05"),
        ("22/06/2023 2:05:00 p. m.", "2023-06-22 14:05"),
        ("2023/6/22 下午2:05", "2023-06-22 14:05"),
        ("2023-06-22 오전 12:05", "2023-06-22 00:05"),
        ("2023/06/22(木) 14:05", "2023-06-22 14:05"),
        ("2023-06-22 14:05:00 +0200 CEST", "2023-06-22 12:05"),
        ("2023-06-22-14.05.09.000000", "2023-06-22 14:05:09"),
        ("22.6.2023 14.05.09", "2023-06-22 14:05:09"),
        ("22/Jun/2023:14:05:09 +0200", "2023-06-22 12:05:09"),
        ("14:05 Sat 24 Jun 2023", "2023-06-24 14:05"),
        ("20230622T140509Z", "2023-06-22 14:05:09"),
        ("2023年6月22日 14時05分", "2023-06-22 14:05"),
    ],
)
def test_other_spellings(text, utc):
    assert read([text], ISO) == [pd.Timestamp(utc)]


def test_the_first_of_each_month_has_one_reading_only_over_several_years():
    months = ["05/01/2019", "02/01/2019", "04/01/2019"]
    assert [date.month for date in read([*months, "07/01/2020"])] == [5, 2, 4, 7]
    with pytest.raises(HoldfastError, match="either way round"):
        read(months)


def test_new_dates_never_overrule_the_order_of_training():
    assert [date.month for date in read(["27/6/2023", "1/2/2023"], DAY_FIRST)] == [6, 2]
    with pytest.raises(HoldfastError, match=r"'6/27/2023' in row 1, but .* the day first"):
        read(["6/27/2023", "1/2/2023"], DAY_FIRST)
    with pytest.raises(HoldfastError, match="either way round"):
        read(["01/02/2023"], ISO)


@pytest.mark.parametrize("years", [range(1940, 2006), range(1925, 1966), range(2018, 2034)])
def test_two_digit_years_are_one_run_that_is_mostly_past(years):
    assert [date.year for date in read([f"10/20/{year % 100:02}" for year in years])] == [*years]


def test_two_digits_that_run_through_a_month_are_days():
    days = pd.date_range("2021-01-01", periods=90, freq="11D")
    assert read(days.strftime("%y-%m-%d")) == read(days.strftime("%d-%m-%y")) == list(days)
    assert date_format(pd.Series(days.strftime("%b-%y"))) == ISO
    assert date_format(pd.Series(days.strftime("%b-%d"))) is None


def test_a_period_is_its_start():
    weeks = pd.period_range("2023-06-22", periods=2, freq="W")
    assert read(weeks) == [pd.Timestamp("2023-06-19"), pd.Timestamp("2023-06-26")]
