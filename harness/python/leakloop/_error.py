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
