"""libleakloop's functions and structs, as leakloop.h and drivers/ declare them."""

import ctypes
import functools
import os
import shlex
import sys
from collections.abc import Callable
from ctypes import c_bool, c_char_p, c_double, c_int, c_size_t, c_uint64, c_void_p

from leakloop._error import LeakError

BINDING_VERSION = 13

# What a sample is good for, as schedule.h has it.
START_UP = 16
GROWING, VERDICT_NEAR, WINDOW_ENDS, START_UP_ENDS, AFTER_START_UP = 1, 2, 4, 8, 16
# What an inspection is for, as decision.h has it.
INSPECTION_NEEDED, INSPECTION_OF_GRAPHS = 2, 3
COLLECT_YOUNG = 1
GRAPHS_MADE, GRAPHS_USED, GRAPH_WASTED = range(3)

Agree = ctypes.CFUNCTYPE(c_int, c_void_p, c_int)
Callback = ctypes.CFUNCTYPE(None)
PackageCallback = ctypes.CFUNCTYPE(c_int, c_int)
DONE, INTERRUPTED, FAILED = 1, 2, 3

# How many of the collector's lists, as tracked.h has it.
YOUNG_OBJECTS, UNFROZEN_OBJECTS, ALL_OBJECTS = 2, 3, 4


class Options(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("iterations", c_uint64),
        ("warmup", c_uint64),
        ("horizon", c_uint64),
        ("allowed_growth", c_double),
        ("cap", c_uint64),
        ("time_limit", c_double),
        ("settle", c_void_p),
        ("settle_context", c_void_p),
        ("labels", c_char_p),
        ("suppressions", c_char_p),
        ("expect_leak", c_bool),
        ("agree", Agree),
        ("agree_context", c_void_p),
        ("quick", c_bool),
        ("patience", c_uint64),
        ("vendored", c_char_p),
        ("peak_limit", c_uint64),
    )


class Gauge(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("read", c_void_p),
        ("context", c_void_p),
        ("unit", c_int),
        ("shown_only", c_bool),
        ("why_not", c_char_p),
        ("read_capacity", c_void_p),
        ("reserved_from", c_char_p),
        ("capacity", ctypes.c_int64),
        ("read_peak", c_void_p),
        ("is_high_water", c_bool),
    )


class WatchSubject(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("labels", c_char_p),
        ("step", c_char_p),
        ("worker_of", c_int),
        ("is_restart", c_bool),
        ("certainty", c_int),
    )


class LargeHolder(ctypes.Structure):
    _fields_ = (("holder", c_char_p), ("bytes", ctypes.c_int64), ("block", c_size_t))


HOLDER_KINDS = ("lost", "cycle", "held")
HOLDER_FLAGS: tuple[str, ...] = ("is_weak", "has_descriptors", "is_global", "is_chain", "is_object")
HOLDER_FLAGS += ("is_interpreters", "has_not_grown", "evicts", "only_allocates")
MOST_ALLOCATION_STACKS = 16


class HolderStep(ctypes.Structure):
    _fields_ = (
        ("text", c_char_p),
        ("symbol", c_char_p),
        ("function", c_char_p),
        ("file", c_char_p),
        ("line", c_int),
        ("count", c_uint64),
    )


class Holder(ctypes.Structure):
    _fields_ = (
        ("kind", c_int),
        ("steps", ctypes.POINTER(HolderStep)),
        ("step_count", c_size_t),
        ("text", c_char_p),
        ("hint", c_char_p),
        ("key", c_char_p),
        ("expression", c_char_p),
        ("root", c_char_p),
        ("module", c_char_p),
        ("bound", c_uint64),
        ("allocation_stacks", c_size_t * MOST_ALLOCATION_STACKS),
        ("fix", c_size_t),
        ("tape", c_void_p),
        ("identity", c_uint64),
        *((each, c_bool) for each in HOLDER_FLAGS),
    )


class Question(ctypes.Structure):
    _fields_ = (
        ("fixtures", c_void_p),
        ("notes", c_void_p),
        ("note_count", c_size_t),
        ("reserves", c_void_p),
        ("reserve_count", c_size_t),
        ("iterations", c_uint64),
        ("has_garbage", c_bool),
    )


