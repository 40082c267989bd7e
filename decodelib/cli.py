"""The `decodelib` command."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

SERVERS = ("lab", "hub")  # they hand whatever follows -- to Jupyter


def building(commands: Any, name: str, about: str) -> argparse.ArgumentParser:
    """A command that makes something in DIR out of lesson sources."""
    command = commands.add_parser(name, help=about)
    command.add_argument("folder", type=Path, metavar="DIR")
    command.add_argument("--from", dest="sources", type=Path, help="your own folder of sources")
    command.add_argument(
        "--only", nargs="*", default=[], metavar="START", help="the names that begin like this"
    )
    return command


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(prog="decodelib", description="A course on decoding.")
    commands = root.add_subparsers(dest="command", required=True)

    lab = commands.add_parser(
        "lab",
        help="copy or upgrade the lessons in a folder, and open JupyterLab there",
        epilog="Anything after -- goes to JupyterLab: decodelib lab -- --port 9000",
    )
    lab.add_argument("folder", nargs="?", type=Path, default=Path("my-lessons"), metavar="DIR")
    lab.add_argument("--copy-only", action="store_true", help="do not start JupyterLab")

    hub = commands.add_parser("hub", help="the same, as JupyterHub's server for one student")
    hub.add_argument("folder", nargs="?", type=Path, default=Path("~/lessons"), metavar="DIR")

    download = commands.add_parser("download", help="fetch models, or repair damaged ones")
    download.add_argument("names", nargs="*", metavar="MODEL", help="default: gpt2")
    download.add_argument(
        "--all", action="store_true", dest="every", help="all the lessons' models"
    )
    download.add_argument(
        "--to", type=Path, metavar="DIR", help="copy them to a folder to hand round"
    )

    commands.add_parser("doctor", help="check this installation, and say how to fix it")

    building(commands, "homework", "lay out an nbgrader course of the exercises")
    notebooks = building(commands, "notebooks", "test lesson sources, and build their notebooks")
    notebooks.add_argument("--replace", action="store_true", help="overwrite notebooks in DIR")
    site = building(commands, "site", "run the lessons, and save them as a website")
    site.add_argument("--title", default="From logits to text")

    colab = commands.add_parser("colab", help="write the lessons' edition for Google Colab")
    colab.add_argument("folder", type=Path, metavar="DIR")
    colab.add_argument(
        "--install", required=True, metavar="WHERE", help="decodelib's git URL, or a wheel of it"
    )
    colab.add_argument("--notebooks", type=Path, help="your own folder of built notebooks")
    colab.add_argument("--replace", action="store_true", help="overwrite notebooks in DIR")
    return root


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    split = words.index("--") if "--" in words and words[0] in SERVERS else len(words)
    options = vars(parser().parse_args(words[:split]))
    command = options.pop("command")
    if command in SERVERS:
        options["jupyter_options"] = words[split + 1 :]
    try:
        # Imported only now, so that `doctor` runs even when what the others need is broken.
        return importlib.import_module(f"decodelib.commands.{command}").run(**options)
    except (OSError, ValueError) as error:
        print(f"decodelib {command}: {error}", file=sys.stderr)
        return 1
