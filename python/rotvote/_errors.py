"""The exceptions."""

import errno
from pathlib import Path


class Error(Exception):
    """Why a call failed. The engine that raised it is still usable."""


class InputError(Error, ValueError):
    """An array or an option held something that the job cannot use.

    `argument` is its name, and `row` the first row at fault, if the fault lies in one.
    """

    def __init__(self, message: str, argument: str = "", row: int | None = None) -> None:
        super().__init__(message)
        self.argument, self.row = argument, row


class UnavailableError(Error, RuntimeError):
    """The device cannot be used. The message says what to do."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed. Other libraries' caches may hold the memory: see `torch.cuda.empty_cache`."""


class DriverError(Error, RuntimeError):
    """The CUDA driver refused a call, with this `code`."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


class FileError(Error, OSError):
    """The file at `path` could not be read or written."""

    def __init__(self, message: str, path: Path | None = None) -> None:
        super().__init__(message)
        self.path = path


class MissingFileError(FileError, FileNotFoundError):
    """There is no file at `path`."""

    def __init__(self, message: str, path: Path | None = None) -> None:
        super().__init__(message, path)
        self.errno = errno.ENOENT
