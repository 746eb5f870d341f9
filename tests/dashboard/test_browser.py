"""The dashboard, as a person uses it."""

import re
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from support.api import Api, unique
from support.browser import Dashboard, chromium, login_link
from support.files import Files
from support.sandbox import Sandbox
from support.tenant import Tenant

MARKUP = """<img src=x onerror="document.title='broken'">"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def ui(browser, server):
    with Dashboard(browser, server) as dashboard:
        yield dashboard


def shown_sandbox(ui, api):
    return Sandbox(api, re.search(r"sbx_[0-9a-f-]+", ui.page.url)[0])


def test_a_sandbox_from_its_creation_to_its_forks_deletion(ui, server, tenant, tmp_path):
    page = ui.log_in(tenant.api).page
    assert "code" not in page.url
    expect(ui.heading("No sandboxes yet")).to_be_visible()
    ui.button("New sandbox").click()
    ui.answer("Create", name="first")
    ui.expect_state("running")
    parent = shown_sandbox(ui, tenant.api)
    expect(page.get_by_role("figure", name="CPU")).to_contain_text(re.compile(r"\d+%"))
    expect(page.get_by_role("figure", name="Memory")).to_contain_text(re.compile(r"MiB of \d+"))

    ui.link("Terminal").click()
    ui.type_command("kept=žluť; echo $((6 * 7))-$kept")
    ui.expect_output("42-žluť")
    page.reload()
    ui.type_command("echo again-$kept")
    ui.expect_output("again-žluť")

    ui.link("Files").click()
    upload = tmp_path / "50% & more #1.bin"
    upload.write_bytes(bytes(range(256)) * 1000)
    with page.expect_file_chooser() as chooser:
        ui.button("Upload").click()
    chooser.value.set_files(upload)
    expect(ui.row(upload.name)).to_contain_text("250 KiB")
    assert Files(parent).get(upload.name).content == upload.read_bytes()

    ui.button("Fork").click()
    expect(page.get_by_text("Copy of")).to_be_visible()
    child = shown_sandbox(ui, tenant.api)
    assert child.record()["origin"]["sandbox_id"] == parent.id
    ui.link("Files").click()
    with page.expect_download() as download:
        ui.button(f"Download {upload.name}").click()
    assert download.value.path().read_bytes() == upload.read_bytes()
    ui.link("Snapshots").click()
    expect(page.locator(".tree li li")).to_contain_text(child.id[-8:])

    ui.button("Delete").click()
    ui.answer("Delete")
    ui.link("first").click()
    ui.button("Delete").click()
    ui.answer("Delete")
    expect(ui.heading("No sandboxes yet")).to_be_visible()
    assert tenant.api.list("/v1/sandboxes") == []
    assert ui.origins() == {urlsplit(server.url).netloc}


def test_what_users_and_guests_wrote_stays_text(ui, tenant):
    sandbox = tenant.api.create(name=MARKUP, metadata={MARKUP: MARKUP})
    Files(sandbox).write(MARKUP, b"")
    sandbox.start(["sh", "-c", "sleep 9999; true", MARKUP])
    page = ui.log_in(tenant.api).page

    def expect_text(locator):
        expect(locator).to_contain_text(MARKUP)
        assert page.locator("main img").count() == 0

    expect_text(ui.row("running"))
    ui.link(MARKUP).click()
    expect_text(page.locator("dl").last)
    assert page.title() == f"{MARKUP} · Sandlot"
    for tab in "Files", "Processes":
        ui.link(tab).click()
        expect_text(page.get_by_role("table", name=tab))
    ui.link("Terminal").click()
    ui.type_command("ls -N")
    expect_text(page.locator(".xterm-rows"))
    ui.type_command("exit 3")
    expect(page.get_by_role("status")).to_contain_text("exited with code 3")
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>markup</b>'")
    ui.faults[:] = [fault for fault in ui.faults if "TrustedHTML" not in fault]


def test_the_keyboard_alone_is_enough(ui, tenant):
    page = ui.log_in(tenant.api).page

    def press_on(target, key="Tab"):
        expect(target).to_be_visible()
        for _ in range(30):
            if target.evaluate("element => element === document.activeElement"):
                return page.keyboard.press("Enter")
            page.keyboard.press(key)
        pytest.fail(f"{key} does not lead to {target}")

    press_on(ui.button("New sandbox"))
    expect(page.get_by_label("Name", exact=True)).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(ui.button("New sandbox")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_label("Name", exact=True)).to_be_focused()
    page.keyboard.type("typed\n")
    press_on(ui.link("Terminal"))
    ui.type_command("echo =$((6 * 7))=")
    ui.expect_output("=42=")
    press_on(ui.button("Pause"), "Shift+Tab")
    ui.expect_state("paused")
    expect(ui.button("Wake")).to_be_focused()
    press_on(ui.button("Delete"))
    press_on(page.get_by_role("dialog").get_by_role("button", name="Delete"))
    expect(ui.heading("No sandboxes yet")).to_be_visible()


def test_the_list_is_live_and_has_filters(ui, tenant):
    page = ui.log_in(tenant.api).page
    tenant.api.create(name="alpha", metadata={"team": "Red"})
    tenant.api.create(name="beta").act("pause")
    expect(ui.row("beta")).to_contain_text("paused")
    names = page.locator("tbody a")
    page.get_by_label("State").select_option("paused")
    expect(names).to_have_text(["beta"])
    page.get_by_label("Search").fill("team=red")
    ui.link("Clear the filters").click()
    expect(names).to_have_text(["beta", "alpha"])
    page.get_by_label("Search").fill("team=red")
    expect(names).to_have_text(["alpha"])


def test_previews_egress_processes_and_snapshots(ui, server, tenant):
    closed = {"version": "v1", "egress": {"default_action": "deny"}}
    sandbox = tenant.api.create(network_policy=closed)
    files = Files(sandbox)
    script = "try { parent.localStorage.length } catch { document.write('kept apart') }"
    files.write("index.html", f"<script>{script}</script>".encode())
    web_server = sandbox.command("exec python3 -u -m http.server 3000")
    with web_server.events() as stream:
        stream.until_output(b"Serving")
    sandbox.exec("getent hosts denied.example")
    page = ui.log_in(tenant.api).page

    ui.visit("sandboxes", sandbox.id, "ports")
    ui.button("Open a port").click()
    ui.answer("Open", port=3000)
    expect(page.frame_locator("iframe").locator("body")).to_have_text("kept apart")
    ui.button("Close").click()
    expect(ui.heading("No port has been opened")).to_be_visible()

    ui.link("Network").click()
    expect(ui.row("denied.example").first).to_contain_text("deny")

    ui.link("Processes").click()
    ui.row("http.server").get_by_role("button", name="Kill").click()
    ui.answer("Kill")
    expect(ui.heading("No processes")).to_be_visible()
    assert web_server.process()["exit_code"] == 137

    ui.link("Snapshots").click()
    ui.button("Take a snapshot").click()
    ui.answer("Save", label="before")
    files.call("remove", path="index.html")
    ui.button("Roll back").click()
    ui.answer("Roll back")
    assert files.stat("index.html")["size_bytes"] > 0
    ui.button("Delete before").click()
    ui.answer("Delete")
    expect(ui.heading("No snapshots or forks yet")).to_be_visible()


def test_a_builds_log_is_shown_while_it_runs(ui, tenant):
    page = ui.log_in(tenant.api).page
    ui.link("Templates").click()
    ui.button("New template").click()
    ui.answer("Build", name="slow", dockerfile="FROM base\nRUN echo '<b>'$((6 * 7)); sleep 9999")
    expect(page.get_by_role("log")).to_contain_text("<b>42")
    expect(ui.row("bld_")).to_contain_text("building")
    ui.button("Stop the build").click()
    ui.answer("Stop the build")
    expect(ui.row("bld_")).to_contain_text("canceled")


def test_an_administrator_logs_in_with_a_password_and_manages_keys(ui, server):
    tenant = Tenant(server)
    user = {"email": f"{unique()}@example.com", "password": "correct horse"}
    server.api.post(f"{tenant.path}/users", user | {"role": "organization_admin"})
    page = ui.page
    page.goto(server.url)
    page.get_by_label("Email").fill(user["email"])
    page.get_by_label("Password").fill("wrong horse")
    ui.button("Log in").click()
    expect(page.get_by_role("alert")).to_contain_text("is wrong")
    page.get_by_label("Password").fill(user["password"])
    ui.button("Log in").click()
    ui.link("Keys").click()
    expect(ui.link("Pools")).to_be_hidden()

    ui.button("New key").click()
    ui.answer("Create", name="for-agents")
    agent = Api(server, page.get_by_role("dialog").locator("code").inner_text())
    assert agent.list("/v1/sandboxes") == []
    ui.button("Done").click()
    ui.row("for-agents").get_by_role("button", name="Revoke").click()
    ui.answer("Revoke")
    agent.refused(401, "GET", "/v1/sandboxes")

    login = Api(server, page.evaluate("localStorage['sandlot.credential']"))
    assert login.get("/auth/v1/me")["user"]["email"] == user["email"]
    ui.button("Log out").click()
    expect(ui.heading("Log in to Sandlot")).to_be_visible()
    login.refused(401, "GET", "/auth/v1/me")


def test_a_spent_link_says_so_and_a_reading_key_gets_no_buttons(ui, tenant):
    link = login_link(tenant.api)
    tenant.api.post("/auth/v1/login-codes:redeem", {"code": link.partition("=")[2]})
    ui.page.goto(link)
    expect(ui.page.get_by_role("alert")).to_contain_text("used already")
    ui.button("Use an API key instead").click()
    ui.page.get_by_label("API key").fill(tenant.issue_key().token)
    ui.button("Log in").click()
    expect(ui.heading("No sandboxes yet")).to_be_visible()
    expect(ui.button("New sandbox")).to_be_hidden()
    assert ui.page.evaluate("localStorage.length") == 0


def test_a_link_does_not_replace_a_login_unasked(ui, server, tenant):
    ui.page.goto(login_link(tenant.api))
    expect(ui.heading("No sandboxes yet")).to_be_visible()
    token = ui.page.evaluate("localStorage['sandlot.credential']")
    asked = []
    ui.page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    with ui.page.expect_event("dialog"):
        ui.page.evaluate("link => { location.href = link }", login_link(server.api))
    expect(ui.heading("No sandboxes yet")).to_be_visible()
    assert "admin@localhost" in asked[0]
    assert ui.page.evaluate("localStorage['sandlot.credential']") == token


def test_an_operator_sees_pools_and_nodes_in_either_theme(ui, make_server):
    server = ui.server = make_server().start()
    page = ui.log_in(server.api).page
    ui.link("Pools").click()
    ui.button("Set a pool").click()
    ui.answer("Save", ready=1)
    expect(ui.row("base")).to_contain_text("1 of 1")
    ui.link("Nodes").click()
    expect(ui.heading("This is a standalone server")).to_be_visible()

    light, dark = "rgb(250, 249, 247)", "rgb(18, 20, 21)"
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_label("Theme").select_option("light")
    page.reload()
    expect(ui.heading("Nodes")).to_be_visible()
    expect(page.locator("body")).to_have_css("background-color", light)

    ui.link("Pools").click()
    expect(ui.row("base")).to_be_visible()
    server.stop()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")


@pytest.mark.long
def test_the_terminal_outlasts_a_flood_a_suspend_and_a_stop(ui, tenant):
    sandbox = tenant.api.create()
    ui.log_in(tenant.api).visit("sandboxes", sandbox.id, "terminal")
    ui.type_command("kept=42; seq 100000; echo after=$kept")
    ui.expect_output("after=42")
    ui.button("Suspend").click()
    ui.expect_state("suspended")
    ui.button("Wake").click()
    ui.type_command("echo woken=$kept")
    ui.expect_output("woken=42")
    ui.button("Stop").click()
    ui.answer("Stop")
    ui.expect_state("stopped")
    ui.button("Start").click()
    ui.type_command("echo booted=${kept:-new}")
    ui.expect_output("booted=new")
