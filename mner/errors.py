"""The errors that mner raises for a bad input or setup. No message holds record text."""


class MnerError(Exception):
    """A failure that the user can act on. The command line prints it as one line."""


class AnnotationError(MnerError):
    """`annotate` could not answer its record. `code` is that of a streamed `RecordError`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


class ServerError(MnerError):
    """The server could not be reached, or ended the call."""
