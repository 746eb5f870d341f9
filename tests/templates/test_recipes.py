"""SPACE's recipes, and its admin routes for templates."""

import io
import json
import zipfile

import pytest
from support.api import WAIT, unique, unknown_id
from support.builds import archive, upload
from support.catalog import Template, copy, env, recipe, run

ADMIN = "/admin/api/v1"
MIB = 1 << 20


def build(api, name, body, collection="templates"):
    path = f"{ADMIN}/{collection}/{name}/builds"
    job = api.post(path, body)
    while (job := api.call("GET", f"{path}/{job['job_id']}", headers=WAIT))["state"] == "running":
        pass
    return job


def test_a_recipe_becomes_a_release_that_the_admin_routes_manage(api, create):
    name = unique()
    path = f"{ADMIN}/templates/{name}"
    api.post(f"{ADMIN}/templates", {"name": name, "description": "first"})
    blob = b"\x00\xffuploaded"
    digest = upload(api, blob).removeprefix("sha256:")
    made = recipe(
        env(PRICE="$5 'each'"),
        copy(b"inline", "/srv/new folder/$inline"),
        {"copy": {"blob_sha256": digest, "dest": "/srv/blob"}},
        run('echo "$(whoami) $PRICE" > /srv/root'),
        run("whoami > ~/who", user="user"),
    ) | {"metadata": {"by": "a test"}, "build_config": {"vcpu": 1, "memory_bytes": 640 * MIB}}
    job = build(api, name, {"recipe": made, "publish_tags": ["v1"]})
    assert (job["state"], job["error"], job["template_name"]) == ("succeeded", None, name)
    assert api.list(f"{path}/builds") == [job]

    (release,) = api.list(f"{ADMIN}/template-releases", template_name=name)
    assert (release["content_hash"], release["tags"]) == (job["content_hash"], ["v1"])
    assert release in api.list(f"{ADMIN}/template-releases", limit=1)
    release_path = f"{ADMIN}/template-releases/{release['id']}"
    assert api.post(f"{release_path}/tag", {"tag": "default"})["tags"] == ["latest", "v1"]
    assert api.get(release_path)["job_id"] == job["job_id"]
    template = api.call("PATCH", path, {"description": "second"})
    assert template == api.get(path)
    assert template in api.list(f"{ADMIN}/templates")
    assert template["variants"][0]["resources"]["memory_mib"] == 640

    sandbox = create(template=name)
    assert api.send("DELETE", path).status_code == 204
    api.refused(404, "GET", release_path)
    script = 'whoami; echo "$PRICE"; cat /srv/root ~/who /srv/new*/\\$inline; sha256sum < /srv/blob'
    expected = f"user\n$5 'each'\nroot $5 'each'\nuser\ninline{digest}  -"
    assert sandbox.sh(script) == expected


def wheel():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as files:
        files.writestr("tiny.py", "print('pip')")
        info = "tiny-1.dist-info"
        files.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        files.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        files.writestr(f"{info}/RECORD", "")
    return packed.getvalue()


def npm_package(name, greeting):
    manifest = {"name": name, "version": "1.0.0", "bin": "index.js"}
    program = f"#!/usr/bin/env node\nconsole.log('{greeting}')"
    return archive({"package/package.json": json.dumps(manifest), "package/index.js": program})


def install(manager, path):
    return {"type": "package_install", "manager": manager, "packages": [path]}


CONTROL = b"Package: tiny\nVersion: 1\nArchitecture: all\nMaintainer: tiny\nDescription: tiny\n"
WHEEL = "/srv/tiny-1-py3-none-any.whl"
# The steps that install a local package, and a command that then prints the manager's name.
MANAGERS = {
    "apt": (
        [
            copy(CONTROL, "/srv/deb/DEBIAN/control"),
            copy(b"apt", "/srv/deb/etc/tiny"),
            run("rm -rf /etc/apt/sources.list*; dpkg-deb --build /srv/deb /srv/tiny.deb"),
            install("apt", "/srv/tiny.deb"),
        ],
        "cat /etc/tiny",
    ),
    "pip": ([copy(wheel(), WHEEL), install("pip", WHEEL)], "python3 -m tiny"),
    "npm": (
        [copy(npm_package("tiny", "npm"), "/srv/tiny.tgz"), install("npm", "/srv/tiny.tgz")],
        "node -r tiny -e ''",
    ),
    "npm_global": (
        [
            copy(npm_package("tiny", "npm_global"), "/srv/tiny.tgz"),
            install("npm_global", "/srv/tiny.tgz"),
        ],
        "tiny",
    ),
}


@pytest.mark.long
@pytest.mark.timeout(900)
@pytest.mark.parametrize("manager", MANAGERS)
def test_a_package_manager_installs(api, create, manager):
    steps, command = MANAGERS[manager]
    template = Template(api)
    template.build(env(npm_config_offline="true", PIP_NO_INDEX="1"), *steps)
    assert create(template=template.name).sh(command) == manager


def test_a_system_template_is_built_by_either_name(api, shared):
    job = build(api, "seed", None, "system-templates")
    assert (job["template_name"], job["state"]) == ("base", "succeeded")
    assert job["content_hash"] == shared.record()["template_digest"]
    api.refused(404, "POST", f"{ADMIN}/system-templates/other/builds")
    api.refused(404, "GET", f"{ADMIN}/templates/base/builds/{unknown_id('bld')}")


@pytest.mark.parametrize(
    ("status", "step", "cause"),
    [
        (422, {"type": "playwright_install", "browsers": ["--force"]}, "firefox"),
        (400, {"set_runtime": {"apps": []}}, "not supported"),
        (422, {"type": "dance"}, "'dance'"),
        (422, run("true", shell="zsh"), "'shell'"),
        (422, {"type": "copy", "dest": "/a"}, "exactly one"),
        (400, copy(b"", "/srv/"), "file's name"),
        (400, env(**{"A=B": "c"}), "'='"),
        (422, {"type": "package_install", "manager": "yum", "packages": ["a"]}, "apt, pip"),
    ],
)
def test_a_bad_step_is_refused_by_its_place(api, status, step, cause):
    body = {"recipe": recipe("clear_runtime", step)}
    message = api.refused(status, "POST", f"{ADMIN}/templates/{unique()}/builds", body).message
    assert cause in message
    assert "recipe.steps[1]" in message


def test_the_admin_routes_are_the_operators(tenant):
    tenant.api.refused(403, "GET", f"{ADMIN}/templates")
    tenant.api.refused(403, "POST", f"{ADMIN}/templates/mine/builds", {"recipe": recipe()})


@pytest.mark.long
def test_a_recipe_can_drop_the_start_command_or_begin_from_nothing(api, create):
    parent, child, bare = Template(api), Template(api), Template(api)
    parent.build(start_command="touch /dev/shm/started")
    child.build(recipe=recipe("clear_runtime", base=parent.name))
    assert create(template=parent.name).sh("ls /dev/shm") == "started"
    assert create(template=child.name).sh("ls /dev/shm") == ""

    bare.build(recipe={"origin": "from_scratch", "steps": [copy(b"alone", "/only")]})
    files = f"{create(template=bare.name).path}/files"
    assert api.send("GET", files, params={"path": "/only"}).content == b"alone"
    api.refused(404, "GET", files, params={"path": "/bin/sh"})
