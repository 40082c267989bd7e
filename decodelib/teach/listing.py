"""Shows the library's real code, so that a lesson never keeps a copy that could drift."""

import inspect
import textwrap
from typing import Any

from IPython.display import display


def titled(thing: Any) -> str:
    """A method's code does not say whose it is, so a comment does."""
    owner = thing.__qualname__.rpartition(".")[0]
    title = f"# In class {owner}:\n" if owner else ""
    return title + textwrap.dedent(inspect.getsource(thing))


def source(*objects: Any) -> None:
    """Display the source of functions, methods or classes, highlighted."""
    names = ", ".join(each.__qualname__ for each in objects)
    show_code("\n\n".join(map(titled, objects)), f"Source of {names}")


def show_code(code: str, description: str) -> None:
    display({"text/markdown": f"```python\n{code}```", "text/plain": description}, raw=True)
