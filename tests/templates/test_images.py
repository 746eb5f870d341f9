"""Templates from images: in a real registry, in archives, and bad ones."""

import gzip
import json
import os
import subprocess
import tarfile
import threading
import time

import pytest
from support.api import unique
from support.builds import Build, upload
from support.files import hard_link, member, symlink, tar_of
from support.registry import (
    BUSYBOX,
    LOGIN,
    PULL_CONFIG,
    Image,
    Registry,
    Stub,
    busybox_layer,
    digest_of,
    docker_save_files,
    folder,
    granting_tokens,
    layout_files,
    make_certificate,
    serving,
    tar_of_files,
)
from support.server import Server
from support.settings import PATIENCE
from support.tenant import Tenant

CONFIG = """
max_unpacked_mib = 16
max_entries = 1000
mirrors = {{ "mirrored.test/team" = "{registry}/shelf" }}
templates = {{ "mirrored.test/team/own:1" = "rich" }}
"""
CAN_BIND_LOW_PORTS = "\1\0\0\2\0\4" + "\0" * 14
LONG_NAME = "data/" + "/".join(["long" * 30] * 3)


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    return tmp_path_factory.mktemp("registry")


@pytest.fixture(scope="module")
def certificate(storage):
    return make_certificate(storage)


@pytest.fixture(scope="module")
def registry(storage):
    """It asks for no login. The others that tests start serve the same storage."""
    with Registry(storage) as started:
        yield started


@pytest.fixture(scope="module")
def server(registry, certificate):
    with Server(PULL_CONFIG + CONFIG.format(registry=registry.host)) as own:
        trusted = own.folder / "trusted.pem"
        trusted.write_bytes(certificate[0].read_bytes())
        own.launcher = ["env", f"SSL_CERT_FILE={trusted}"]
        yield own.start("--log-level", "debug")


@pytest.fixture(scope="module")
def rich():
    first = tar_of(
        folder("app", uid=1200, gid=1300, mode=0o750),
        member("data/one", b"shared", uid=7, gid=70000, mode=0o640),
        hard_link("data/two", "data/one"),
        hard_link("data/three", "data/one"),
        member("data/doomed", b"secret"),
        member("data/opaque/old", b"old"),
        member("data/null", type=tarfile.CHRTYPE, devmajor=1, devminor=3, mode=0o666),
        member("data/été", b"summer", mode=0o644),
        member(LONG_NAME, b"far"),
        member("data/setuid", b"x" * 300_000, mode=0o4755, mtime=1_600_000_000),
        member(
            "capable/nc",
            BUSYBOX.read_bytes(),
            mode=0o755,
            pax_headers={"SCHILY.xattr.security.capability": CAN_BIND_LOW_PORTS},
        ),
        symlink("capable/grep", "nc"),
    )
    second = tar_of(
        member("data/.wh.doomed"),
        member("data/.wh.three"),
        member("data/opaque/new", b"new", mode=0o600),
        member("data/opaque/.wh..wh..opq"),
        symlink("data/link", "/data/one"),
        folder("data/sticky", mode=0o1777),
    )
    environment = ["PATH=/bin", "PYTHONPATH=/app", "EQUATION=a=b"]
    return Image(busybox_layer(), first, second, Env=environment, User="app", WorkingDir="/app")


@pytest.fixture(scope="module")
def release(server, registry, rich):
    """The digest of the template `rich`. Each other way to get that image must give the same."""
    name = registry.push("rich", Image(tar_of(), architecture="arm64"), rich)
    return Build(server.api, name="rich", image=name).succeeded().record["content_hash"]


@pytest.fixture(scope="module")
def guest(server, release):
    return server.api.create(template="rich")


@pytest.fixture
def builds_rich(api, release):
    def check(**fields):
        build = Build(api, name="rich", **fields).succeeded()
        assert build.record["content_hash"] == release
        return build

    return check


def error_of(api, **fields):
    return Build(api, **fields).failed().record["error"]


def login_to(host, password=LOGIN[1]):
    return {host: {"username": LOGIN[0], "password": password}}


def test_the_images_environment_user_and_folder_hold(guest):
    """Field case 12."""
    assert (
        guest.sh("echo $PYTHONPATH $EQUATION $PWD $(id -u):$(id -g)") == "/app a=b /app 1200:1300"
    )
    assert guest.sh("echo $PYTHONPATH", env={"PYTHONPATH": "/mine"}) == "/mine"


