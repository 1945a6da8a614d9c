from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import adaline
from adaline import InputError, train_table
from adaline.tables.features.date_parsing import parse_dates

DAYS = [date(2019, 1, 1) + timedelta(day) for day in range(730)]
Y = [
    day.toordinal() % 1000 / 1e9 + i / 100 + 3 * (day.weekday() > 4) - 2 * (day.month == 7)
    for i, day in enumerate(DAYS)
]
FORMATS = [
    ("%Y-%m-%d", None),
    ("%Y-%m-%dT%H:%M:%S", None),
    ("%Y/%m/%d %H:%M", None),
    ("%Y-%m-%dT%H:%M:%S.000Z", None),
    ("%Y-%m-%d %H:%M:%S+02:00", None),
    ("%Y%m%dT%H%M%S", None),
    ("%Y年%m月%d日", None),
    ("%d %b %Y", None),
    ("%d-%b-%y", None),
    ("%A, %B %d, %Y", None),
    ("%b %d, %Y, %I:%M %p", None),
    ("%d.%m.%Y %H:%M", "dmy"),
    ("%d/%m/%y", "dmy"),
    ("%m/%d/%Y %I:%M:%S %p", "mdy"),
    ("%y-%m-%d", "ymd"),
]


@pytest.mark.parametrize(("form", "order"), FORMATS)
@given(moments=st.lists(st.datetimes(datetime(1970, 1, 1), datetime(2039, 12, 31)), min_size=1, max_size=20))
def test_parsing_agrees_with_strptime(form, order, moments):
    cells = [moment.strftime(form) for moment in moments]
    expected = [(datetime.strptime(cell, form) - datetime(1970, 1, 1)).total_seconds() for cell in cells]
    assert parse_dates(pl.Series(cells), order).tolist() == expected


@pytest.mark.parametrize("form", ["%m/%d/%y", "%d.%m.%y", "%d-%b-%y"])
@pytest.mark.parametrize(("first", "last"), [(1958, 2010), (1925, 2005), (1945, 1965), (2020, 2055), (1999, 2001)])
def test_two_digit_years_stay_in_one_run(tmp_path, form, first, last):
    days = [date(first, 1, 1) + timedelta(int(day)) for day in np.linspace(0, 365 * (last - first), 300)]
    table = {"day": [day.strftime(form) for day in days], "y": [day.toordinal() / 365 for day in days]}
    train_table(table).save(tmp_path / "m.json")
    written_in_full = {"day": [day.isoformat() for day in days]}
    for new in (table, written_in_full):
        assert_allclose(adaline.load(tmp_path / "m.json").predict(new), table["y"], atol=1e-6)


@pytest.mark.parametrize("form", [*dict(FORMATS), "%B %Y", "%Y-%m", "%H:%M", "%d. %m. %Y"])
def test_every_form_is_recognised(form):
    moments = [datetime(2019, 1, 1) + timedelta(hours=101 * i) for i in range(200)]
    assert train_table({"at": [moment.strftime(form) for moment in moments], "y": Y[:200]}).features[0] == "at"


def test_what_is_no_date():
    cells = ["1.2.10", "2019-20", "2021-02-30", "13/13/2020", "25:30", "10-20", "May", "Mayor 2020", "3:2", None]
    assert np.isnan(parse_dates(pl.Series(cells))).all()


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%y/%m/%d", "%d %B %Y", "polars", "pandas"])
def test_trend_weekday_and_month_are_learnt(tmp_path, small_chunks, form):
    cells = {"polars": pl.Series(DAYS), "pandas": pd.Series(pd.to_datetime(DAYS)).dt.tz_localize("Asia/Tokyo")}.get(
        form
    )
    table = {"day": [day.strftime(form) for day in DAYS] if cells is None else cells, "y": Y}
    train_table(table).save(tmp_path / "m.json")
    model = adaline.load(tmp_path / "m.json")
    assert len(model.features) == 1 + 7 + 12 and "day:weekday=Sat" in model.features
    assert_allclose(model.predict(table), Y, atol=1e-5)
    assert_allclose(model.predict({"day": ["2021-07-03"]}), [9.14 + 3 - 2], atol=1e-5)


def test_the_order_may_be_settled_late_and_is_remembered(tmp_path, small_chunks):
    hours = [datetime(2020, 3, 1) + timedelta(hours=hour) for hour in range(24 * 13)]
    frame = pl.DataFrame(
        {"at": [f"{hour:%d/%m/%Y %H:%M}" for hour in hours], "y": [h.day + (h.hour == 8) for h in hours]}
    )
    frame.write_csv(tmp_path / "t.csv")
    model = train_table(tmp_path / "t.csv", alpha=0)
    assert len(model.features) == 1 + 7 + 24
    assert_allclose(model.predict({"at": ["02/03/2020 08:00"]}), [3])
    with pytest.raises(InputError, match="row 1, column 'at': '03/25/2020' is not a date"):
        model.predict({"at": ["03/25/2020"]})

    with pytest.raises(InputError, match=r"whether the day or the month comes first.*date_order='dmy'"):
        train_table(frame[:-24])
    assert train_table(frame[:-24], date_order="dmy").summary["r2"] > 0.99
    with pytest.raises(InputError, match="day first and others with the month first"):
        train_table(pl.concat([frame, pl.DataFrame({"at": ["03/25/2020"], "y": [1]})]))


def test_a_model_that_saw_no_order_does_not_guess_one():
    with pytest.raises(InputError, match="'03/04/2020'"):
        train_table({"day": pl.Series(DAYS), "y": Y}).predict({"day": ["03/04/2020"]})


def test_only_what_varies_becomes_a_feature():
    months = [f"{2015 + i // 12}-{i % 12 + 1:02}" for i in range(60)]
    assert len(train_table({"month": months, "y": Y[:60]}).features) == 1 + 12
    times = train_table({"time": [f"{9 + i % 3}:{i:02}" for i in range(60)], "y": Y[:60]})
    assert times.features == ["time", "time:hour=9", "time:hour=10", "time:hour=11"]


def test_durations_are_not_times_of_day():
    laps = [f"{10 + i // 60}:{i % 60:02}" for i in range(700)] + ["25:30"]
    assert train_table({"lap": laps, "a": range(701), "y": Y[:701]}).features == ["a"]


def test_gaps_and_unseen_months_get_a_prediction():
    model = train_table({"day": [None, *map(str, DAYS[1:150])], "y": [50.0, *Y[1:150]]}, alpha=0)
    assert model.features[-1] == "day=(missing)"
    assert_allclose(model.predict({"day": [None, "2019-08-01"]}), [50, 2.12], atol=1e-4)


@pytest.mark.parametrize("gap", ["0000-00-00", "  /  /    ", "Unknown", "-"])
def test_marks_of_a_missing_date(gap):
    model = train_table({"day": [gap if i % 3 == 0 else str(day) for i, day in enumerate(DAYS)], "y": Y})
    assert model.features[0] == "day" and model.features[-1] == "day=(missing)"
