"""Writing files so that an accident leaves the old content or the new, never half of one."""

import contextlib
import errno
import json
import uuid
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ossicle.errors import OutputError

TEMPORARY_PREFIX = ".ossicle-tmp-"


def unwritable(path: object, error: OSError) -> OutputError:
    full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    remedy = "Free some space, then use --resume" if full else "Write somewhere else"
    return OutputError(f"{path}: cannot be written ({error.strerror}). {remedy}.")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, and rename it to `path` if all goes well."""
    temporary = path.with_name(f"{TEMPORARY_PREFIX}{uuid.uuid4().hex}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        temporary.replace(path)
    except OSError as error:
        raise unwritable(path, error) from error
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def to_json(record: object) -> bytes:
    """Not msgspec's JSON, which refuses a file name that is not Unicode."""
    return json.dumps(msgspec.to_builtins(record)).encode()


def write(path: Path, content: bytes | str) -> None:
    """Write a whole file; text as UTF-8."""
    with replacing(path) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)
