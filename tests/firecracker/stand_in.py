#!/usr/bin/python3
"""A strict stand-in for Firecracker 1.16, for src/vmm/firecracker/driver_test.cc. It needs no KVM.

It refuses unknown and missing fields, wrong types, and calls out of order. It has 1.16's habits: a
snapshot clears the dirty set, a resume without a reset silences vsock, a failed load ends it.

Its guest listens on vsock port 52, and answers each line with one:
    write PAGE VALUE    fills a page with that byte
    read PAGE           gives the page's first byte
    setting PATH        gives the last body sent to that path
    plant NAME TARGET   makes a symbolic link in its folder, as a subverted VMM might
"""

import argparse
import json
import os
import re
import socketserver
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path

PAGE = 4096
AGENT_PORT = 52


class Refusal(Exception):
    pass


def require(condition, problem):
    if not condition:
        raise Refusal(problem)


# A rule is a type, a set of values, a pattern, a list of one rule, or a dictionary of rules in
# which "!" marks what is required.
BUCKET = {"size!": int, "refill_time!": int, "one_time_burst": int}
LIMITER = {"bandwidth": BUCKET, "ops": BUCKET}
HEX = re.compile("0x[0-9a-f]+")
REGISTER = {"register!": {"eax", "ebx", "ecx", "edx"}, "bitmap!": re.compile("0b[01x]{1,32}")}
LEAF = {"leaf!": HEX, "subleaf!": HEX, "flags!": int, "modifiers!": [REGISTER]}
BEFORE_THE_START = {
    "PUT /machine-config": {"vcpu_count!": int, "mem_size_mib!": int, "track_dirty_pages": bool},
    "PUT /cpu-config": {"cpuid_modifiers": [LEAF]},
    "PUT /boot-source": {"kernel_image_path!": str, "initrd_path": str, "boot_args": str},
    "PUT /drives": {
        "drive_id!": re.compile(r"\w+"),
        "is_root_device!": bool,
        "path_on_host!": str,
        "is_read_only!": bool,
        "cache_type": {"Unsafe", "Writeback"},
        "rate_limiter": LIMITER,
    },
    "PUT /vsock": {"guest_cid!": int, "uds_path!": str},
    "PUT /entropy": {"rate_limiter": LIMITER},
    "PUT /balloon": {"amount_mib!": int, "deflate_on_oom!": bool, "free_page_reporting": bool},
    "PUT /actions": {"action_type!": {"InstanceStart"}},
    "PUT /snapshot/load": {
        "snapshot_path!": str,
        "mem_backend!": {"backend_type!": {"File"}, "backend_path!": str},
        "track_dirty_pages": bool,
        "resume_vm": bool,
    },
}
AFTER_THE_START = {
    "PATCH /vm": {"state!": {"Paused", "Resumed"}},
    "PATCH /drives": {"drive_id!": str, "rate_limiter": LIMITER},
    "PUT /snapshot/create": {
        "snapshot_path!": str,
        "mem_file_path!": str,
        "snapshot_type": {"Full", "Diff"},
    },
}


def check(value, rule, where):
    problem = f"{where} cannot be {value!r}"
    if isinstance(rule, dict):
        require(type(value) is dict, problem)
        known = {name.rstrip("!"): inner for name, inner in rule.items()}
        for name in rule:
            require(name[-1] != "!" or name[:-1] in value, f"{where} lacks {name[:-1]}")
        for name, inner in value.items():
            require(name in known, f"{where} has the unknown field {name}")
            check(inner, known[name], name)
    elif isinstance(rule, list):
        require(type(value) is list, problem)
        for item in value:
            check(item, rule[0], where)
    elif isinstance(rule, set):
        require(type(value) is str and value in rule, problem)
    elif isinstance(rule, re.Pattern):
        require(type(value) is str and rule.fullmatch(value), problem)
    else:
        require(type(value) is rule and (rule is not int or value >= 0), problem)


