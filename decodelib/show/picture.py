"""A still picture in a notebook: it is saved with the notebook, and needs no kernel."""

from uuid import uuid4

from IPython.display import display, update_display

from decodelib.show.theme import style_sheet
from decodelib.show.views.html import Content, Html, image, scroller, tag

WIDTH = 860  # of a figure, in CSS pixels


class Picture:
    """HTML, and a line of text that says what it is."""

    styles: tuple[str, ...] = ("views",)

    def __init__(self, html: Content, description: str) -> None:
        self.html, self.description, self.id = html, description, f"picture-{uuid4().hex}"

    def bundle(self) -> dict[str, str | bytes]:
        # mathjax_ignore keeps the page's maths typesetter away from tokens such as $$.
        kind = f"decodelib-view decodelib-still mathjax_ignore {self.id}"
        style = tag("style", Html(style_sheet(*self.styles)))
        return {
            "text/html": tag("div", style, self.html, kind=kind),
            "text/plain": self.description,
        }

    def update(self, html: Content) -> None:
        """Change the picture wherever it is shown."""
        self.html = html
        update_display(self.bundle(), raw=True, display_id=self.id)

    def _ipython_display_(self) -> None:
        # nbval compares what is displayed, but not updates, and last digits differ by machine.
        display({"text/plain": self.description}, raw=True, display_id=self.id)
        self.update(self.html)


def figure(content: bytes, image_type: str, description: str) -> Html:
    """An image, dark on white. It scrolls where shrinking would make its text too small."""
    picture = image(content, image_type, description, kind="figure", width=WIDTH)
    return scroller("Figure", picture)
