"""What can go wrong. A file that is missing, exists already or cannot be written raises Python's own `OSError`."""


class Error(Exception):
    """The base of this package's exceptions. The message names the place and the cause."""


class ArgumentError(Error, ValueError):
    """The data or the options cannot be used."""


class CorruptError(Error):
    """A file is damaged or cut short, or is not within its tolerance of the source."""


class UnsupportedError(Error):
    """The input may be sound, but this version cannot handle it."""


class LimitError(Error):
    """The input passes a stated limit, or does not fit the memory."""


class DeviceError(Error):
    """The GPU is missing, failed or gave a wrong result, and `no_fallback` was set."""
