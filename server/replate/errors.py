class ReplateError(Exception):
    """A failure that the user can cure. The message is one line that names the file, the frame and the cure."""


class Cancelled(ReplateError):
    """The job was stopped on request."""


class UsageError(ReplateError):
    """The request is wrong in itself, whatever the files hold."""
