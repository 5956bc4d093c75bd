"""Failures that the user can mend. The command prints them with no traceback."""


class CommandError(Exception):
    """The command could not do its job."""

    status = 1


class UsageError(CommandError):
    """The command was given a wrong argument or setting."""

    status = 2
