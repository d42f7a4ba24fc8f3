"""The time of day at which a recording began, as its recorder put it in the file's name."""

import contextlib
import re
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

from ossicle.errors import SettingsError

_OFFSET = r"([+-])(\d{1,2}):?(\d\d)?"
# From the end of the name, since a prefix may hold digits too.
_STAMP = re.compile(
    r"(?<!\d)(?P<day>(?:19|20)\d\d-?\d\d-?\d\d)[_$T -](?P<time>\d\d[-.:]?\d\d[-.:]?\d\d)"
    r"(?P<triggered>T)?(?:_?\(?(?P<zone>Z|[+-][01]\d:?[0-5]\d)\)?)?$",
    re.IGNORECASE,
)
# Old AudioMoths: Unix time in hexadecimal, from 2016 to 2038, which no date such as 20240501 is.
_UNIX = re.compile(r"(5[7-9A-F]|[67][\dA-F])[\dA-F]{6}", re.IGNORECASE)
_AUDIOMOTH_ZONE = re.compile(rb"Recorded at [\d:/ ]{19} \(UTC([-+\d:]*)\)")


def parse_offset(text: str) -> timezone:
    """An offset from UTC such as "+2", "-03:30", "+0100" or "Z"."""
    text = text.strip().upper().removeprefix("UTC")
    if text in ("", "Z", "0"):
        return UTC
    match = re.fullmatch(_OFFSET, text if text[0] in "+-" else f"+{text}")
    if match is None or int(match[2]) > 14 or int(match[3] or 0) > 59:
        raise SettingsError(f"{text!r} is not an offset from UTC. Write it as +02:00 or -03:30.")
    offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
    return timezone(-offset if match[1] == "-" else offset)


def has_stamp(path: Path) -> bool:
    return _named_time(path.stem) is not None


def is_triggered(path: Path) -> bool:
    """Whether an AudioMoth cut the quiet out of this file, so that its times are not the day's."""
    match = _STAMP.search(path.stem)
    return bool(match and match["triggered"])


def started_at(path: Path, zone: timezone | None = None) -> datetime | None:
    """None if the name does not say. It has a zone if the name, the file or `zone` gives one."""
    began = _named_time(path.stem)
    if began is None or began.tzinfo:
        return began
    with contextlib.suppress(OSError, SettingsError):
        if path.is_file():
            with path.open("rb") as file:
                if comment := _AUDIOMOTH_ZONE.search(file.read(1024)):
                    zone = parse_offset(comment[1].decode())
    return began.replace(tzinfo=zone)


def _named_time(stem: str) -> datetime | None:
    if _UNIX.fullmatch(stem):
        return datetime.fromtimestamp(int(stem, 16), UTC)
    match = _STAMP.search(stem)
    if match is None or match["triggered"]:
        return None
    day, time = (re.sub(r"\D", "", match[part]) for part in ("day", "time"))
    try:
        zone = parse_offset(match["zone"]) if match["zone"] else None
        return datetime.fromisoformat(f"{day}T{time}").replace(tzinfo=zone)
    except ValueError, SettingsError:
        return None