_PROTOTYPES = {
    "begin": (c_void_p, c_char_p, c_void_p),
    "python_next": (c_bool, c_void_p),
    "end": (c_int, c_void_p),
    "verdict_rank": (c_int, c_int),
    "message": (c_char_p,),
    "gauge_add": (c_char_p, c_void_p),
    "gauge_remove": (c_char_p, c_char_p),
    "python_read_frames": (c_bool, c_void_p, c_char_p, c_char_p, c_int, c_int, c_void_p),
    "python_is_library": (c_bool, c_char_p),
    "python_sees": (c_bool, c_void_p, c_void_p),
    "python_fail": (None, c_void_p, c_char_p),
    "python_explain": (None, c_void_p, c_char_p),
    "python_remarks": (c_char_p,),
    "python_causes": (c_char_p,),
    "python_audit_code": (None, c_char_p),
    "python_note_scenario": (None, c_void_p, c_char_p, c_int),
    "python_excuse": (None, c_void_p),
    "python_set_exit_status": (None, c_int),
    "python_occasion": (c_int, c_void_p),
    "python_trace_everything": (None, c_void_p),
    "python_flag_graph": (c_bool, c_void_p, c_char_p),
    "python_watch": (c_void_p, c_void_p, PackageCallback),
    "python_watch_step": (c_bool,),  # A declared argument would be a block in each sample.
    "python_watch_end": (None,),
    "python_watch_discard": (None,),
    "python_parent": (c_int,),
    "python_parents_steps": (c_uint64,),
    "python_note_passes": (None,),
    "python_note_pool_peak": (None, c_char_p, ctypes.c_int64),
    "python_rough_level": (ctypes.c_int64,),
    "python_trace_passes": (None, c_bool),
    "python_explain_passes": (c_bool, c_uint64, c_void_p, c_size_t),
    "python_settle_passes": (None, c_bool, c_bool),
    "python_name_program": (None, c_char_p),
    "python_note_refusal": (None, c_char_p, c_uint64, c_char_p, c_char_p, c_int),
    "python_has_shortage": (c_bool,),
    "python_name_large_holders": (None, c_void_p),
    "python_weigh": (ctypes.c_int64, c_void_p, c_void_p, c_void_p),
    "python_evaluate": (None, c_int),
    "python_hear_code": (None, c_void_p, c_void_p, c_bool),
    "python_start_callback": (c_void_p,),
    "python_raise_callback": (c_void_p,),
    "python_add_source": (None, c_char_p, c_char_p, c_char_p),
    "python_iterations": (c_uint64, c_void_p),
    "python_clear_at_lines": (None, c_void_p),
    "python_line_callback": (c_void_p,),
    "python_as_own_work": (None, Callback),
    "python_call_before_listings": (None, c_void_p),
    "python_weak_instances": (ctypes.py_object, c_void_p, c_int),
    "python_survey": (ctypes.py_object, c_void_p, c_void_p),
    "python_users_code": (ctypes.py_object,),
    "python_count_unfrozen": (c_uint64, c_void_p),
    "python_make_garbage_young": (c_bool, c_void_p),
    "python_free_spare_tuples": (None,),
    "python_search_with": (None, c_void_p, PackageCallback, PackageCallback, c_bool),
    "python_note_graphs": (None, c_void_p, c_int),
    "python_add_fact": (c_bool, c_size_t, c_int),
    "python_add_garbage": (c_bool,),
    "python_watch_containers": (None, c_void_p, c_void_p, c_size_t),
    "python_forget_containers": (None, c_void_p),
    "python_birth": (c_uint64, c_void_p),
    "python_stack": (c_size_t, c_void_p),
    "python_gauge_growth": (c_double, c_void_p, c_char_p),
    "python_blame_gauge": (None, c_void_p, c_char_p, c_size_t, c_double, c_double, c_void_p),
    "python_offer_cupti": (None, c_char_p),
    "python_give_way": (None,),
    "python_skips_gauge": (c_bool, c_char_p),
    "python_uses_device": (c_bool, c_int),
    "python_discard": (None, c_void_p),
    "python_stop": (None, c_void_p),
    "python_site": (c_size_t, c_void_p, c_char_p, c_size_t, c_void_p),
    "python_note_unchecked": (None, c_char_p, c_char_p),
    "python_leaves_out": (c_bool, c_char_p),
    "python_peak_limit": (c_uint64, c_void_p),
    "python_reserve": (c_size_t, c_size_t),
    "python_follows": (c_bool, c_void_p, c_void_p),
    "python_heap_level": (ctypes.c_int64,),
    "python_note_garbage": (None, c_void_p, ctypes.c_int64, c_char_p),
    "python_known_holder": (c_void_p, c_size_t),
    "python_stack_passes": (c_bool, c_size_t, c_char_p),
    "python_frames": (ctypes.py_object, c_size_t),
    "python_source": (ctypes.py_object, c_char_p),
    "python_stack_through": (c_size_t, c_char_p, c_int, c_int),
    "python_stack_from": (c_size_t, c_void_p, c_char_p, c_int, c_char_p, c_size_t, c_size_t),
    "python_set_receiver": (None, c_void_p, c_size_t, c_size_t, c_char_p),
    "python_storage_stack": (c_size_t, c_void_p),
    "python_behind": (c_size_t, c_void_p, c_int, c_void_p, c_size_t),
    "python_tracked_at": (ctypes.py_object, c_size_t),
    "python_show_failure": (None, c_void_p),
    "python_search": (ctypes.py_object, c_void_p, c_void_p),
    "python_arrays": (ctypes.py_object, c_void_p, c_char_p),
    "python_record": (ctypes.py_object, c_void_p, c_void_p),
    "python_set_holder": (None, c_void_p, c_char_p, c_size_t, c_void_p),
    "python_note_on_holders": (None, c_void_p, c_char_p),
}


