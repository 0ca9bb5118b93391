"""How a trial says that a promise did not hold."""


class Broken(Exception):
    """A promise did not hold."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Broken(otherwise)
