"""An error as one line for an explorer to show, in place of a traceback."""

import traceback


def with_place(error: Exception) -> Exception:
    """Note where in the notebook's own code it arose, and let go of the frames and their data."""
    own = [
        f"(In {frame.f_code.co_name}, at line {line} of its cell.)"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") == "__main__"
    ]
    if own:
        error.add_note(own[-1])
    return error.with_traceback(None)


def describe(error: Exception) -> str:
    """The library's own errors are ValueErrors, whose messages say it all."""
    kind = "" if isinstance(error, ValueError) else f"{type(error).__name__}: "
    return " ".join([*f"{kind}{error}"[:600].splitlines(), *getattr(error, "__notes__", ())])