@functools.cache
def is_loaded() -> bool:
    """Whether the library came in at start-up. Loaded later, it could see nothing."""
    return hasattr(ctypes.CDLL(None), "leakloop_begin")


def launch_advice() -> str:
    return "leakloop run -- " + shlex.join([os.path.basename(sys.executable), *sys.orig_argv[1:]])


@functools.cache
def library() -> ctypes.CDLL:
    """Calls give up the GIL, so that other threads can finish their work before a sample."""
    __tracebackhide__ = True
    if not is_loaded():
        advice = launch_advice().replace("\n", "\\n")
        raise LeakError(f"the meters are not loaded; start the program with: {advice}")
    found = ctypes.CDLL(None)
    version = getattr(found, "leakloop_python_version", None)
    if version is None or version() != BINDING_VERSION:
        raise LeakError(
            f"the package in {os.path.dirname(__file__)} does not match the loaded libleakloop; "
            "use the `leakloop` command that was installed with it"
        )
    return _with_prototypes(found)


@functools.cache
def library_with_gil() -> ctypes.CDLL:
    """For calls that read Python objects."""
    library()
    return _with_prototypes(ctypes.PyDLL(None))


def _with_prototypes(found: ctypes.CDLL) -> ctypes.CDLL:
    for name, (result, *parameters) in _PROTOTYPES.items():
        function = getattr(found, "leakloop_" + name)
        function.restype, function.argtypes = result, parameters
    return found


def as_own_work(work: Callable[[], None]) -> None:
    """What `work` allocates is not counted."""
    failures: list[BaseException] = []

    def guarded() -> None:
        try:
            work()
        except BaseException as failure:
            failures.append(failure)

    library().leakloop_python_as_own_work(Callback(guarded))
    if failures:
        raise failures.pop()


def address_of(function: object) -> int | None:
    return ctypes.cast(function, c_void_p).value  # type: ignore[arg-type]


def encode(text: str) -> bytes:
    """Keeps the bytes of a file name that is not UTF-8. A NUL would cut the text short."""
    text = text.replace("\0", "\\x00")
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="backslashreplace")