def test_the_tree_is_the_images(guest):
    """Field case 14."""
    script = "cd /data; find . -path './long*' -o ! -type d -exec stat -c '%n %A %u:%g %h' {} +"
    assert sorted(guest.sh(script, user="root").splitlines()) == [
        "./link lrwxrwxrwx 0:0 1",
        "./null crw-rw-rw- 0:0 1",
        "./one -rw-r----- 7:70000 2",
        "./opaque/new -rw------- 0:0 1",
        "./setuid -rwsr-xr-x 0:0 1",
        "./two -rw-r----- 7:70000 2",
        "./été -rw-r--r-- 0:0 1",
    ]
    assert guest.sh(f"cat /data/link /data/été /{LONG_NAME}", user="root") == "sharedsummerfar"
    assert guest.sh("tr -d x </data/setuid; stat -c '%s %Y' /data/setuid") == "300000 1600000000"
    assert guest.sh("stat -c '%a %u %t,%T' /app /data/sticky /data/null").splitlines() == [
        "750 1200 0,0",
        "1777 0 0,0",
        "666 0 1,3",
    ]
    assert guest.sh("echo -n ! >>/data/one; cat /data/two", user="root") == "shared!"
    assert guest.sh("/capable/grep CapPrm /proc/self/status").split()[1] == f"{1 << 10:016x}"


def test_an_image_is_converted_once(registry, rich, builds_rich):
    build = builds_rich(image=f"{registry.host}/rich@{digest_of(rich.text)}")
    assert "the image is cached" in build.lines()


def test_a_musl_program_runs_in_an_image_with_no_shell(api, create, registry, tmp_path):
    source = '#include <stdio.h>\nint main() { puts("linked with musl"); }'
    compiler = ["musl-gcc", "-xc", "-", "-o", tmp_path / "hello"]
    subprocess.run(compiler, input=source, text=True, check=True)
    loader = "/lib/ld-musl-x86_64.so.1"
    with open(loader, "rb") as library:
        layer = tar_of(
            member(loader, library.read(), mode=0o755),
            member("hello", (tmp_path / "hello").read_bytes(), mode=0o755),
        )
    build = Build(api, image=registry.push("bare", Image(layer, User="65532"))).succeeded()
    assert create(template=build.name).sh(["/hello"]) == "linked with musl"


def test_a_private_image_needs_its_password_every_time(
    api, server, storage, certificate, builds_rich
):
    tls = {"tls": {"certificate": str(certificate[0]), "key": str(certificate[1])}}
    with Registry.with_password(storage, http=tls) as private:
        host = f"localhost:{private.port}"
        build = builds_rich(image=f"{host}/rich", registry_auth=login_to(host))
        stranger = Tenant(server).api
        assert "needs a login" in error_of(stranger, image=f"{host}/rich")
        wrong = login_to(host, "wrong")
        assert "the password" in error_of(api, image=f"{host}/rich", registry_auth=wrong)
    assert LOGIN[1] not in server.log() + "".join(build.lines())


def test_naming_a_cached_images_digests_does_not_yield_it(server, rich, release):
    def answer(request):
        if any(request.path.endswith(layer["digest"]) for layer in rich.manifest["layers"]):
            return request.reply(404)
        return serving(rich)(request)

    with Stub(answer) as forger:
        assert "answered 404" in error_of(Tenant(server).api, image=f"{forger.host}/rich")


def test_tokens_and_redirects_keep_the_login_to_themselves(api, storage, certificate, builds_rich):
    with (
        Stub(granting_tokens(*certificate)) as tokens,
        Stub(
            lambda request: request.reply(200, (storage / request.path[1:]).read_bytes())
        ) as files,
    ):
        token = {"realm": f"http://{tokens.host}/token", "service": "the tests", "issuer": "tests"}
        auth = {"token": token | {"rootcertbundle": str(certificate[0])}}
        redirect = {"name": "redirect", "options": {"baseurl": f"http://{files.host}"}}
        with Registry(storage, auth=auth, middleware={"storage": [redirect]}) as private:
            builds_rich(image=f"{private.host}/rich", registry_auth=login_to(private.host))
            assert len(tokens.requests) == 1
            assert "needs a login" in error_of(api, image=f"{private.host}/rich")
    assert [request.headers["Authorization"] for request in files.requests] == [None] * 4


