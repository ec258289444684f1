"""srefuse: speaker verification and score fusion."""

import gc
import importlib
import sys

from srefuse.errors import run_program, unknown

# A command is the module of its name in this package, with main(arguments). It is imported only when called.
COMMANDS = {
    "run": "run the recipe",
    "ablate": "run variants of a configuration and compare them",
    "init": "make a copy of the recipe to edit",
    "evaluate": "error rates and costs of score files",
    "fuse": "train or apply a combiner of score files",
    "export": "write a finished run's models as one movable folder",
    "enroll": "store a speaker in an exported model",
    "list": "list the enrolled speakers",
    "remove": "remove an enrolled speaker",
    "verify": "decide whether audio is of an enrolled speaker",
    "identify": "say which enrolled speaker audio is of, if any",
    "adapt": "fit an exported model to a new place, from unlabelled audio",
    "score": "score a list of trials with an exported model",
    "embed": "write one vector for each recording",
}


def dispatch() -> int | None:
    name, *arguments = sys.argv[1:] or ["--help"]
    if name in ("-h", "--help"):
        print(f"usage: srefuse COMMAND [--help] ...\n\n{__doc__}\n")
        print("\n".join(f"  {command:<10}{summary}" for command, summary in COMMANDS.items()))
        return 0
    if name not in COMMANDS:
        raise unknown("command", name, COMMANDS)
    gc.disable()  # imports make next to no garbage, and a tenth of their time would go to looking for it
    try:
        command = importlib.import_module(f"srefuse.cli.{name}")
    finally:
        gc.enable()
    return command.main(arguments)


def main() -> None:
    run_program(dispatch)
