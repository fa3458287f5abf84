"""What the console says and journals of a person."""

import re


def test_a_page_that_updates_itself_is_no_view_of_the_record(own_web):
    client = own_web.signed_in()
    address = client.get("/enrol", params={"subject": "ada"}).headers["location"]
    client.get(address)
    views = own_web.events(operation="get")
    assert "ada" in client.get(address, headers={"x-refresh": "1"}).text
    assert own_web.events(operation="get") == views


def test_a_confined_desk_cannot_free_somebody_of_their_hours(own_web):
    own_web.call("set_group", group="lab", hours="Mo-Fr 07:00-19:00")
    ada, client = own_web.call("get", subject="ada"), own_web.signed_in("enroller", groups=["lab"])
    form = {name: ada[name] for name in ("subject", "subject_id", "changed_at")} | {"name": "ada"}
    page = client.post("/person/edit", data=form, follow_redirects=True).text
    assert "would have no hours at other doors" in page and own_web.call("get", subject="ada")["groups"] == ["lab"]


def test_a_merge_says_beforehand_that_cards_and_a_pin_move_over(own_web):
    own_web.call("update", subject="bao", cards=["7"], pin="1234")
    page = own_web.signed_in().get("/duplicates/pair", params={"subject": "ada", "other": "bao"}).text
    assert re.findall(r"Its prints, (.*) and history move over", page) == [
        "groups, cards, PIN, other details",
        "groups, other details",
    ]
