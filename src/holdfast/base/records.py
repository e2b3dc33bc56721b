"""What the readers of saved models and of saved sweeps share."""

from pydantic import ConfigDict, ValidationError

# A field that is not understood may be one that changes the results.
STRICT = ConfigDict(arbitrary_types_allowed=True, extra="forbid")


def unknown_field(error: ValidationError) -> str | None:
    """The name of a field that the record does not have, if nothing else is wrong with it.

    A union reports on each of its alternatives. The right one lacks nothing.
    """
    unknown, faulty = [], set()
    for found in error.errors():
        if found["type"] == "unexpected_keyword_argument":
            unknown.append(found["loc"])
        else:
            faulty.add(found["loc"][:-1])
    sound = (place for place in unknown if place[:-1] not in faulty)
    return next((str(place[-1]) for place in sound), None)
