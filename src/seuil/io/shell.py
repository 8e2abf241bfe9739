"""Commands that seuil suggests, written so that they can be pasted."""

import os
import shlex
import subprocess


def shell_command(words: list[str]) -> str:
    """The words, quoted for the user's shell."""
    if os.name != "nt":
        return shlex.join(words)
    return " ".join(f'"{word}"' if set(word) & set("<>") else subprocess.list2cmdline([word]) for word in words)
