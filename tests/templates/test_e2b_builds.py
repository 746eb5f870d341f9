"""Template.build and the tag calls of E2B's published Python SDK."""

import httpx
import pytest
from e2b import BuildException, Sandbox, Template, TemplateException, wait_for_file
from support.api import unique
from support.e2b import control, point_at

SMALL = {"cpu_count": 1, "memory_mb": 512}


@pytest.fixture(autouse=True)
def point_e2b(server, monkeypatch):
    point_at(server, monkeypatch)


@pytest.fixture
def other_key(tenant):
    return tenant.issue_key(allowed_surfaces=["ecw"], user_id=tenant.user_id).token


def reserve(server, **fields):
    response = control(server, "POST", "/v3/templates", {"name": unique()} | fields)
    assert response.status_code == 202, response.text
    return "/templates/{templateID}/builds/{buildID}".format(**response.json())


def test_a_template_is_built_run_tagged_and_deleted(server, other_key, tmp_path):
    (tmp_path / "src").mkdir()
    for path in ("src/a.txt", "src/b.txt", "src/left.out", "single"):
        (tmp_path / path).write_text(f"{path}\n")
    definition = (
        Template(file_context_path=tmp_path)
        .from_base_image()
        .set_workdir("/app")
        .copy("src/*.txt", "texts")
        .copy("single", "/etc/single", user="root", mode=0o600)
        .set_envs({"GREETING": "hello"})
        .run_cmd("echo $GREETING from $(whoami) | tee built")
        .set_start_cmd("touch /dev/shm/up; sleep 1000", wait_for_file("/dev/shm/up"))
    )
    name, lines = unique(), []
    info = Template.build(
        definition, f"{name}:V1", on_build_logs=lambda entry: lines.append(entry.message), **SMALL
    )
    assert lines.count("hello from user") == 1
    assert (info.template_id, info.tags) == (name, ["v1"])
    assert Template.exists(name)
    assert not Template.exists(name, api_key=other_key)

    assert Template.assign_tags(f"{name}:v1", ["default", "prod"]).build_id == info.build_id
    Template.remove_tags(name, "v1")
    tags = {tag.tag: tag.build_id for tag in Template.get_tags(name)}
    assert tags == dict.fromkeys(["default", "latest", "prod"], info.build_id)
    with pytest.raises(TemplateException, match="no template named"):
        Template.assign_tags(name, "theirs", api_key=other_key)
    listed = {each["templateID"]: each for each in control(server, "GET", "/templates").json()}
    assert (listed[name]["buildID"], listed[name]["public"]) == (info.build_id, False)
    published = control(server, "PATCH", f"/v2/templates/{name}", {"public": True})
    assert "not supported" in published.json()["message"]

    with Sandbox.create(name) as sandbox:
        path = f"/templates/{name}"
        assert control(server, "DELETE", path, key=other_key).status_code == 404
        assert control(server, "DELETE", f"{path}:prod").status_code == 404
        assert control(server, "DELETE", path).status_code == 204
        assert not Template.exists(name)
        script = "echo $GREETING $PWD texts/*; cat built; stat -c %U:%a /etc/single; ls /dev/shm"
        assert sandbox.commands.run(script).stdout.splitlines() == [
            "hello /app texts/a.txt texts/b.txt",
            "hello from user",
            "root:600",
            "up",
        ]


def test_a_failing_step_is_named_and_leaves_no_template():
    name = unique()
    definition = Template().from_template("base").set_envs({"A": "1"}).run_cmd("echo oh$A; exit 3")
    with pytest.raises(BuildException, match="oh1"):
        Template.build(definition, name, **SMALL)
    assert not Template.exists(name)


def test_a_build_waits_for_its_steps_and_takes_them_once(server, other_key):
    path = reserve(server)
    assert control(server, "GET", f"{path}/status").json()["status"] == "waiting"
    steps = {"fromTemplate": "absent"}
    assert control(server, "POST", f"/v2{path}", steps, key=other_key).status_code == 404
    assert control(server, "POST", f"/v2{path}", steps).status_code == 202
    assert control(server, "POST", f"/v2{path}", steps).status_code == 409
    native = "/v1" + path.replace("/builds/", "/builds/bld_")
    server.api.stream("GET", f"{native}/logs").rest()
    status = control(server, "GET", f"{path}/status", params={"logsOffset": 1000}).json()
    assert (status["status"], status["reason"]["step"], status["logEntries"]) == (
        "error",
        "base",
        [],
    )


def test_an_upload_url_opens_one_key_of_one_organization(server, tenant, other_key):
    path = f"/templates/any/files/{unique()}"
    link = control(server, "GET", path).json()
    assert link["present"] is False
    url = httpx.URL(link["url"])
    for altered in [
        url.copy_set_param("organization", tenant.id),
        url.copy_set_param("expires", "9999999999"),
        url.copy_remove_param("signature"),
        url.copy_with(path=url.path + "0"),
    ]:
        assert server.http.put(altered, content=b"tar").status_code == 401
    assert server.http.put(url, content=b"tar").status_code == 200
    assert control(server, "GET", path).json()["present"] is True
    assert control(server, "GET", path, key=other_key).json()["present"] is False


@pytest.mark.parametrize(
    ("name", "status"),
    [("base", 409), ("team/mine", 400), ("a b", 400), ("a:", 400), ("tags", 400)],
)
def test_a_bad_name_is_refused(server, name, status):
    assert control(server, "POST", "/v3/templates", {"name": name}).status_code == status


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"fromImage": "a", "fromImageRegistry": {"type": "aws"}}, "not supported"),
        ({"steps": [{"type": "ADD", "args": []}]}, "steps[0].type"),
        ({"steps": [{"type": "ENV", "args": ["A", "1", "B"]}]}, "a value for each name"),
        ({"steps": [{"type": "COPY", "args": ["a", "b"], "filesHash": "0"}]}, "no upload"),
    ],
)
def test_bad_steps_leave_the_build_waiting(server, body, cause):
    path = reserve(server)
    assert cause in control(server, "POST", f"/v2{path}", body).json()["message"]
    assert control(server, "GET", f"{path}/status").json()["status"] == "waiting"
