"""Python programs that use sockets in a guest."""

import textwrap

PRELUDE = """
import os, socket, time

socket.setdefaulttimeout(45)

def connect(host, port):
    return socket.create_connection((host, port))

def udp(address=""):
    return socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM)

def read_all(connection):
    return connection.makefile("rb").read()

def outcome(action, *arguments):
    try:
        return action(*arguments)
    except OSError as error:
        return type(error).__name__
"""


def command(code):
    return ["python3", "-S", "-c", PRELUDE + textwrap.dedent(code)]


def python(sandbox, code):
    """The output of a program that must succeed, and may use what PRELUDE defines."""
    return sandbox.sh(command(code))


def start_python(sandbox, code):
    return sandbox.start(command(code))


def log_of(sandbox):
    return sandbox.api.list(f"{sandbox.path}/network-log")
