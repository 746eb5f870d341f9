from support.internet import ECHO_PORT, ONE, TWO
from support.internet_probe import only
from support.snapshots import delete_snapshot, fork, snapshot


def reachable(sandbox):
    script = f"for to in {ONE} {TWO}; do (: </dev/tcp/$to/{ECHO_PORT}) && echo $to; done; true"
    return sandbox.sh(["bash", "-c", script]).split()


def test_copies_keep_their_sources_policy_unless_they_bring_one(api, create):
    parent = create(network_policy=only({"ip": ONE}))
    (child,) = fork(parent)
    assert reachable(child) == [ONE]
    child.delete()

    record = snapshot(parent)
    assert reachable(create(template=record["id"])) == [ONE]
    assert reachable(create(template=record["id"], network_policy=only({"ip": TWO}))) == [TWO]
    delete_snapshot(api, record)
