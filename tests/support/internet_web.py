"""The stand-in web server, and the certificates, repository and packages that it serves."""

import contextlib
import gzip
import hashlib
import io
import json
import ssl
import subprocess
import tarfile
import zipfile
from dataclasses import dataclass
from email.message import Message
from http.server import SimpleHTTPRequestHandler

PACKAGE = "standin"
GREETING = "made outside the guest"


@dataclass
class Request:
    address: str  # The stand-in's own address, at which it arrived.
    secure: bool
    method: str
    path: str
    headers: Message


class Web(SimpleHTTPRequestHandler):
    """`/` answers with the address that was reached, `/echo` with the request's method and its
    body's size and digest, and `/bytes/N` with N bytes. Then there are `/repo.git`, `/simple/`,
    `/npm/` and `/debian/`. No answer repeats a header, so that none carries a secret to a guest.
    """

    protocol_version = "HTTP/1.1"

    def __init__(self, connection, internet):
        self.internet = internet
        super().__init__(connection, ("", 0), None, directory=internet.folder / "www")

    def log_message(self, *_):
        pass

    def chunks(self):
        """The request's body, piece by piece as it arrives."""
        if self.headers.get("Transfer-Encoding", "").lower() == "chunked":
            while size := int(self.rfile.readline().split(b";")[0], 16):
                yield self.rfile.read(size)
                self.rfile.readline()
            self.rfile.readline()
        elif size := int(self.headers.get("Content-Length", 0)):
            yield self.rfile.read(size)

    def reply(self, body, content_type="text/plain", repeat=1):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body) * repeat))
        self.end_headers()
        for _ in range(repeat if self.command != "HEAD" else 0):
            self.wfile.write(body)

    def serve(self):
        address = self.connection.getsockname()[0].removeprefix("::ffff:")
        secure = isinstance(self.connection, ssl.SSLSocket)
        self.internet.requests.append(
            Request(address, secure, self.command, self.path, self.headers)
        )
        path = self.path.partition("?")[0]
        if route := self.internet.routes.get(path):
            return route(self)
        body = b"".join(self.chunks())
        if path == "/":
            self.reply(address.encode())
        elif path.startswith("/echo"):
            digest = hashlib.sha256(body).hexdigest()
            answer = {"method": self.command, "size": len(body), "sha256": digest}
            self.reply(json.dumps(answer).encode(), "application/json")
        elif path.startswith("/bytes/"):
            size = int(path.removeprefix("/bytes/"))
            piece = 65536 if size % 65536 == 0 else size
            self.reply(b"x" * piece, repeat=size // piece)
        elif path.startswith("/repo.git/"):
            self.serve_git(body)
        else:
            super().do_HEAD() if self.command == "HEAD" else super().do_GET()

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = serve

    def serve_git(self, body):
        command = ["git", "upload-pack", "--stateless-rpc", self.internet.folder / "repo"]
        if self.command == "GET":
            refs = subprocess.check_output([*command, "--advertise-refs"])
            heading = b"001e# service=git-upload-pack\n0000"
            self.reply(heading + refs, "application/x-git-upload-pack-advertisement")
        else:
            body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
            pack = subprocess.check_output(command, input=body)
            self.reply(pack, "application/x-git-upload-pack-result")


def make_certificate(folder, name, *options):
    """Writes NAME.pem and NAME.key, and returns a context that serves them."""
    certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
    new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", key]
    subject = ["-subj", f"/CN=stand-in {name}", "-days", "2", "-out", certificate]
    command = ["openssl", "req", "-x509", *new_key, *subject, *options]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


def make_tls(folder, addresses):
    """Serves *.example.test under ca.pem, but untrusted.example.test under no known authority."""
    names = ["DNS:example.test", "DNS:*.example.test", *(f"IP:{each}" for each in addresses)]
    leaf = ["-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName={','.join(names)}"]
    make_certificate(folder, "ca", "-addext", "keyUsage=keyCertSign")
    signed = ["-CA", folder / "ca.pem", "-CAkey", folder / "ca.key"]
    context = make_certificate(folder, "web", *leaf, *signed)
    untrusted = make_certificate(folder, "untrusted", *leaf)

    def choose(connection, name, _):
        if name == "untrusted.example.test":
            connection.context = untrusted

    context.sni_callback = choose
    return context


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def make_repository(folder):
    write(folder / "README", GREETING)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.test"]
    for step in (["init"], ["add", "README"], ["commit", "--no-gpg-sign", "-m", "Begin"]):
        subprocess.run([*git, *step], check=True, capture_output=True)


def make_wheel(folder):
    info = f"{PACKAGE}-1.0.dist-info"
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(f"{PACKAGE}.py", f"print({GREETING!r})\n")
        archive.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {PACKAGE}\nVersion: 1.0\n"
        )
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")
    write(folder / PACKAGE / f"{PACKAGE}-1.0-py3-none-any.whl", wheel.getvalue())


def make_npm_package(folder):
    manifest = {"name": PACKAGE, "version": "1.0.0"}
    files = {"package.json": json.dumps(manifest), "index.js": f"console.log({GREETING!r})"}
    with contextlib.closing(tarfile.open(write(folder / "1.tgz", b""), "w:gz")) as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    version = manifest | {"dist": {"tarball": "https://packages.example.test/npm/1.tgz"}}
    listing = {"name": PACKAGE, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    write(folder / PACKAGE, json.dumps(listing))


def make_debian_archive(folder):
    """Enough for `apt-get update` and `apt-get download`."""
    fields = {
        "Package": PACKAGE,
        "Version": "1.0",
        "Architecture": "all",
        "Filename": write(folder / "1.deb", GREETING).name,
        "Size": len(GREETING),
        "SHA256": hashlib.sha256(GREETING.encode()).hexdigest(),
    }
    write(folder / "Packages", "".join(f"{name}: {value}\n" for name, value in fields.items()))


def make_content(folder):
    make_repository(folder / "repo")
    make_wheel(folder / "www/simple")
    make_npm_package(folder / "www/npm")
    make_debian_archive(folder / "www/debian")
