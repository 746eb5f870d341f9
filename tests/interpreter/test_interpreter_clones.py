"""Kernels that began before a snapshot, in each of the sandboxes that come from it."""

import pytest
from support.e2b import native
from support.settings import PATIENCE

# The first test may have to wait for the template's image and its snapshot.
pytestmark = pytest.mark.timeout(15 * PATIENCE)

# Each prints the sandbox's id, a variable, and then draws from every generator.
PROBES = {
    "python": """
import os, random, ssl, numpy
print(os.environ["SANDLOT_SANDBOX_ID"], os.environ["WHO"])
print(random.random(), numpy.random.rand(), ssl.RAND_bytes(8).hex())
""",
    "js": """
const crypto = require("node:crypto");
console.log(process.env.SANDLOT_SANDBOX_ID, process.env.WHO, Math.random(), crypto.randomUUID(),
  crypto.randomInt(2 ** 40), crypto.randomBytes(8).toString("hex"));
""",
    "bash": "echo $SANDLOT_SANDBOX_ID $WHO $RANDOM$RANDOM",
}


def probe(server, sandbox, who):
    drawn = []
    for language, code in PROBES.items():
        execution = sandbox.run_code(code, language=language)
        assert execution.error is None, execution
        words = "".join(execution.logs.stdout).split()
        assert words[:2] == [native(server, sandbox).id, who]
        drawn += words[2:]
    assert len(drawn) == 8
    return drawn


def test_each_sandbox_and_fork_has_its_own_variables_and_random_numbers(server, make_interpreter):
    first = make_interpreter(envs={"WHO": "first"})
    second = make_interpreter(envs={"WHO": "second"}, network={"allow_public_traffic": False})
    drawn = probe(server, first, "first") + probe(server, second, "second")
    assert first.run_code("inherited = 42").execution_count == 2

    (fork,) = first.fork()
    with fork:
        assert fork.run_code("inherited").text == "42"
        drawn += probe(server, fork, "first") + probe(server, first, "first")
    assert len(set(drawn)) == len(drawn)

    # A private sandbox's contexts take the traffic token, which its SDK sends.
    assert len(second.list_code_contexts()) == 3
    routing = {"E2b-Sandbox-Id": second.sandbox_id, "E2b-Sandbox-Port": "49999"}
    assert server.http.get(server.data_url + "/contexts", headers=routing).status_code == 403


@pytest.mark.long
def test_a_pause_keeps_a_seeded_generator_as_it_was(make_interpreter):
    sandbox = make_interpreter()
    expected = sandbox.run_code("import random; random.seed(1); random.Random(1).random()").text
    sandbox.pause()
    assert sandbox.connect().run_code("random.random()").text == expected


@pytest.mark.long
def test_the_interpreter_is_back_after_its_server_is_killed_and_after_a_boot(
    server, make_interpreter
):
    sandbox = make_interpreter(envs={"WHO": "me"})
    # The server is the launcher's first child.
    kill = "kill -9 $(pgrep -o -P $(pgrep -o -f '[s]andlot_interpreter'))"
    sandbox.run_code("before = 1")
    sandbox.commands.run(kill, user="root")
    assert sandbox.run_code("'before' in dir()").text == "False"
    native(server, sandbox).act("stop", "start")
    assert sandbox.run_code("import os; os.environ['WHO']").text == "me"