def test_a_pull_outlasts_errors_and_resumes_a_cut_layer(rich, builds_rich):
    layer = rich.blobs[rich.layer_digest(0)]
    faults = [
        lambda request: request.reply(503),
        lambda request: request.reply(200, layer[:1000], length=len(layer)),
        lambda request: request.reply(200, layer[:2000], length=len(layer)),
        lambda request: request.reply(206, layer[2000:]),
    ]
    ranges = []

    def answer(request):
        if not request.path.endswith(rich.layer_digest(0)):
            return serving(rich)(request)
        ranges.append(request.headers["Range"])
        return faults.pop(0)(request)

    with Stub(answer) as flaky:
        builds_rich(image=f"{flaky.host}/rich")
    assert ranges == [None, None, "bytes=1000-", "bytes=2000-"]


def test_a_layer_that_is_cut_after_its_last_byte_is_whole(rich, builds_rich):
    layer = rich.blobs[rich.layer_digest(0)]

    def answer(request):
        if not request.path.endswith(rich.layer_digest(0)):
            return serving(rich)(request)
        if request.headers["Range"]:
            return request.reply(416)
        return request.reply(200, layer, length=len(layer) + 1)

    with Stub(answer) as flaky:
        builds_rich(image=f"{flaky.host}/rich")


def test_a_registry_is_left_alone_for_as_long_as_it_asks(api):
    pauses, times = ["1", "3600"], []

    def answer(request):
        times.append(time.monotonic())
        request.reply(429, Retry_After=pauses.pop(0))

    with Stub(answer) as busy:
        assert "try again in 3600 s" in error_of(api, image=f"{busy.host}/rich")
    first, second = times
    assert second - first >= 1


def test_a_registry_chooses_the_scope_and_may_warn(rich, builds_rich):
    def answer(request):
        if request.path == "/token?scope=repository%3Aelsewhere%3Apull":
            return request.reply(200, b'{"token": "granted"}')
        if request.headers["Authorization"] != "Bearer granted":
            realm = f"http://{request.server.host}/token"
            challenge = f'Bearer realm="{realm}",scope="repository:elsewhere:pull"'
            return request.reply(401, WWW_Authenticate=challenge)
        body = rich.blobs.get(request.path.rpartition("/")[2], rich.text)
        return request.reply(200, body, Warning='299 - "this image is old"')

    with Stub(answer) as stub:
        lines = builds_rich(image=f"{stub.host}/rich").lines()
    assert lines.count("the registry warns: 'this image is old'") == 1


@pytest.mark.parametrize("part", ["a layer", "the image's configuration"])
def test_a_wrong_size_is_refused(api, part):
    image = Image(tar_of(member(unique())))
    (image.manifest["layers"][0] if part == "a layer" else image.manifest["config"])["size"] += 1
    image.text = json.dumps(image.manifest).encode()
    with Stub(serving(image)) as liar:
        error = error_of(api, image=f"{liar.host}/a")
    assert f"{part} has" in error
    assert "its manifest says" in error


def test_a_stalled_pull_shows_progress_and_can_be_cancelled(api, server, rich):
    released = threading.Event()

    def answer(request):
        if not request.path.endswith(rich.layer_digest(0)):
            return serving(rich)(request)
        request.reply(200, b"x", length=1000)
        return released.wait(PATIENCE)

    sizes = [layer["size"] / 2**20 for layer in rich.manifest["layers"]]
    with Stub(answer) as stalled:
        first = Build(api, image=f"{stalled.host}/rich")
        first.wait_for_line(f"downloaded {sum(sizes[1:]):.1f} MiB of {sum(sizes):.1f} MiB")
        second = Build(api, image=f"{stalled.host}/rich")
        second.wait_for_line("waiting for another build that gets this image")
        assert [build.cancel().record["state"] for build in (second, first)] == ["canceled"] * 2
        released.set()
    assert not list(server.data_dir.rglob(rich.layer_digest(0)))


def test_every_address_of_a_pull_passes_the_guard(api, rich):
    with Stub(serving(rich), address="127.0.0.2") as inner:
        assert "a private address" in error_of(api, image=f"{inner.host}/rich")
        there = f"http://{inner.host}/x"
        for lure in (
            lambda request: request.reply(307, Location=there),
            lambda request: request.reply(401, WWW_Authenticate=f'Bearer realm="{there}"'),
        ):
            with Stub(lure) as outer:
                assert "a private address" in error_of(api, image=f"{outer.host}/rich")
    assert not inner.requests


@pytest.mark.parametrize(
    ("location", "reason"),
    [
        ("file:///nothing", "neither HTTPS"),
        ("http://localhost:{port}/", "neither HTTPS"),
        ("/again", "redirects more than"),
    ],
)
def test_redirects_have_bounds(api, location, reason):
    def answer(request):
        request.reply(302, Location=location.format(port=request.server.server_port))

    with Stub(answer) as stub:
        assert reason in error_of(api, image=f"{stub.host}/rich")


