"""Refusals that every door reports as `{code, message}`."""


class MasheevError(Exception):
    """A request that was refused. Nothing changed, and `message` is safe to show to whoever asked."""

    status = 400

    def __init__(self, code: str, message: object, *, retry_after: int | None = None) -> None:
        self.code = code
        self.retry_after = retry_after
        super().__init__(message)

    @property
    def message(self) -> str:
        """Translated when it is read, which is where the visitor's language is active."""
        return str(self.args[0])


class BadInput(MasheevError):
    status = 400


class NotAuthenticated(MasheevError):
    status = 401


class Forbidden(MasheevError):
    status = 403


class NotFound(MasheevError):
    status = 404


class Conflict(MasheevError):
    status = 409


class TooLarge(MasheevError):
    status = 413


class TooMany(MasheevError):
    status = 429


class Unavailable(MasheevError):
    status = 503
