"""The guides' commands print what the guides show."""

import pytest
from support import settings
from support.guides import follow
from support.internet import Internet
from support.settings import PATIENCE

QUICK = ["first-sandbox.md", "guides/fork.md", "guides/troubleshooting.md"]
# These leave the server changed.
ON_THEIR_OWN = ["guides/moving.md", "guides/pools.md", "guides/standalone.md"]
EGRESS = "guides/egress-and-secrets.md"
TEMPLATES = "guides/templates.md"


def test_no_guide_is_left_out():
    guides = {f"guides/{path.name}" for path in settings.REPO.glob("docs/guides/*.md")}
    assert guides <= {*QUICK, *ON_THEIR_OWN, EGRESS, TEMPLATES}


@pytest.mark.parametrize("page", QUICK)
def test_a_guide(page, server, tmp_path):
    follow(page, server, tmp_path)


@pytest.mark.parametrize("page", ON_THEIR_OWN)
def test_a_guide_on_a_server_of_its_own(page, make_server, tmp_path):
    follow(page, make_server().start(), tmp_path)


def test_the_guide_to_egress_and_secrets(tmp_path):
    stand_ins = {"example.com": "example.test", "example.org": "two.example.test"}
    with Internet() as internet, internet.server() as server:
        follow(EGRESS, server.start(), tmp_path, stand_ins)
        keys = [request.headers["Authorization"] for request in internet.requests]
    assert keys == [None, "Bearer not-a-real-key"]


@pytest.mark.long
@pytest.mark.timeout(11 * PATIENCE)
def test_the_guide_to_templates(server, tmp_path):
    follow(TEMPLATES, server, tmp_path, patience=10 * PATIENCE)
