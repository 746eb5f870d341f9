"""A real S3 server, SeaweedFS, on the test network. It checks every request's signature."""

import hashlib
import json
import subprocess
from pathlib import Path

import httpx

from support import network
from support.api import unique
from support.daemon import CLUSTER_TOOLS, Daemon
from support.settings import PATIENCE

REGION = "us-east-1"


class Seaweed(Daemon):
    """One of its processes, which listens on a pair of ports for each of `parts`."""

    def __init__(self, *parts):
        super().__init__()
        self.ports = {
            f"{part}{kind}": network.new_port() for part in parts for kind in ("port", "port.grpc")
        }

    def weed(self, *arguments):
        ports = [f"-{name}={port}" for name, port in self.ports.items()]
        one_volume_at_a_time = "WEED_MASTER_VOLUME_GROWTH_COPY_1=1"
        return ["env", one_volume_at_a_time, CLUSTER_TOOLS / "weed", *arguments, *ports]

    def stop(self):
        super().stop()
        for port in self.ports.values():
            for socket in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                socket.unlink()


class Storage(Seaweed):
    """What is behind the S3 server. It is kept running, since it needs 15 s after each start."""

    def __init__(self):
        super().__init__("master.", "volume.", "filer.")
        self.filer = f"127.0.0.1:{self.ports['filer.port']}"

    def command(self):
        return self.weed(
            *("server", "-filer", "-dir=.", "-ip=127.0.0.1", "-master.peers=none"),
            *("-master.telemetry=false", "-master.volumeSizeLimitMB=4096"),
            *("-volume.max=1000", "-volume.minFreeSpace=100MiB"),
        )

    def answers(self):
        """It takes one write before it has warmed up."""
        return network.accepts("127.0.0.1", self.ports["filer.port"]) and all(
            self.request("PUT", "/probe", content=b"probe").is_success for _ in range(2)
        )

    def request(self, method, path, **options):
        url = f"http://{self.filer}{path}"
        return httpx.request(method, url, trust_env=False, timeout=PATIENCE, **options)


class S3(Seaweed):
    def __init__(self):
        super().__init__("")
        self._storage = Storage()
        self.address = network.own_address()
        self.endpoint = f"http://{self.address}:{self.ports['port']}"
        self.access_key, self.secret_key = unique("access"), unique("secret")
        self.folder.chmod(0o755)
        self.credentials_file = self.folder / "credentials"
        self.credentials_file.write_text(
            f"[default]\naws_access_key_id = {self.access_key}\n"
            f"aws_secret_access_key = {self.secret_key}\n"
        )
        keys = {"accessKey": self.access_key, "secretKey": self.secret_key}
        identity = {"name": "sandlot", "credentials": [keys], "actions": ["Admin"]}
        (self.folder / "identities.json").write_text(json.dumps({"identities": [identity]}))

    def start(self):
        if not self._storage.process:
            self._storage.start()
        return super().start()

    def close(self):
        super().close()
        self._storage.close()

    def command(self):
        filer = f"{self._storage.filer}.{self._storage.ports['filer.port.grpc']}"
        return self.weed(
            *("s3", f"-filer={filer}", "-config=identities.json", f"-ip.bind={self.address}"),
            *("-port.iceberg=0", "-iam=false"),
        )

    def answers(self):
        is_open = network.accepts(self.address, self.ports["port"])
        return is_open and self.request("GET", "/")[0] == 200

    def request(self, method, path, body=b""):
        """Returns the status and the body."""
        done = subprocess.run(
            [
                *("curl", "--silent", "--max-time", str(PATIENCE)),
                *("--aws-sigv4", f"aws:amz:{REGION}:s3", "--request", method),
                *("--user", f"{self.access_key}:{self.secret_key}"),
                *("--header", f"x-amz-content-sha256: {hashlib.sha256(body).hexdigest()}"),
                *(("--data-binary", "@-") if method == "PUT" else ()),
                *("--header", "Content-Type: application/octet-stream"),
                *("--write-out", "%{http_code}", self.endpoint + path),
            ],
            input=body,
            capture_output=True,
        )
        return int(done.stdout[-3:]), done.stdout[:-3]

    def new_bucket(self):
        name = unique("bucket")
        status, body = self.request("PUT", f"/{name}")
        assert status == 200, body
        return name

    def objects(self, bucket, folder=""):
        """The size of each object, by key."""
        path = f"/buckets/{bucket}/{folder}?limit=100000"
        listing = self._storage.request("GET", path, headers={"Accept": "application/json"})
        found = {}
        for entry in listing.json()["Entries"] or []:
            key = entry["FullPath"].removeprefix(f"/buckets/{bucket}/")
            is_folder = entry["Mode"] >> 31
            if not is_folder:
                found[key] = entry["FileSize"]
            elif key != ".uploads":
                found |= self.objects(bucket, f"{key}/")
        return found

    def config(self, bucket):
        """Sandlot's settings for it."""
        return (
            f'[s3]\nendpoint = "{self.endpoint}"\nbucket = "{bucket}"\n'
            f'credentials_file = "{self.credentials_file}"\n'
        )
