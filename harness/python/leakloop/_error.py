"""What a loop raises."""

# In the order of their numbers, which double as exit statuses.
VERDICTS = ("clean", "leak", "error", "inconclusive")


class LeakError(AssertionError):
    """A loop was not clean. The message is the finding.

    `verdict` is "leak", "inconclusive" or "error".
    """

    __module__ = "leakloop"

    def __init__(self, message: str, verdict: str = "error") -> None:
        super().__init__(message)
        self.verdict = verdict


def quoted(name: str) -> str:
    """For a message. GitHub's runner would obey the bracket after two hashes."""
    return repr(name).replace("##[", "##\\x5b")


def hide_our_frames(failure: LeakError) -> None:
    """For before a bare `raise`, which adds no frame. Python 3.10 puts the catching one back."""
    if failure.__traceback__:
        failure.__traceback__.tb_next = None
    failure.__traceback__ = None
