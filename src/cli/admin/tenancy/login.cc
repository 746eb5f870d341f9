#include "cli/admin/tenancy/common.h"
#include "cli/output.h"
#include "cli/saved_login.h"
#include "cli/secrets/input.h"

namespace sandlot::cli::tenancy {
namespace {

struct LoginOptions {
  std::optional<std::string> url;
  std::optional<std::string> dataUrl;
  std::optional<std::string> organization;
};

void printIdentity(json::object identity, const std::string& url, bool asJson) {
  identity["url"] = url;
  printRecords(
      identity,
      {{"USER", "/user/email"}, {"ROLE", "/user/role"}, {"ORG", "/org/name"}, {"SERVER", "/url"}},
      asJson);
}

// The flag's, the environment's, that of the last login, or the data folder's.
ServerAddress serverToLogInTo(const ServerFlags& flags, const LoginOptions& options) {
  std::optional<ServerAddress> known;
  if (options.url) {
    known = {*options.url};
  } else if (const auto url = environmentVariable("SANDLOT_URL"); url && !flags.dataDir) {
    known = {*url, environmentVariable("SPACE_DATA_PLANE_URL").value_or("")};
  } else {
    known = chooseServer(flags);
  }
  Options::require(known.has_value(), "name the server with --url");
  return {known->url, options.dataUrl.value_or(known->dataUrl)};
}

Task<int> logIn(const Commands& line, LoginOptions options) {
  ServerAddress server = serverToLogInTo(line.flags, options);
  if (const auto url = http::Url::parse(server.url); !url.secure && !url.endpoint.isLoopback()) {
    complain("the password will cross the network unencrypted, since the URL is not https");
  }
  const json::value request = json::object{{"email", line.operands[0]},
                                           {"password", readSecretInput("Password", std::nullopt)},
                                           {"org", orNull(options.organization)}};
  const auto api = std::make_shared<ApiClient>(server);
  json::value answer = co_await api->send("POST", "/auth/v1/sessions", request);
  server.apiKey = getText(answer, "token");
  saveLogin(server);
  answer.as_object().erase("token");
  printIdentity(answer.as_object(), server.url, line.asJson);
  if (environmentVariable("SANDLOT_API_KEY")) {
    complain("SANDLOT_API_KEY is set, and comes before the login; unset it");
  }
  co_return 0;
}

Task<int> logOut() {
  const auto login = loadLogin();
  if (!login) co_return 0;
  forgetLogin();
  const auto api = std::make_shared<ApiClient>(*login);
  try {
    co_await api->send("DELETE", "/auth/v1/session");
  } catch (const Error& error) {
    if (error.code() == Code::Unauthorized) co_return 0;
    throw Error(error.code(),
                fmt::format("the login is forgotten here, but the server did not end it: {}",
                            error.what()));
  }
  co_return 0;
}

Task<int> showIdentity(Api api, bool asJson) {
  const json::value me = co_await api->get("/auth/v1/me");
  printIdentity(me.as_object(), api->url(), asJson);
  co_return 0;
}

}  // namespace

void declareLoginCommands(Commands& line) {
  auto& options = line.keep<LoginOptions>();
  Operands email = exactly(1, "EMAIL", "give your email address");
  // The usual complaint about an extra word would repeat it.
  email.check = [check = email.check](const Words& words) {
    Options::require(words.size() <= 1, "give the password at the prompt or on standard input");
    check(words);
  };
  auto login = line.declare("admin login", "Log in, for all later commands",
                            "sandlot admin login --url https://sandlot.example ada@example.com",
                            email, [&] { return logIn(line, options); });
  const auto requireUrl = [](const std::string& given) { http::Url::parse(given); };
  login.text("--url", "URL", options.url, "The server's API", requireUrl);
  login.text("--data-url", "URL", options.dataUrl, "Its data plane, unless it names that itself",
             requireUrl);
  login.text("--org", "ORG", options.organization, "Yours, if the address is in several");
  line.addJson(login);

  line.declare("admin logout", "End the login", "sandlot admin logout", {}, logOut);

  auto whoami =
      line.declare("admin whoami", "Show whom commands act as, and where", "sandlot admin whoami",
                   {}, [&] { return showIdentity(line.api(), line.asJson); });
  line.addJson(whoami);
}

}  // namespace sandlot::cli::tenancy
