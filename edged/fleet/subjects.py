"""The names of things on the broker, and who may use which."""

CHARTER = "edged.charter"
EVENTS = "edged.events"
EVENT_STREAM = "EDGED_EVENTS"
ROSTER_STREAMS = "EDGED_ROSTER_"

Permissions = dict[str, dict[str, list[str]]]


def roster_stream(feed: str) -> str:
    return ROSTER_STREAMS + feed


def roster(feed: str) -> str:
    """The start of the subjects in a feed's stream."""
    return f"edged.roster.{feed}"


def news(feed: str) -> str:
    """Wakes a feed's doors. It says nothing, so nothing is believed."""
    return f"edged.news.{feed}"


def call(door: str) -> str:
    return f"edged.call.{door}"


def inbox(user: str) -> str:
    return f"edged.inbox.{user}"


def _allowing(publish: list[str], subscribe: list[str]) -> Permissions:
    return {"publish": {"allow": publish}, "subscribe": {"allow": subscribe}}


def of_head() -> Permissions:
    return _allowing(["edged.>", "$JS.API.>"], ["edged.>"])


def of_former_head() -> Permissions:
    """It may learn that it has been replaced. A charter is believed for its signature, whoever passes it on."""
    return _allowing([CHARTER], [CHARTER])


def of_door(door: str, feed: str) -> Permissions:
    reading = [f"$JS.API.STREAM.{verb}.{roster_stream(feed)}" for verb in ("INFO", "MSG.GET")]
    return _allowing([call(door), *reading], [news(feed), f"{inbox(door)}.>"])


def of_subscriber(user: str) -> Permissions:
    verbs = ("STREAM.INFO", "CONSUMER.CREATE", "CONSUMER.DURABLE.CREATE", "CONSUMER.INFO", "CONSUMER.MSG.NEXT")
    consuming = [f"$JS.API.{verb}.{EVENT_STREAM}{rest}" for verb in (*verbs, "CONSUMER.DELETE") for rest in ("", ".>")]
    answering = [f"$JS.{verb}.{EVENT_STREAM}.>" for verb in ("ACK", "FC")]
    return _allowing(consuming + answering, [EVENTS, f"{inbox(user)}.>"])
