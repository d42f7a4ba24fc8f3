"""Writing files so that an accident leaves the old content or the new, never half of one."""

import contextlib
import errno
import json
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from ossicle.errors import OutputError

TEMPORARY_PREFIX = ".ossicle-tmp-"
_REPEAT = "repeat the command"


def unwritable(path: object, error: OSError, then: str = _REPEAT) -> OutputError:
    """`then` is what to do once a full disk has room again."""
    full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    remedy = f"Free some space, then {then}" if full else "Write somewhere else"
    return OutputError(f"{path}: cannot be written ({error.strerror}). {remedy}.")


@contextlib.contextmanager
def replacing(path: Path, then: str = _REPEAT) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, and rename it to `path` if all goes well."""
    temporary = path.with_name(f"{TEMPORARY_PREFIX}{uuid.uuid4().hex}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        temporary.replace(path)
    except OSError as error:
        raise unwritable(path, error, then) from error
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def to_json(record: object) -> bytes:
    """Not msgspec's JSON, which refuses a file name that is not Unicode."""
    return json.dumps(msgspec.to_builtins(record)).encode()


@contextlib.contextmanager
def staging(contents: Mapping[Path, bytes | str], then: str = _REPEAT) -> Iterator[None]:
    """Write files that belong together; text as UTF-8.

    The body runs once all are on the disk, and they then get their names, in order.
    """
    with contextlib.ExitStack() as stack:
        for path, content in reversed(list(contents.items())):
            temporary = stack.enter_context(replacing(path, then))
            temporary.write_bytes(content.encode() if isinstance(content, str) else content)
        yield


def write_all(contents: Mapping[Path, bytes | str]) -> None:
    with staging(contents):
        pass


def write(path: Path, content: bytes | str) -> None:
    write_all({path: content})
