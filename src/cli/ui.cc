#include "cli/ui.h"

#include "base/process.h"
#include "cli/output.h"

namespace sandlot::cli {
namespace {

std::optional<fs::path> findBrowser() {
  if (const auto chosen = environmentVariable("BROWSER")) return findProgram(*chosen);
  // With no desktop, xdg-open would spend the link on a text browser.
  const bool hasDesktop = environmentVariable("DISPLAY") || environmentVariable("WAYLAND_DISPLAY");
  return hasDesktop ? findProgram("xdg-open") : std::nullopt;
}

Task<int> openDashboard(Api api, bool onlyPrint) {
  const json::value issued = co_await api->send("POST", "/auth/v1/login-codes");
  const std::string& url = api->url();
  const std::string link = url + (url.ends_with('/') ? "" : "/") +
                           "ui/#code=" + http::percentEncode(getText(issued, "code"));
  print(link + "\n");
  const auto browser = onlyPrint ? std::nullopt : findBrowser();
  if (!browser) {
    complain("open this link in a browser; it logs you in once, within 2 minutes");
    co_return 0;
  }
  // The browser must outlive this program and its terminal.
  const auto launcher = startProgram({"setsid", "--fork", browser->string(), link}, {});
  co_await launcher->wait();
  complain("opening the dashboard; if no browser appears, use this link within 2 minutes");
  co_return 0;
}

}  // namespace

void declareUiCommand(Commands& commands) {
  auto& onlyPrint = commands.keep<bool>();
  auto options = commands.declare("ui", "Open the dashboard in a browser, logged in", "sandlot ui",
                                  {}, [&] { return openDashboard(commands.api(), onlyPrint); });
  options.flag("--no-browser", onlyPrint, "Only print the link");
}

}  // namespace sandlot::cli
