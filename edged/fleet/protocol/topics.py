"""The fleet's NATS subjects, and which user may use which. They are called topics here, since a subject is a person."""

CHARTER = "edged.charter"
EVENTS = "edged.events"
EVENT_STREAM = "EDGED_EVENTS"

Permissions = dict[str, dict[str, list[str]]]


def requests(user: str) -> str:
    """The topic on which one door asks the head."""
    return f"edged.call.{user}"


def inbox(user: str) -> str:
    return f"edged.inbox.{user}"


def news(user: str) -> str:
    """The topic that prompts a door to ask. Its messages are empty, so nothing in them is believed."""
    return f"{inbox(user)}.news"


def _allowing(publish: list[str], subscribe: list[str]) -> Permissions:
    return {"publish": {"allow": publish}, "subscribe": {"allow": subscribe}}


def of_head() -> Permissions:
    return _allowing(["edged.>", "$JS.API.>"], ["edged.>"])


def of_old_head() -> Permissions:
    """An old head may only learn that it is replaced. A charter is believed for its signature, whoever sends it."""
    return _allowing([CHARTER], [CHARTER])


def of_door(user: str) -> Permissions:
    return _allowing([requests(user)], [f"{inbox(user)}.>"])


def of_subscriber(user: str) -> Permissions:
    verbs = ("STREAM.INFO", "CONSUMER.CREATE", "CONSUMER.DURABLE.CREATE", "CONSUMER.INFO", "CONSUMER.MSG.NEXT")
    consuming = [f"$JS.API.{verb}.{EVENT_STREAM}{rest}" for verb in (*verbs, "CONSUMER.DELETE") for rest in ("", ".>")]
    answering = [f"$JS.{verb}.{EVENT_STREAM}.>" for verb in ("ACK", "FC")]
    return _allowing(consuming + answering, [EVENTS, f"{inbox(user)}.>"])
