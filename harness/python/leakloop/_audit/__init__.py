"""Audits: loops on the scenarios that nobody wrote a test for. Its parts load on first use."""

from collections.abc import Callable
from typing import Any

from leakloop import _library
from leakloop._error import VERDICTS, LeakError, hide_our_frames


def audit(subject: object, *inputs: object, device: object = None, **options: Any) -> None:
    """Runs a loop on each way of using `subject`, and raises one LeakError with every cause.

    Args:
        subject: An optimizer, scheduler, metric or module, as a class, an instance or a function
            that makes one. Or an autograd.Function, or a function of the inputs.
        inputs: What a module or a function is called with. A metric may do without.
        device: Where the tensors go, such as "cuda".
        options: Those of leakloop.loop(), for every scenario.
    """
    __tracebackhide__ = True
    from leakloop._audit.subjects import subject_of

    try:
        _library.library()
        if why := _check(subject_of(subject, inputs, str(device or "")), options):
            raise LeakError(f"the audit checked nothing: {why}")
    except LeakError as failure:
        hide_our_frames(failure)
        raise


def audit_test(*targets: str, device: object = None, **options: Any) -> Callable[[Any], None]:
    """Returns a pytest test with a case for each class that `leakloop audit` finds in the targets.

    test_memory = leakloop.audit_test("my_package")
    """
    import pytest

    from leakloop._audit.targets import subjects_of

    faults: dict[str, str] = {}
    found = subjects_of(list(targets), str(device or ""), faults.__setitem__)
    cases = [pytest.param(each, id=each.name) for each in found]
    for module, why in faults.items():
        cases.append(pytest.param(None, id=module, marks=pytest.mark.skip(f"{_UNCHECKED}: {why}")))

    def test(subject: Any) -> None:
        __tracebackhide__ = True
        why = _check(subject, options) if _library.is_loaded() else "that needs `pytest --leakloop`"
        if why:
            pytest.skip(f"{_UNCHECKED}: {why}")

    pytest.mark.parametrize("subject", cases)(test)
    return test


_UNCHECKED = "not checked for leaks"


def _check(subject: Any, options: dict[str, Any]) -> str:
    """Returns why it is unchecked, or nothing."""
    __tracebackhide__ = True
    from leakloop._audit import runner

    options = runner.options_for(subject, options)
    tally = runner.audit_subject(subject, lambda scenario: runner.run(subject, scenario, options))
    if tally.failures:
        statuses = (VERDICTS.index(each.verdict) for each in tally.failures)
        verdict = VERDICTS[max(statuses, key=_library.library().leakloop_verdict_rank)]
        raise LeakError("\n".join(each.message for each in tally.failures), verdict)
    return tally.why_unchecked
