"""The settings `domain` and `[tls]`."""

import shutil
import ssl

import httpx
import pytest
from support.settings import PATIENCE
from support.web import Way, dial, make_certificate, start_servers
from support.web_guest import HTTP_PORT

CONFIG = 'domain = "Boxes.Example"\n[tls]\ncertificate = "live.pem"\nkey = "live.key"\n'


def certificate_at(url):
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with context.wrap_socket(dial(url)) as connection:
        return ssl.DER_cert_to_PEM_cert(connection.getpeercert(binary_form=True))


def test_tls_serves_everything_and_is_renewed_without_a_restart(make_server):
    server = make_server(CONFIG)
    covers = "DNS:localhost,DNS:*.boxes.example"
    old, new = (make_certificate(server.folder, name, covers) for name in ("old", "new"))
    live = server.folder / "live.pem", server.folder / "live.key"
    for source, target in zip(old, live, strict=True):
        shutil.copyfile(source, target)
    trusted = server.folder / "trusted.pem"
    trusted.write_text(old[0].read_text() + new[0].read_text())
    server.http.close()
    context = ssl.create_default_context(cafile=trusted)
    server.http = httpx.Client(trust_env=False, timeout=PATIENCE, verify=context)
    server.start()

    assert server.url.startswith("https://localhost:")
    domain = server.data_url.replace("https://localhost", "boxes.example")
    assert server.env["E2B_DOMAIN"] == domain
    assert "certificate" in server.cli("ls", status=1).stderr
    sandbox = start_servers(server.api.create())
    path = f"{sandbox.path}/ports/{HTTP_PORT}/open"
    exposure = server.api.post(path, {"visibility": "public"})["exposure"]
    assert exposure["preview_url"].startswith("https://")
    assert exposure["preview_url"].endswith(domain)

    listeners = (server.url, server.data_url)
    shutil.copyfile(new[0], live[0])
    assert {certificate_at(url) for url in listeners} == {old[0].read_text()}
    server.logs[-1].wait_for("the earlier certificate stays in use")
    shutil.copyfile(new[1], live[1])
    assert {certificate_at(url) for url in listeners} == {new[0].read_text()}

    trusting = {"SSL_CERT_FILE": str(new[0])}
    assert server.cli("exec", sandbox.id, "--", "cat", input="hi", env=trusting).stdout == "hi"

    server.restart()
    sandbox.api = server.api
    sandbox.wait_for_state("running")
    seen = Way.of_exposure(server, exposure).get().json()
    assert seen["headers"]["x-forwarded-proto"] == "https"


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        (CONFIG, "live.pem"),
        ('[tls]\nkey = "a.key"', "needs both certificate and key"),
        ('domain = "https://example.com"', "must be a DNS name"),
        ('domain = "*.example.com"', "must be a DNS name"),
        ('domain = "10.0.0.1:80"', "must be a DNS name"),
    ],
)
def test_a_bad_setting_stops_the_start(make_server, config, complaint):
    server = make_server(config)
    listeners = ("--listen=127.0.0.1:0", "--data-listen=127.0.0.1:0")
    assert complaint in server.cli("serve", *server.flags, *listeners, status=1).stderr
