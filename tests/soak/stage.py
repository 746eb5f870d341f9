"""Plays one round: its clients and its faults, all at once."""

import asyncio
import collections
import contextlib
import time

import httpx
import psutil
from support.server import recorded_vmm
from support.settings import PATIENCE

from soak import wire
from soak.history import WRITES, Violation
from soak.planner import HANG_SECONDS

FLAGS = ("--log-level", "debug", "--listen", "127.0.0.1:0", "--data-listen", "127.0.0.1:0")


class Stage:
    def __init__(self, server, ledger, dice):
        self.server = server
        self.ledger = ledger
        self.dice = dice
        self.opened = time.monotonic()
        # Faults are timed by these, so that they fall inside calls on a machine of any speed.
        self.usual_seconds = collections.defaultdict(lambda: 0.2)
        self._settings = server.config_file.read_text()
        self._tls = httpx.create_ssl_context()

    def now(self):
        return time.monotonic() - self.opened

    def start_server(self):
        """Some servers keep a warm pool, which costs too much for all."""
        pool = f"ready = {int(self.dice.random() < 0.2)}"
        self.server.config_file.write_text(self._settings.replace("ready = 0", pool))
        began = self.now()
        self.server.start(*FLAGS, ready=False)
        self.usual_seconds["serve"] = self.now() - began

    def play(self, planned):
        asyncio.run(self._play(planned))
        self.server.wait_until_ready()
        for call in planned.calls:
            if call.outcome == "done" and not call.repeats:
                seconds = min(call.ended - call.began, 2 * self.usual_seconds[call.action])
                self.usual_seconds[call.action] = (self.usual_seconds[call.action] + seconds) / 2

    async def _play(self, planned):
        self.round = planned
        self.restarting = asyncio.Lock()
        self.clients_done = asyncio.Event()
        self.begun = {call: asyncio.Event() for call in planned.calls}
        limits = httpx.Limits(max_keepalive_connections=0)
        self.http = httpx.AsyncClient(
            trust_env=False, limits=limits, verify=self._tls, timeout=None
        )
        patience = 3 * PATIENCE + HANG_SECONDS
        try:
            async with self.http, asyncio.timeout(patience):
                await asyncio.gather(self._run_clients(), *map(self._strike, planned.faults))
        except TimeoutError:
            raise Violation(f"a call is stuck: it has had no answer for {patience} s") from None

    # Clients

    async def _run_clients(self):
        async def run(client):
            for call in client:
                await asyncio.sleep(call.delay)
                await self._make(call)

        await asyncio.gather(*map(run, self.round.clients))
        self.clients_done.set()

    async def _request_for(self, call):
        """Once the server is there."""
        async with self.restarting:
            request = wire.request_for(call, self.server, self.ledger.envd_headers)
        del request.extensions["timeout"]
        call.began = min(call.began, self.now())
        self.begun[call].set()
        return request

    async def _make(self, call):
        faults = [f for f in self.round.faults if (f.call, f.kind) == (call, "client_vanished")]
        if not faults:
            return await self._ask(call)
        is_handled = await self._vanish(call, faults[0])
        if wire.is_repeatable(call) and call.outcome != "cut":
            call.repeats += 1
            await self._ask(call)
        while call.action not in WRITES and not is_handled():
            await asyncio.sleep(0.05)

    async def _ask(self, call):
        while True:
            request = await self._request_for(call)
            life = self.server.process
            try:
                response = await self._send(call, request)
            except httpx.TransportError as error:
                if life.poll() is None and not self.restarting.locked():
                    call.outcome, call.answer, call.ended = "broken", repr(error), self.now()
                    return
                if not wire.is_repeatable(call):
                    return
                self.require_server()
            else:
                if response is None:
                    return
                if not wire.is_pending(response):
                    call.ended = self.now()
                    return wire.note_answer(call, response)
            call.repeats += 1

    def require_server(self):
        if not self.restarting.locked() and (status := self.server.process.poll()) is not None:
            raise Violation(f"the server exited by itself, with {status}")

    async def _send(self, call, request):
        """A write that a pause or a suspend has stalled waits for a wake, so its client leaves."""
        sending = asyncio.create_task(self.http.send(request))
        while not (await asyncio.wait([sending], timeout=0.5))[0]:
            if call.action in WRITES and await self._is_asleep(call.target) and sending.cancel():
                return None
        return sending.result()

    async def _is_asleep(self, sandbox_id):
        async with self.restarting:
            url = f"{self.server.url}/v1/sandboxes/{sandbox_id}"
        with contextlib.suppress(httpx.TransportError):
            key = {"Authorization": f"Bearer {self.server.api.token}"}
            record = (await self.http.get(url, headers=key)).json()
            return record.get("state") in ("paused", "suspended")
        return False

    async def _vanish(self, call, fault):
        """Sends a request and hangs up. Returns a test of whether the server is done with it."""
        request = await self._request_for(call)
        life, log, marker = self.server.process, self.server.logs[-1], wire.request_id_of(call)
        known = len(log.lines)
        body = request.content
        if call.action == "upload" and fault.fraction < 0.5:
            body, call.outcome = body[: len(body) // 2], "cut"
        head = [f"{request.method} {request.url.raw_path.decode()} HTTP/1.1"]
        head += [f"{name}: {value}" for name, value in request.headers.items()]
        with contextlib.suppress(OSError):
            _, writer = await asyncio.open_connection(request.url.host, request.url.port)
            writer.write("\r\n".join([*head, "", ""]).encode() + body)
            await self._await_moment(fault)
            writer.close()
            fault.began = fault.ended = self.now()
        return lambda: life.poll() is not None or any(marker in line for line in log.lines[known:])

    # Faults

    async def _await_moment(self, fault):
        await self.begun[fault.call].wait()
        await asyncio.sleep(fault.fraction * self.usual_seconds[fault.call.action])

    async def _strike(self, fault):
        if fault.kind == "client_vanished":
            return
        await self._await_moment(fault)
        if fault.kind == "server_killed":
            async with self.restarting:
                fault.began = self.now()
                self.server.process.kill()
                await asyncio.to_thread(self._restart)
                fault.ended = self.now()
        elif fault.kind == "spare_killed":
            self._kill_spare(fault)
        elif vmm := await self._find_vmm(fault):
            with contextlib.suppress(psutil.NoSuchProcess):
                await self._harm(vmm, fault)

    def _restart(self):
        self.server.process.wait()
        self.server.kill()
        # Now and then the next one is killed too, while it recovers.
        if self.dice.random() < 0.2:
            self.server.launch(*FLAGS)
            time.sleep(self.dice.random() * self.usual_seconds["serve"])
            self.server.kill()
        self.start_server()

    def _kill_spare(self, fault):
        """It is frozen first, to be sure that it has not just become a sandbox's."""
        for spare in self.server.spares():
            with contextlib.suppress(psutil.NoSuchProcess):
                spare.suspend()
                if spare not in self.server.spares():
                    return spare.resume()
                spare.kill()
                fault.began = fault.ended = self.now()

    async def _find_vmm(self, fault):
        """The target's VMM, as soon as it has one. With no target, that of a new sandbox."""
        folder = self.server.data_dir / "sandboxes"
        while True:
            ids = {path.name for path in folder.iterdir()} - self.ledger.sandboxes.keys()
            for id in [fault.target] if fault.target else ids:
                if vmm := recorded_vmm(folder / id / "vm.json"):
                    fault.target = id
                    return vmm
            if self.clients_done.is_set():
                return None
            await asyncio.sleep(0.02)

    async def _harm(self, vmm, fault):
        began = self.now()
        vmm.kill() if fault.kind == "vmm_killed" else vmm.suspend()
        fault.began = fault.ended = began
        if fault.kind == "vmm_killed":
            return self.ledger.killed_vmms.append(vmm)
        try:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.clients_done.wait(), fault.seconds)
        finally:
            fault.ended = self.now()
            vmm.resume()
