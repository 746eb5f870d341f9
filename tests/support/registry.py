"""Images that tests make themselves, and Debian's docker-registry on loopback to hold them."""

import base64
import gzip
import hashlib
import http.server
import json
import re
import subprocess
import tarfile
import threading
import time
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import httpx

from support.files import member, symlink, tar_of
from support.server import DEFAULT_TABLES, Log

OCI = "application/vnd.oci.image"
LOGIN = ("reader", "s3cret: pass")
_HTPASSWD = "reader:$2b$04$hviR0z4qG8NGFsskPApGFuKZPPEutpp3js8S./n1sR5bxy.tK1k1K"
BUSYBOX = Path("/bin/busybox")
# For a server that pulls from here. 127.0.0.2 stays behind the guard, and `localhost` needs TLS.
PULL_CONFIG = f"""{DEFAULT_TABLES["egress"]}
allow_private = ["127.0.0.1/32"]
[images]
plain_http = ["127.0.0.1", "127.0.0.2"]
"""


def digest_of(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def folder(name, **fields):
    return member(name, **{"type": tarfile.DIRTYPE, "mode": 0o755} | fields)


def busybox_layer():
    names = subprocess.check_output([BUSYBOX, "--list"], text=True).split()
    return tar_of(
        member("bin/busybox", BUSYBOX.read_bytes(), mode=0o755),
        *(symlink(f"bin/{name}", "busybox") for name in names if name != "busybox"),
        member("etc/passwd", b"root:x:0:0::/root:/bin/sh\napp:x:1200:1300::/app:/bin/sh\n"),
        member("etc/group", b"root:x:0:\napp:x:1300:\n"),
    )


def _compressed(tar, method):
    if method == "zstd":
        return subprocess.check_output(["zstd", "-c"], input=tar)
    return gzip.compress(tar, 1, mtime=0) if method == "gzip" else tar


class Image:
    """Its layers are plain tars, which take turns at being gzip, zstd and plain."""

    def __init__(self, *layers, architecture="amd64", **config):
        self.layers = layers
        self.blobs = {}
        self.platform = {"os": "linux", "architecture": architecture}
        rootfs = {"type": "layers", "diff_ids": [digest_of(layer) for layer in layers]}
        self.config = json.dumps(self.platform | {"config": config, "rootfs": rootfs}).encode()
        self.manifest = {
            "schemaVersion": 2,
            "mediaType": f"{OCI}.manifest.v1+json",
            "config": self._add("config.v1+json", self.config),
            "layers": [
                self._add(f"layer.v1.tar+{method}".rstrip("+"), _compressed(layer, method))
                for layer, method in zip(layers, ["gzip", "zstd", ""] * len(layers), strict=False)
            ],
        }
        self.text = json.dumps(self.manifest).encode()
        self.descriptor = _descriptor("manifest.v1+json", self.text) | {"platform": self.platform}

    def _add(self, kind, data):
        self.blobs[digest_of(data)] = data
        return _descriptor(kind, data)

    def layer_digest(self, index):
        return self.manifest["layers"][index]["digest"]


def _descriptor(kind, data):
    return {"mediaType": f"{OCI}.{kind}", "digest": digest_of(data), "size": len(data)}


def _index(descriptors):
    index = {"schemaVersion": 2, "mediaType": f"{OCI}.index.v1+json", "manifests": descriptors}
    return json.dumps(index).encode()


def layout_files(**images):
    """An OCI layout, as a map of paths to contents. Each image is named by its keyword."""
    files = {"oci-layout": b'{"imageLayoutVersion": "1.0.0"}'}
    descriptors = []
    for name, image in images.items():
        for data in (image.text, *image.blobs.values()):
            files["blobs/" + digest_of(data).replace(":", "/")] = data
        annotations = {"org.opencontainers.image.ref.name": name}
        descriptors.append(image.descriptor | {"annotations": annotations})
    return files | {"index.json": _index(descriptors)}


def docker_save_files(image):
    """What `docker save` wrote before it wrote layouts."""
    config = digest_of(image.config).removeprefix("sha256:") + ".json"
    layers = {f"{index:064}/layer.tar": layer for index, layer in enumerate(image.layers)}
    listing = [{"Config": config, "RepoTags": ["saved:1"], "Layers": list(layers)}]
    return layers | {config: image.config, "manifest.json": json.dumps(listing).encode()}


def tar_of_files(files, *more):
    return tar_of(*(member(name, data) for name, data in files.items()), *more)


def make_certificate(place):
    """A self-signed one for localhost. Returns its file and its key's."""
    files = place / "certificate.pem", place / "key.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -days 2"
    options = ["-addext", "subjectAltName=DNS:localhost", "-out", files[0], "-keyout", files[1]]
    subprocess.run([*command.split(), *options], check=True, capture_output=True)
    return files


class Registry:
    """Use it in a `with` block. `config` holds sections of its configuration file."""

    def __init__(self, storage, http=None, **config):
        self.storage = storage
        self._config = config | {
            "version": "0.1",
            "log": {"accesslog": {"disabled": True}},
            "storage": {"filesystem": {"rootdirectory": str(storage)}},
            "http": {"addr": "127.0.0.1:0"} | (http or {}),
        }

    @classmethod
    def with_password(cls, storage, **config):
        (storage / "htpasswd").write_text(_HTPASSWD)
        auth = {"htpasswd": {"realm": "tests", "path": str(storage / "htpasswd")}}
        return cls(storage, auth=auth, **config)

    def __enter__(self):
        self._process = subprocess.Popen(
            ["docker-registry", "serve", "/dev/stdin"],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        with self._process.stdin as config:
            config.write(json.dumps(self._config).encode())
        log = Log(self._process.stderr)
        log.wait_for("listening on")
        self.port = re.search(r"listening on [\d.]+:(\d+)", "\n".join(log.lines))[1]
        self.host = f"127.0.0.1:{self.port}"
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def push(self, repository, *images):
        """Several images go under one index. Returns the name to pull."""
        with httpx.Client(base_url=f"http://{self.host}/v2/{repository}", trust_env=False) as http:

            def put_manifest(name, text):
                headers = {"Content-Type": json.loads(text)["mediaType"]}
                http.put(f"/manifests/{name}", content=text, headers=headers).raise_for_status()

            for image in images:
                for digest, data in image.blobs.items():
                    place = http.post("/blobs/uploads/").headers["location"]
                    http.put(f"{place}&digest={digest}", content=data).raise_for_status()
                put_manifest(digest_of(image.text), image.text)
            index = _index([image.descriptor for image in images])
            put_manifest("latest", index if len(images) > 1 else images[0].text)
        return f"{self.host}/{repository}"

    def file_of(self, digest):
        name = digest.removeprefix("sha256:")
        return self.storage / "docker/registry/v2/blobs/sha256" / name[:2] / name / "data"


class Request(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self)
        self.server.answer(self)

    def reply(self, status, body=b"", length=None, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content_Length": length or len(body)}).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Stub(http.server.ThreadingHTTPServer):
    """Passes each GET to `answer`, and keeps it in `requests`. Use it in a `with` block."""

    def __init__(self, answer, address="127.0.0.1"):
        super().__init__((address, 0), Request)
        self.answer = answer
        self.requests = []
        self.host = f"{address}:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def serving(image):
    """An answer for a Stub: the image, under every name."""

    def answer(request):
        request.reply(200, image.blobs.get(request.path.rpartition("/")[2], image.text))

    return answer


def granting_tokens(certificate, key):
    """An answer for a Stub: a token that docker-registry takes, for those who give LOGIN."""

    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    def answer(request):
        login = base64.b64encode(":".join(LOGIN).encode()).decode()
        if request.headers["Authorization"] != f"Basic {login}":
            return request.reply(401)
        query = parse_qs(urlsplit(request.path).query)
        kind, name, actions = query["scope"][0].split(":")
        header = {"alg": "RS256", "x5c": ["".join(certificate.read_text().splitlines()[1:-1])]}
        claims = {"iss": "tests", "aud": query["service"][0], "exp": int(time.time()) + 600}
        claims["access"] = [{"type": kind, "name": name, "actions": actions.split(",")}]
        text = b".".join(encoded(json.dumps(part).encode()) for part in (header, claims))
        signature = subprocess.check_output(["openssl", "sha256", "-sign", key], input=text)
        token = (text + b"." + encoded(signature)).decode()
        return request.reply(200, json.dumps({"token": token}).encode())

    return answer
