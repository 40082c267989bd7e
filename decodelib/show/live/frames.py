"""Frames for a browser to keep: a frame is a view's HTML at one setting of its controls."""

import math
from collections.abc import Iterator
from typing import Any

from decodelib.show.controls.values import Controls, Values, choices, shown_as, values


class Frames:
    """What the browser has been given. frames.js is the other end.

    Frames share most of their lines, so a line is sent once, and a frame is a list of numbers.
    """

    def __init__(self, controls: Controls) -> None:
        self.controls, self.version = controls, 0
        self.clear()

    def clear(self) -> None:
        """Start a new version. The browser drops the old one as soon as it hears of this."""
        self.version += 1
        self.numbers: dict[str, int] = {}
        self.keys: set[tuple[Any, ...]] = set()
        self.size = 0  # in characters, with about four to each number
        self._new_lines: dict[int, str] = {}
        self._new_frames: list[Any] = []

    def __contains__(self, settings: Values) -> bool:
        return self._key(settings) in self.keys

    def add(self, settings: Values, html: str) -> None:
        lines, key = html.split("\n"), self._key(settings)
        for line in lines:
            if line not in self.numbers:
                self._new_lines[len(self.numbers)] = line
                self.numbers[line] = len(self.numbers)
                self.size += len(line)
        self.keys.add(key)
        self._new_frames.append([key, [self.numbers[line] for line in lines]])
        self.size += len(str(key)) + 4 * len(lines)

    def news(self) -> dict[str, Any]:
        """All that has been added since this was last called."""
        news = {"version": self.version, "lines": self._new_lines, "frames": self._new_frames}
        self._new_lines, self._new_frames = {}, []
        return news

    def _key(self, settings: Values) -> tuple[Any, ...]:
        return tuple(shown_as(self.controls[name], settings[name]) for name in self.controls)


def neighbours(controls: Controls, moved: str | None, reach: int) -> Iterator[Values]:
    """The settings that one control could reach next: nearest first, and `moved` before others."""
    here, found = values(controls), []
    for name, control in controls.items():
        stops = choices(control)
        place = stops.index(here[name]) if here[name] in stops else -math.inf
        for index, value in enumerate(stops):
            if 0 < (distance := abs(index - place)) <= reach:
                found.append((distance / (8 if name == moved else 1), name, value))
    for _, name, value in sorted(found, key=lambda each: each[0]):
        yield here | {name: value}
