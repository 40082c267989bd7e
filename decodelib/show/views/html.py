"""Builds HTML. Every plain string is escaped here, so no view can turn a token into markup."""

import base64
import json
from collections.abc import Iterable
from html import escape
from typing import Any

from decodelib.show.labels import visible

# A line ends after each of these, and the browser is sent a line only once, for all its frames.
BLOCKS = {"div", "p", "table", "tr", "details", "svg"}


class Html(str):
    """Markup that `tag` has made, and will not escape again."""


Content = str | None | Iterable["Content"]


def join(*contents: Content) -> Html:
    """Text, markup and lists of them, one after another. None stands for nothing."""
    parts: list[str] = []
    for content in contents:
        if isinstance(content, Html):
            parts.append(content)
        elif isinstance(content, str):
            parts.append(escape(visible(content)))
        elif content is not None:
            parts.append(join(*content))
    return Html("".join(parts))


def tag(name: str, /, *contents: Content, kind: str | None = None, **attributes: Any) -> Html:
    """An element. `kind` is its CSS class, and data_set="x" becomes data-set="x"."""
    opening = f'{name} class="{escape(kind)}"' if kind else name
    for key, value in attributes.items():
        if value is not None:
            opening += f' {key.replace("_", "-")}="{escape(visible(str(value)))}"'
    ending = "\n" if name in BLOCKS else ""
    return Html(f"<{opening}>{join(*contents)}</{name}>{ending}")


def kinds(**flags: object) -> str:
    """The CSS classes whose flags are set."""
    return " ".join(name for name, is_set in flags.items() if is_set)


def sets(**controls: int) -> dict[str, Any]:
    """Attributes that make a click move these controls. A menu takes its option's number."""
    return {"data_set": " ".join(f"{name}={value}" for name, value in controls.items())}


def calls(action: str, **arguments: int) -> dict[str, Any]:
    """Attributes that make a click call one of the explorer's `clicks`."""
    return {"data_call": json.dumps([action, arguments])}


def current(is_current: bool) -> dict[str, Any]:
    """Attributes for the selected item, which is kept in view when its box scrolls."""
    return {"aria_current": "true" if is_current else None}


def share(fraction: float) -> str:
    """A CSS length."""
    return f"{100 * fraction:.1f}%"


def scroller(name: str, *contents: Content, kind: str = "", lines: int | None = None) -> Html:
    """A box that scrolls, by keyboard too, once it is too wide or over so many lines high."""
    style = f"--lines:{lines}" if lines else None
    reachable = {"role": "group", "aria_label": name, "tabindex": 0}
    return tag("div", contents, kind=f"scroller {kind}".strip(), style=style, **reachable)


def side_by_side(*panels: Content) -> Html:
    """Columns, which stack on a narrow screen."""
    return tag("div", (tag("div", panel) for panel in panels), kind="columns")


def verdict(*contents: Content) -> Html:
    """The line that says what a view comes to."""
    return tag("p", contents, kind="verdict")


def key(*contents: Content) -> Html:
    """Small print on how to read a view."""
    return tag("p", contents, kind="key")


def note(text: str) -> Html | None:
    """Something to know about this input, if there is anything."""
    return tag("p", text, kind="note") if text else None


def table(header: Iterable[Content], rows: Iterable[Content], kind: str) -> Html:
    titles = [tag("th", title, scope="col") if title else tag("td") for title in header]
    return tag("table", tag("thead", tag("tr", titles)), tag("tbody", rows), kind=kind)


def row(name: Content, *cells: Content, **attributes: Any) -> Html:
    """A table's row, under the name by which a screen reader announces its cells."""
    return tag("tr", tag("th", name, scope="row"), (tag("td", c) for c in cells), **attributes)


def image(content: bytes, image_type: str, description: str, **attributes: Any) -> Html:
    address = f"data:image/{image_type};base64,{base64.b64encode(content).decode()}"
    return Html(tag("img", src=address, alt=description, **attributes).replace("</img>", "\n"))


def code_panel(title: str, code: str) -> Html:
    """Folded code, with a button that copies it exactly."""
    listing = tag("pre", Html(escape(code).replace("\n", "&#10;")))
    button = tag("button", "Copy", type="button", data_copy="", aria_label=f"Copy {title}")
    return tag("details", tag("summary", title), button, listing)