def test_the_operator_maps_names(server, registry, rich, builds_rich):
    registry.push("shelf/app", rich)
    builds_rich(image="mirrored.test/team/app")
    builds_rich(image="mirrored.test/team/own:1")
    # Another organization has no template of that name.
    assert "rich" in error_of(Tenant(server).api, image="mirrored.test/team/own:1")


def test_mistakes_in_a_name_are_explained(api, registry, release):
    assert "name and tag" in error_of(api, image=f"{registry.host}/rich:absent")
    assert "images.plain_http" in error_of(api, image=f"localhost:{registry.port}/rich")
    foreign = registry.push("foreign", Image(tar_of(), architecture="arm64"))
    assert "'linux/arm64', and sandboxes are linux/amd64" in error_of(api, image=foreign)


@pytest.mark.parametrize("part", ["a layer", "the image's configuration", "the manifest"])
def test_a_wrong_digest_is_refused(api, registry, part):
    image = Image(tar_of(member(unique())), User="root")
    name = registry.push(unique(), image)
    if part == "the manifest":
        with Stub(serving(image)) as liar:
            error = error_of(api, image=f"{liar.host}/a@{digest_of(b'another')}")
    else:
        digest = image.layer_digest(0) if part == "a layer" else digest_of(image.config)
        registry.file_of(digest).write_bytes(image.blobs[digest][::-1])
        error = error_of(api, image=name)
    assert f"{part} has the wrong digest" in error


BAD_LAYERS = {
    "dots": (lambda out: [member("../" * 12 + f"{out}/x")], "leads out"),
    "symlink": (lambda out: [symlink("a", out), member("a/x")], "leads out"),
    "climbing symlink": (lambda out: [symlink("a", "../" * 12 + out), member("a/x")], "leads out"),
    "hard link": (lambda out: [hard_link("a", "../" * 12 + f"{out}/kept")], "leads out"),
    "absolute hard link": (lambda out: [hard_link("a", f"{out}/kept")], "no file of the image"),
    "size": (lambda _: [member("a", bytes(17 << 20))], "limit of 16 MiB"),
    "count": (lambda _: [member(str(n)) for n in range(1001)], "limit of 1000 entries"),
}


@pytest.mark.parametrize("case", BAD_LAYERS)
def test_a_bad_layer_is_refused_and_writes_nothing(api, server, registry, release, tmp_path, case):
    (tmp_path / "kept").write_text("kept")
    members, reason = BAD_LAYERS[case]
    name = registry.push(unique(), Image(tar_of(*members(str(tmp_path)))))
    blobs = set(os.listdir(server.data_dir / "blobs"))
    assert reason in error_of(api, name="rich", image=name)
    assert [(file.name, file.stat().st_nlink) for file in tmp_path.iterdir()] == [("kept", 1)]
    assert set(os.listdir(server.data_dir / "blobs")) <= blobs
    assert api.get("/v1/templates/rich")["variants"][0]["content_hash"] == release


def test_archives_give_the_same_release(api, rich, builds_rich):
    builds_rich(archive=upload(api, gzip.compress(tar_of_files(docker_save_files(rich)), 1)))
    several = upload(api, tar_of_files(layout_files(one=Image(tar_of()), two=rich)))
    builds_rich(archive=several, image="two")
    assert "name one of 'one, two'" in error_of(api, archive=several)


def test_bad_archives_are_refused(api):
    image = Image(tar_of(member("a", b"a")))
    layout, saved = layout_files(only=image), docker_save_files(image)
    listing = json.loads(saved["manifest.json"])
    outside = json.dumps([listing[0] | {"Layers": ["/etc/passwd"]}]).encode()
    for archive, reason in [
        (
            tar_of_files(layout | {"blobs/" + image.layer_digest(0).replace(":", "/"): b""}),
            "digest",
        ),
        (tar_of_files(saved | {listing[0]["Layers"][0]: tar_of()}), "wrong digest"),
        (tar_of_files(saved | {"manifest.json": outside}), "leads out"),
        (tar_of_files(layout | {"../x": b""}), "leads out"),
        (tar_of_files(layout, symlink("x", "/etc/passwd")), "leads out"),
        (gzip.compress(tar_of_files(layout | {"x": bytes(17 << 20)}), 1), "limit of 16 MiB"),
        (tar_of_files(layout | {"index.json": b"{"}), "not JSON"),
        (tar_of(member("bin/sh")), "not `docker export`"),
        (b"PK" * 1000, "not a tar file"),
    ]:
        assert reason in error_of(api, archive=upload(api, archive))
