"""Prints each subcommand's arguments and flags, one a line, from the help of the command that it is given."""

import re
import subprocess
import sys


def help_of(*words: str) -> str:
    return subprocess.run(
        [*sys.argv[1:], *words, "--help"], check=True, stdout=subprocess.PIPE, encoding="utf-8"
    ).stdout


listed = help_of().split("Commands:\n")[1].split("\n\n")[0]
for command in sorted(set(re.findall(r"^  (\w+)", listed, re.MULTILINE)) - {"help"}):
    # An entry starts with its name, and its description is indented further if it has lines of its own.
    _, *parts = re.split(r"^ {2,6}(?:-\w, )?(--[\w-]+(?: <\S+>)?|<\S+>)", help_of(command), flags=re.MULTILINE)
    entries = [
        " ".join([name, *re.findall(r"\[default: [^]]*\]", text)])
        for name, text in zip(parts[::2], parts[1::2], strict=True)
    ]
    print("rotvote", command, *(entry for entry in entries if entry[0] == "<"))
    for flag in sorted(entry for entry in entries if entry[0] == "-" and entry != "--help"):
        print("rotvote", command, flag)
