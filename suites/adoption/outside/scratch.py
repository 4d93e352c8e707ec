"""Copies of the source tree as it is now, and a user's environment to work on them in."""

import os
import subprocess
from pathlib import Path

SOURCE = Path(os.environ["SOURCE"])

# What would tie a command to the checkout, its build, or the CI job that runs these tests.
FOREIGN = (
    "LEAKLOOP_",
    "GIT_",
    "GITHUB_",
    "CI_",
    "CK_",
    "MESON_",
    "LD_",
    "PYTHONPATH",
    "MALLOC_PERTURB_",
)
FIXED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "leakloop tests",
    "GIT_AUTHOR_EMAIL": "",
    "GIT_COMMITTER_NAME": "leakloop tests",
    "GIT_COMMITTER_EMAIL": "",
    "CFLAGS": "-O0",  # Compiling is most of what these tests cost.
}


def users_environment(**variables: object) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN)}
    return inherited | FIXED | {name: str(value) for name, value in variables.items()}


def run(folder: Path, *command: object, status: int = 0, **variables: object) -> str:
    """Returns all output, in order."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=folder,
        env=users_environment(**variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if done.returncode != status:
        raise AssertionError(f"{command} gave {done.returncode}, not {status}:\n{done.stdout}")
    return done.stdout


def commit_source(repository: Path) -> Path:
    """Makes a new repository of all that .gitignore allows. SOURCE need not be one itself."""
    run(repository.parent, "git", "init", "--quiet", repository)
    run(SOURCE, "git", f"--git-dir={repository}/.git", "--work-tree=.", "add", "--all")
    run(repository, "git", "commit", "--quiet", "--message=The tree under test")
    run(repository, "git", "reset", "--quiet", "--hard")
    return repository