class Vm:
    def __init__(self):
        self.state = "Not started"
        self.settings = {}
        self.memory = bytearray()
        self.dirty = set()
        self.tracks_dirty_pages = False
        self.reset_sent = False
        self.vsock_silenced = False

    def handle(self, method, path, body):
        route = f"{method} {re.sub('^/drives/.*', '/drives', path)}"
        rules = BEFORE_THE_START if self.state == "Not started" else AFTER_THE_START
        require(route in rules, f"{route} is not possible in the state {self.state}")
        check(body, rules[route], route)
        if "drive_id" in body:
            require(path == f"/drives/{body['drive_id']}", "the path and the body differ in id")
        getattr(self, re.sub(r"\W+", "_", route.lower()), lambda _: None)(body)
        self.settings[path] = self.settings.get(path, {}) | body

    def put_machine_config(self, body):
        require(1 <= body["vcpu_count"] <= 32, "vcpu_count must be from 1 to 32")
        self.memory = bytearray(body["mem_size_mib"] << 20)
        self.tracks_dirty_pages = body.get("track_dirty_pages", False)

    def put_boot_source(self, body):
        require(len(body.get("boot_args", "")) < 2048, "boot_args is too long")
        for key in body.keys() - {"boot_args"}:
            open(body[key]).close()

    def put_drives(self, body):
        open(body["path_on_host"], "r" if body["is_read_only"] else "r+").close()

    def patch_drives(self, body):
        require(f"/drives/{body['drive_id']}" in self.settings, "there is no such drive")

    def put_vsock(self, body):
        require(body["guest_cid"] >= 3, "guest_cid must be 3 or more")
        server = socketserver.ThreadingUnixStreamServer(body["uds_path"], Guest)
        threading.Thread(target=server.serve_forever).start()

    def put_actions(self, _):
        require("/boot-source" in self.settings, "there is no kernel")
        self.state = "Running"

    def patch_vm(self, body):
        if body["state"] == "Paused":
            self.state = "Paused"
        else:
            self.state, self.vsock_silenced, self.reset_sent = "Running", not self.reset_sent, False

    def put_snapshot_create(self, body):
        require(self.state == "Paused", "the VM must be paused")
        self.reset_sent = True
        Path(body["snapshot_path"]).write_text(json.dumps(self.settings))
        is_diff = body.get("snapshot_type") == "Diff"
        require(self.tracks_dirty_pages or not is_diff, "dirty pages are not tracked")
        with open(os.open(body["mem_file_path"], os.O_WRONLY | os.O_CREAT), "wb") as file:
            file.truncate(len(self.memory))
            for page in self.dirty if is_diff else range(len(self.memory) // PAGE):
                os.pwrite(file.fileno(), self.memory[page * PAGE :][:PAGE], page * PAGE)
        self.dirty.clear()

    def put_snapshot_load(self, body):
        require(not self.settings, "a snapshot loads only into a VM with no settings")
        self.settings = json.loads(Path(body["snapshot_path"]).read_text())
        self.memory = bytearray(Path(body["mem_backend"]["backend_path"]).read_bytes())
        for path, saved in self.settings.items():
            if path.startswith("/drives/"):
                self.put_drives(saved)
        self.put_vsock(self.settings["/vsock"])
        self.tracks_dirty_pages = body.get("track_dirty_pages", False)
        self.state, self.reset_sent = "Paused", True
        if body.get("resume_vm"):
            self.patch_vm({"state": "Resumed"})


vm = Vm()


class Guest(socketserver.StreamRequestHandler):
    def handle(self):
        if self.rfile.readline() != b"CONNECT %d\n" % AGENT_PORT:
            return
        if vm.state != "Running" or vm.vsock_silenced:
            return
        self.wfile.write(b"OK 1073741824\n")
        for line in self.rfile:
            verb, *arguments = line.decode().split()
            self.wfile.write(f"{getattr(self, 'do_' + verb)(*arguments)}\n".encode())

    def do_write(self, page, value):
        vm.memory[int(page) * PAGE : (int(page) + 1) * PAGE] = bytes([int(value)]) * PAGE
        vm.dirty.add(int(page))

    def do_read(self, page):
        return vm.memory[int(page) * PAGE]

    def do_setting(self, path):
        return json.dumps(vm.settings[path])

    def do_plant(self, name, target):
        os.symlink(target, name)


class Api(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.answer(*((200, {"state": vm.state}) if self.path == "/" else (400, {})))

    def do_PUT(self):
        try:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            require(len(body) <= 51200, "the body is too large")
            vm.handle(self.command, self.path, json.loads(body))
        except (Refusal, OSError, ValueError) as error:
            self.answer(400, {"fault_message": str(error)})
            if self.path == "/snapshot/load":
                os._exit(1)
        else:
            self.answer(204)

    do_PATCH = do_PUT

    def answer(self, status, content=None):
        body = b"" if content is None else json.dumps(content).encode()
        self.send_response_only(status)
        if body:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if body:
            self.wfile.write(body)


def main():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--version", action="version", version="Firecracker v1.16.1")
    parser.add_argument("--api-sock", required=True)
    parser.add_argument("--id", type=lambda text: re.fullmatch("[A-Za-z0-9-]{1,64}", text)[0])
    parser.add_argument("--level", choices=["Off", "Error", "Warning", "Info", "Debug", "Trace"])
    socketserver.ThreadingUnixStreamServer(parser.parse_args().api_sock, Api).serve_forever()


if __name__ == "__main__":
    main()
