from playwright.sync_api import expect
from support.browser import Dashboard, chromium


def test_the_dashboard_works_through_a_balancer_and_its_gateways(fleet):
    sandbox = fleet.api.create()
    with chromium() as browser, Dashboard(browser, fleet) as ui:
        ui.log_in(fleet.api).visit("sandboxes", sandbox.id, "terminal")
        ui.type_command("echo =$((6 * 7))=")
        ui.expect_output("=42=")
        ui.link("Nodes").click()
        node = ui.row(fleet.nodes[0].name)
        node.get_by_role("button", name="Cordon").click()
        ui.answer("Cordon")
        expect(node).to_contain_text("cordoned")
