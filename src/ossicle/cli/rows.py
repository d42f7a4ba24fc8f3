"""Rows on standard output, as they come."""

import os
import re
import sys

from ossicle.errors import OutputError
from ossicle.runtime.formats import printable


def emit(text: str) -> None:
    """UTF-8 into a pipe or a file; to a terminal, with no control codes from a user's names."""
    from ossicle.runtime.formats import encode

    try:
        if sys.stdout.isatty():
            print(re.sub(r"[^\t\n]+", lambda match: printable(match[0]), text), end="")
        else:
            sys.stdout.buffer.write(encode(text))
        sys.stdout.flush()
    except BrokenPipeError:
        raise  # the reader, such as `head`, has had enough, and Typer ends quietly
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or it fails again at exit
        raise OutputError(f"The results cannot be written ({error.strerror}).") from error
