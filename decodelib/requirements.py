"""Which of the packages that decodelib needs are missing, or at a version that it cannot use."""

from importlib import metadata

from packaging.requirements import Requirement


def unmet(extra: str = "") -> dict[Requirement, str | None]:
    """Each such requirement, with the version that is installed."""
    wrong = {}
    for need in map(Requirement, metadata.requires("decodelib") or []):
        if need.marker is None or need.marker.evaluate({"extra": extra}):
            found = next((each.version for each in metadata.distributions(name=need.name)), None)
            if found is None or not need.specifier.contains(found, prereleases=True):
                wrong[need] = found
    return wrong
