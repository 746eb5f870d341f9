"""A Jupyter kernel whose cells run in a child process.

The child reads cells from one pipe. On another it answers each with lines of JSON: {"started":
true} once it can be interrupted, then {"done": true} with a "result" or an "error" if there is one.
"""

import codecs
import contextlib
import json
import os
import queue
import select
import signal
import subprocess
import sys
import threading
from typing import Any, TextIO

from ipykernel.kernelbase import Kernel

from .setting import KEY, Setting

PIPE_SIZE = 1 << 16


class Child:
    def __init__(self, command: list[str], cells_on_stdin: bool) -> None:
        """The command's last arguments are the descriptors of its cells, replies and errors."""
        cells, self._cells = os.pipe()
        self._replies, replies = os.pipe()
        output_reader, output = os.pipe()
        errors_reader, errors = os.pipe()
        self.process = subprocess.Popen(
            [*command, str(cells), str(replies), str(errors)],
            stdin=cells if cells_on_stdin else subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.DEVNULL if cells_on_stdin else errors,
            pass_fds=(cells, replies, errors),
            process_group=0,
        )
        for descriptor in (cells, replies, output, errors):
            os.close(descriptor)
        self.replies: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        decoder = codecs.getincrementaldecoder("utf-8")
        self._streams: dict[int, tuple[codecs.IncrementalDecoder, TextIO]] = {
            output_reader: (decoder("replace"), sys.stdout),
            errors_reader: (decoder("replace"), sys.stderr),
        }
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, line: str) -> None:
        with contextlib.suppress(OSError), open(self._cells, "wb", closefd=False) as pipe:
            pipe.write(os.fsencode(line) + b"\n")

    def close(self) -> None:
        os.close(self._cells)

    def _listen(self) -> None:
        """Also between cells, or a full pipe would stop what runs in the background."""
        ended = os.pidfd_open(self.process.pid)
        pending = bytearray()
        while True:
            ready = select.select([self._replies, ended, *self._streams], [], [])[0]
            self._pass_output_on()
            if self._replies in ready and (data := os.read(self._replies, PIPE_SIZE)):
                pending += data
                if b"\n" in data:
                    *lines, pending = pending.split(b"\n")
                    self._pass_output_on()
                    for line in lines:
                        self.replies.put(json.loads(line))
            elif ended in ready:
                break
        self.replies.put({"done": True, "exit": self.process.wait()})
        os.close(ended)
        os.close(self._replies)
        while self._streams:
            select.select(list(self._streams), [], [])
            self._pass_output_on()

    def _pass_output_on(self) -> None:
        for descriptor in select.select(list(self._streams), [], [], 0)[0]:
            decoder, stream = self._streams[descriptor]
            data = os.read(descriptor, PIPE_SIZE)
            if text := decoder.decode(data, final=not data):
                stream.write(text)
            if not data:
                del self._streams[descriptor]
                os.close(descriptor)


class PipedKernel(Kernel):
    implementation = "sandlot"
    implementation_version = "1"
    banner = ""
    _child: Child | None = None

    def start_child(self) -> Child:
        raise NotImplementedError

    def encode(self, code: str, setting: Setting) -> str:
        """The line that makes the child run the cell."""
        raise NotImplementedError

    def interrupt(self, child: Child) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.process.pid, signal.SIGINT)

    def do_execute(self, code: str, silent: bool, *_: Any, **__: Any) -> dict[str, Any]:
        parent = self.get_parent("shell")
        streams: tuple[Any, ...] = (sys.stdout, sys.stderr)
        for stream in streams:
            stream.set_parent(parent)
        reply = self._run(code, parent["metadata"][KEY])
        for stream in streams:
            stream.flush()
        count = {"execution_count": self.execution_count}
        if error := reply.get("error") or _exit_error(reply.get("exit", 0)):
            self.send_response(self.iopub_socket, "error", error)
            return {"status": "error"} | count | error
        if result := reply.get("result"):
            content = {"data": result, "metadata": {}} | count
            self.send_response(self.iopub_socket, "execute_result", content)
        return {"status": "ok", "payload": [], "user_expressions": {}} | count

    def _run(self, code: str, setting: Setting) -> dict[str, Any]:
        # An interrupt waits until the child is ready for it. Jupyter puts its own handler back.
        interrupted = []
        signal.signal(signal.SIGINT, lambda *_: interrupted.append(True))
        os.environ.update(setting["environment"])
        if self._child and self._child.process.poll() is not None:
            self._child.close()
            self._child = None
        child = self._child = self._child or self.start_child()
        child.send(self.encode(code, setting))
        while "done" not in (reply := child.replies.get()):
            signal.signal(signal.SIGINT, lambda *_: self.interrupt(child))
            if interrupted:
                self.interrupt(child)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        return reply


def _exit_error(status: int) -> dict[str, Any] | None:
    if status == 0:
        return None
    value = str(status if status > 0 else 128 - status)
    return {"ename": "ExitStatus", "evalue": value, "traceback": [f"exit status {value}"]}
