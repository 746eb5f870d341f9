import hashlib
import json
import random
import signal
from socket import SHUT_RDWR

import pytest
from support import contract
from support.settings import MIB
from support.streams import only, output, types
from support.wait import until
from websockets.exceptions import InvalidStatus

NO_TOKEN = {"additional_headers": {}}


def refusal_of(command, **options):
    """A refusal may come before the upgrade or after it. Either way, this is its code."""
    try:
        with command.websocket(**options) as socket:
            first = next(socket)
            return first["code"] if first["type"] == "error" else None
    except InvalidStatus as refused:
        error = json.loads(refused.response.body)
        contract.check_value(error, contract.named("DataPlaneError"), "refused upgrade")
        return error["error"]["code"]


@pytest.mark.parametrize(
    "transport", ["authorization_header", "sec_websocket_protocol", "first_frame"]
)
def test_each_way_to_present_the_token(shared, transport):
    command = shared.command(["echo", "hi"])
    assert transport in command.handle["attach"]["token_transport"]
    options = {"sec_websocket_protocol": {"subprotocols": [command.token]}, "first_frame": NO_TOKEN}
    socket = command.websocket(**options.get(transport, {}))
    if transport == "first_frame":
        socket.send("attach", token=command.token)
    if transport == "sec_websocket_protocol":
        # A browser drops the connection unless the server picks one of those offered.
        assert socket.connection.subprotocol == command.token
    events = socket.rest()
    assert types(events) == ["attached", "process_started", "stdout", "process_exited", "closed"]
    assert output(events) == b"hi\n"


def test_input_is_acknowledged_and_can_be_ended(shared):
    with shared.command(["cat"], stdin=True).websocket() as socket:
        socket.input(1, b"\0\xffone\n")
        events = socket.until_output(b"one\n")
        socket.send("heartbeat", seq=2)
        socket.send("close_stdin", seq=3)
        events += socket.rest()
    assert output(events) == b"\0\xffone\n"
    answers = [(e["type"], e["seq"]) for e in events if e["type"].endswith("_accepted")]
    assert answers == [("input_accepted", 1), ("control_accepted", 2), ("control_accepted", 3)]
    assert only(events, "process_exited")["exit_code"] == 0


def test_much_input_arrives_in_order(shared):
    chunks = [random.randbytes(MIB // 4) for _ in range(16)]
    with shared.command(["md5sum"], stdin=True).websocket() as socket:
        for seq, chunk in enumerate(chunks, 1):
            socket.input(seq, chunk)
        socket.send("close_stdin", seq=17)
        digest = output(socket.rest()).split()[0].decode()
    assert digest == hashlib.md5(b"".join(chunks)).hexdigest()


def test_a_signal_frame(shared):
    with shared.command(["sleep", "600"]).websocket() as socket:
        socket.until("process_started")
        socket.send("signal", seq=1, signal=signal.SIGTERM.value)
        events = socket.rest()
    assert only(events, "control_accepted")["seq"] == 1
    assert only(events, "process_exited")["exit_code"] == 143


def test_one_writer_at_a_time_and_the_process_outlives_each(shared):
    command = shared.command(["cat"], stdin=True)
    with command.websocket() as first:
        first.until("process_started")
        assert refusal_of(command) in ("conflict", "session_already_attached", "already_attached")
        first.send("close")
        assert first.rest()[-1] == {"type": "closed", "reason": "client_closed"}
    with command.websocket() as second:
        second.input(1, b"again\n")
        second.until_output(b"again\n")
    until(lambda: refusal_of(command) is None, "the dropped writer's place to be free")
    command.kill()


def test_a_terminal_has_a_size_and_job_control(shared):
    with shared.command(["sh"], pty={"cols": 100, "rows": 30}).websocket() as socket:
        socket.input(1, b"stty size\n")
        socket.until_output(b"30 100\r\n")
        socket.send("resize", cols=132, rows=43)
        socket.input(2, b"stty size; sh -c 'echo $((6*7))th; exec sleep 600'\n")
        assert b"43 132\r\n" in output(socket.until_output(b"42th"))
        socket.input(3, b"\x03")
        socket.until_output(b"$ ")
        socket.input(4, b"exit 9\n")
        assert only(socket.rest(), "process_exited")["exit_code"] == 9


@pytest.mark.parametrize(
    ("frame", "code"),
    [
        (b"binary", "binary_client_frames_not_supported"),
        ('{"type": "resize", "cols": 80, "rows": 24}', "resize_not_supported"),
        ('{"type": "input", "seq": 1, "data_base64": "eA=="}', "input_not_supported"),
    ],
)
def test_a_frame_that_does_not_fit_the_process(shared, frame, code):
    command = shared.command(["sleep", "600"])
    with command.websocket() as socket:
        socket.until("process_started")
        socket.connection.send(frame)
        assert socket.until("error")[-1]["code"] == code
    command.kill()


@pytest.mark.parametrize(
    ("frame", "code"),
    [
        ("not json", "attach_frame_invalid"),
        ('{"type": "heartbeat", "seq": 1}', "attach_required"),
        (json.dumps({"type": "attach", "token": "dpt_" + "0" * 64}), "invalid_token"),
        (None, "attach_deadline_exceeded"),
    ],
    ids=["malformed", "no-attach", "wrong-token", "silent"],
)
def test_without_a_valid_first_frame_nothing_starts(api, shared, frame, code):
    command = shared.command(["true"])
    with command.websocket(**NO_TOKEN) as socket:
        if frame:
            socket.connection.send(frame)
        assert only(socket.rest(), "error")["code"] == code
    api.refused(404, "GET", command.path)


def test_another_sessions_token_is_refused(shared):
    mine, other = shared.command(["true"]), shared.command(["true"])
    headers = {"Authorization": f"Bearer {mine.token}"}
    assert refusal_of(other, additional_headers=headers) == "forbidden"


def test_input_that_nobody_reads_does_not_outlive_its_client(create):
    sandbox = create(idle_timeout="1s")
    command = sandbox.command(["sleep", "600"], stdin=True)
    socket = command.websocket()
    socket.until("process_started")
    for seq in range(1, 6):
        socket.input(seq, bytes(MIB // 4))
    socket.connection.socket.shutdown(SHUT_RDWR)
    sandbox.wait_for_state("suspended")
    assert refusal_of(command) is None
