"""What a notebook keeps of an explorer: its last picture, and how to bring it back."""

import sys
from collections.abc import Callable

from IPython.display import display

from decodelib.show.live.timer import Timer
from decodelib.show.picture import Picture
from decodelib.show.views.html import Html, join, tag

ON_COLAB = "google.colab" in sys.modules
RUN_ALL = "Run all in the Runtime menu" if ON_COLAB else "Run All Cells in the Run menu"
NOT_LIVE = f"This is a saved picture. To make it live, choose {RUN_ALL}."
QUIET_SECONDS = 0.5  # after the last change


class SavedPicture(Picture):
    """It is hidden for as long as the live explorer is on the page."""

    styles = ("views", "lessons", "saved")

    def __init__(self, description: str, draw: Callable[[], Html]) -> None:
        super().__init__(None, description)
        self.draw, self.timer = draw, Timer(self.refresh)

    def show(self) -> None:
        self.html = self._latest()
        display(self)

    def refresh_soon(self) -> None:
        if self.html is not None:  # or else it has never been shown
            self.timer.start(QUIET_SECONDS)

    def refresh(self) -> None:
        if self.html is not None and (html := self._latest()) != self.html:
            self.update(html)

    def _latest(self) -> Html:
        return join(tag("p", NOT_LIVE, kind="note not-live"), self.draw())
