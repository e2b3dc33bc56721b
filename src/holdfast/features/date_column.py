"""A column of dates as features, by the clock of the place where they were written."""

import re
from dataclasses import dataclass
from typing import Literal
from zoneinfo import available_timezones

import numpy as np
import pandas as pd

from holdfast.base.groups import Floats
from holdfast.errors import warn
from holdfast.features.number_column import SHARE_TO_WARN_OF, NumberColumn, and_others
from holdfast.tables.cells import first_of
from holdfast.tables.dates import ISO, Times, as_datetimes, read_times

_PARTS = ("time", "season_sine", "season_cosine", "weekday", "hour")
HOUR = _PARTS.index("hour")
_FORMATS = re.compile(rf"{ISO}|(%d.%m|%m.%d).%[Yy]( %[HI]:%M.*)?|%y/%m/%d")
_YEAR = 365.25 * 86_400


@dataclass(frozen=True)
class Clock:
    """The zone of the training times."""

    # Those that were given, in seconds east of UTC.
    offsets: list[int]
    # Its name, where pandas' type had one.
    zone: str | None

    @classmethod
    def fit(cls, column: pd.Series, times: Times) -> "Clock":
        zone = str(getattr(getattr(column.dtype, "pyarrow_dtype", column.dtype), "tz", None) or "")
        offsets = np.unique(times.offset[~np.isnan(times.offset)]).astype(int).tolist()
        return cls(
            offsets, zone if zone not in ("", "UTC") and zone in available_timezones() else None
        )

    def read(self, column: pd.Series, times: Times) -> Floats:
        """Times with no zone are on training's clock. Others are set to it, if it had just one."""
        aware = ~np.isnan(times.offset)
        if self.zone is None and len(self.offsets) != 1:
            # UTC is how times are stored, and says nothing of the local clock.
            lost = aware & ((times.offset == 0) & (0 not in self.offsets) | (not self.offsets))
            if lost.any():
                had = "several, and never UTC" if self.offsets else "none"
                warn(
                    f"{first_of(column, lost)}, with a time zone, where training had {had}. It is "
                    "read as its clock shows. Convert it if that is not the clock of training."
                )
            return times.clock
        offsets = self.offsets[0] if self.zone is None else _offsets_in(self.zone, times.utc)
        moved = aware & (times.offset != offsets)
        if (local := moved & (times.offset != 0)).any():
            warn(
                f"{first_of(column, local)}, in another time zone than training's, to which it is "
                "converted. If the local hour is what matters, leave out the zone."
            )
        return np.where(moved, times.utc + offsets, times.clock)


@dataclass(frozen=True)
class DateColumn:
    """Time itself, and the place in the year, the week and the day, each as a number."""

    name: str
    format: str
    parts: list[NumberColumn]
    # With none, times are read by the clock of UTC.
    clock: Clock | None
    # The last of the hundred years that two digits stand for.
    last_year: int
    kind: Literal["date"] = "date"

    def __post_init__(self) -> None:
        if not _FORMATS.fullmatch(self.format) or tuple(p.name for p in self.parts) != _PARTS:
            raise ValueError("not the format and the parts of a date")

    @classmethod
    def fit(cls, column: pd.Series, form: str) -> "DateColumn":
        times = read_times(column, form)
        parts = zip(_PARTS, _parts(times.clock).T, strict=True)
        fitted = [NumberColumn.of(name, values, curved=True) for name, values in parts]
        return cls(str(column.name), form, fitted, Clock.fit(column, times), times.last_year)

    @property
    def widths(self) -> tuple[int, int]:
        return len(self.parts), sum(part.widths[1] for part in self.parts)

    @property
    def has_hours(self) -> bool:
        low, high = self.parts[HOUR].span
        return low < high

    def read(self, column: pd.Series) -> Floats:
        times = read_times(column, self.format, self.last_year)
        return _parts(times.utc if self.clock is None else self.clock.read(column, times))

    def doubt(self, column: pd.Series, numbers: Floats) -> str | None:
        """New rows are meant to come later, so only a long way out is far."""
        (low, high), time = self.parts[0].span, numbers[:, 0]
        far = np.maximum(low - time, time - high) > max(high - low, 2 * _YEAR)
        if far.mean() < SHARE_TO_WARN_OF:
            return None
        first, last = np.datetime_as_string(np.array([low, high]).astype("datetime64[s]"), "D")
        return (
            f"{first_of(column, far)}{and_others(far)}, far outside its range in training, {first} "
            f"to {last}. Check the year: the model learned nothing of such dates."
        )


def _parts(seconds: Floats) -> Floats:
    dates = as_datetimes(seconds)
    season = 2 * np.pi * dates.day_of_year.to_numpy(dtype=float) / 365.25
    parts = [seconds, np.sin(season), np.cos(season), dates.day_of_week, dates.hour]
    return np.column_stack(parts).astype(float)


def _offsets_in(zone: str, utc: Floats) -> Floats:
    return read_times(pd.Series(as_datetimes(utc).tz_localize("UTC").tz_convert(zone)), ISO).offset
