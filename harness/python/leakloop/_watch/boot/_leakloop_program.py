"""Tells the watched program from the tools that it starts. program.c does so for native ones."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

_FILES_VARIABLE = "LEAKLOOP_STEP_FILES"
PACKAGE = __file__.rpartition("_watch" + os.sep)[0]
_STANDARD = (os.path.dirname(os.__file__) + os.sep, "<frozen ")


def _is_in_package(file: str) -> bool:
    return "/site-packages/" in file or "/dist-packages/" in file


def is_standard(file: str) -> bool:
    return file.startswith(_STANDARD) and not _is_in_package(file)


def is_installed(file: str) -> bool:
    is_command = os.path.dirname(file).endswith("/bin") and not file.endswith(".py")
    return is_command or is_standard(file) or _is_in_package(file)


def _defines(code: "CodeType", function: str) -> bool:
    inner = [each for each in code.co_consts if type(each) is type(code)]
    return any(each.co_name == function or _defines(each, function) for each in inner)


def _is_named_in_command(main: dict[str, object]) -> bool:
    module = getattr(main.get("__spec__"), "name", "").removesuffix(".__main__")
    name = module or os.path.basename(str(main.get("__file__")))
    return name in os.environ.get("LEAKLOOP_WATCH", "").split("/")


class Program:
    """What this process has run so far, as far as it bears on a bare name such as `update`."""

    def __init__(self, function: str) -> None:
        self.defining_files: list[str] = []  # of those that are not installed
        self._function = function
        self._inherited = set(os.environ.get(_FILES_VARIABLE, "").splitlines())
        self._passed_on: set[str] = set()
        self._is_watched = False

    def note_module(self, code: "CodeType", variables: dict[str, object]) -> None:
        file, is_main = code.co_filename, variables.get("__name__") == "__main__"
        is_own = not is_installed(file) and (is_main or not file.startswith("<"))
        if not self._inherited and (is_own or (is_main and _is_named_in_command(variables))):
            self._is_watched = True
        if is_own and _defines(code, self._function):
            self.defining_files.append(file)
            if self.may_step_in(file):
                self.pass_on(file)

    def may_step_in(self, file: str) -> bool:
        if not self._is_watched and self._inherited:
            self._is_watched = os.path.realpath(file) in self._inherited
        return self._is_watched

    def pass_on(self, file: str) -> None:
        """A process that this one starts is then watched only if it runs such a file too."""
        if file not in self._passed_on:
            files = {*os.environ.get(_FILES_VARIABLE, "").splitlines(), os.path.realpath(file)}
            # There is a limit to the size of a program's environment.
            if len(self._passed_on) < 32:
                os.environ[_FILES_VARIABLE] = "\n".join(sorted(files))
            self._passed_on.add(file)
