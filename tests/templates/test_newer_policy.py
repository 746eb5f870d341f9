import contextlib
import sqlite3


def test_a_policy_of_a_newer_format_keeps_no_template_from_being_listed(make_server):
    server = make_server().start()
    policy = {"egress": {"default_action": "deny"}}
    server.api.post("/v1/templates", {"name": "newer", "network_policy": policy})
    server.stop()
    with contextlib.closing(sqlite3.connect(server.data_dir / "sandlot.db")) as database:
        database.execute(
            "UPDATE templates SET document = json_set(document, '$.network.format', 99) "
            "WHERE name = 'newer'"
        )
        database.commit()
    listed = {each["name"]: each for each in server.start().api.list("/v1/templates")}
    assert listed["newer"]["network_policy"] is None
