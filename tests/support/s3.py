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


class S3(Daemon):
    def __init__(self):
        super().__init__()
        self.address = network.own_address()
        self._ports = {
            f"{part}.{kind}": network.new_port()
            for part in ("master", "volume", "filer", "s3")
            for kind in ("port", "port.grpc")
        }
        self.endpoint = f"http://{self.address}:{self._ports['s3.port']}"
        self._filer = f"http://127.0.0.1:{self._ports['filer.port']}"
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
        (self.folder / "data").mkdir()

    def command(self):
        return [
            *("env", "WEED_MASTER_VOLUME_GROWTH_COPY_1=1", CLUSTER_TOOLS / "weed", "server"),
            *("-dir=data", "-ip=127.0.0.1"),
            *(f"-{name}={port}" for name, port in self._ports.items()),
            *("-master.peers=none", "-master.telemetry=false", "-master.volumeSizeLimitMB=4096"),
            *("-volume.max=1000", "-volume.minFreeSpace=100MiB", "-volume.preStopSeconds=0"),
            *("-s3", "-s3.config=identities.json", f"-s3.ip.bind={self.address}"),
            *("-s3.port.iceberg=0", "-s3.iam=false"),
        ]

    def answers(self):
        """Its port opens before it can store anything."""
        if not network.accepts(self.address, self._ports["s3.port"]):
            return False
        self.request("PUT", "/probe")
        return self.request("PUT", "/probe/probe", b"probe")[0] == 200

    def stop(self):
        super().stop()
        for port in self._ports.values():
            for socket in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                socket.unlink()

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
        listing = httpx.get(
            f"{self._filer}/buckets/{bucket}/{folder}?limit=100000",
            headers={"Accept": "application/json"},
            trust_env=False,
            timeout=PATIENCE,
        )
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
