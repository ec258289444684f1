"""The command that stands in wav.scp where Kaldi could not read a recording, or would take the wrong channel.

Kaldi runs it. This recipe reads the file and the channel back out of it, and starts no process.
"""

import shlex
import sys
from pathlib import Path

from srefuse.files.audio import Source, channel_name

MODULE = " -m srefuse.files.audio "


def wav_command(source: Source) -> str:
    library = shlex.quote(str(Path(__file__).parents[3]))
    return f"PYTHONPATH={library} {shlex.quote(sys.executable)}{MODULE}{shlex.join(filter(None, source))} |"


def source_of(entry: str) -> Source:
    """What an entry of wav.scp names. Only a command that is exactly as `wav_command` writes it is taken apart."""
    program, module, arguments = entry.removesuffix(" |").partition(MODULE)
    if module and entry.endswith(" |") and program.startswith("PYTHONPATH="):
        try:
            words = shlex.split(arguments)
            if len(words) in (1, 2) and shlex.join(words) == arguments and len(shlex.split(program)) == 2:
                return Source(words[0], channel_name(words[1]) if words[1:] else None)
        except ValueError:
            pass  # the command will say what is wrong with it
    return Source(entry)
