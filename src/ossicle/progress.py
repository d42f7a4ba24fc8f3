"""How the library, which never prints, tells its caller what is going on."""

from collections.abc import Callable

import msgspec


class Step(msgspec.Struct, frozen=True):
    """`done` of the `total` units of `task` are finished; `total` is None where unknown."""

    task: str
    done: float
    total: float | None


class Note(msgspec.Struct, frozen=True):
    """One line for the user: a fact about the job, or a warning."""

    text: str
    warning: bool = False


Progress = Callable[[Step | Note], None]


def silent(update: Step | Note) -> None:
    """The default `Progress`: ignore everything."""
