from support.internet import ECHO_PORT, ONE, TWO
from support.internet_probe import only
from support.snapshots import delete_snapshot, fork, snapshot

# Echoes each line of one FIFO over a single connection, and answers on another.
RELAY = rf"""
    trap '' PIPE; mkfifo /dev/shm/in /dev/shm/out; exec 3<>/dev/tcp/{ONE}/{ECHO_PORT}; echo ready
    while read -r word </dev/shm/in; do
        echo "$word" >&3 && read -r word <&3 || word=reset
        echo "$word" >/dev/shm/out
    done
"""


def relay(sandbox, word):
    return sandbox.sh(f"echo {word} >/dev/shm/in; cat /dev/shm/out")


def reachable(sandbox):
    script = f"for to in {ONE} {TWO}; do (: </dev/tcp/$to/{ECHO_PORT}) && echo $to; done; true"
    return sandbox.sh(["bash", "-c", script]).split()


def test_the_parent_keeps_its_connections_and_copies_keep_its_policy(api, create):
    parent = create(network_policy=only({"ip": ONE}))
    with parent.command(["bash", "-c", RELAY]).events() as stream:
        stream.until_output(b"ready\n")
    assert relay(parent, "before") == "before"
    (child,) = fork(parent)
    assert (relay(parent, "after"), relay(child, "after")) == ("after", "reset")
    assert reachable(child) == [ONE]
    child.delete()

    record = snapshot(parent)
    assert reachable(create(template=record["id"])) == [ONE]
    delete_snapshot(api, record)
