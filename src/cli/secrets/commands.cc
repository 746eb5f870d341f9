#include "cli/secrets/commands.h"

#include "cli/options.h"
#include "cli/output.h"
#include "cli/secrets/input.h"

namespace sandlot::cli {
namespace {

std::string readValue(const std::optional<std::string>& path) {
  std::string value = readSecretInput("Value", path);
  Options::require(!value.empty(), "the value is empty; give it on standard input or with --file");
  return value;
}

std::string pathOf(const std::string& name) { return "/secrets/" + http::percentEncode(name); }

Task<int> setSecret(Api api, std::string name, std::optional<std::string> path, bool asJson) {
  const json::value body = json::object{{"value", readValue(path)}};
  const json::value secret = co_await api->send("PUT", pathOf(name), body);
  print(asJson ? formatJson(secret) + "\n" : printable(getText(secret, "name")) + "\n");
  co_return 0;
}

Task<int> listSecrets(Api api, bool asJson) {
  const json::array secrets = co_await api->listAll("/secrets");
  std::vector<Words> rows{{"NAME", "VERSION", "UPDATED"}};
  for (const json::value& secret : secrets) {
    rows.push_back({getText(secret, "name"), json::serialize(secret.at("version")),
                    getText(secret, "updated_at")});
  }
  print(asJson ? formatJson(secrets) + "\n" : formatTable(rows));
  co_return 0;
}

Task<int> removeSecrets(Api api, Words names) {
  int status = 0;
  for (const std::string& name : names) {
    try {
      const auto call = co_await api->start("DELETE", pathOf(name), 0);
      co_await call->end();
      co_await api->awaitSuccess(*call);
    } catch (const Error& error) {
      complain(error.what());
      status = exit_code::kFailure;
    }
  }
  co_return status;
}

}  // namespace

void declareSecretCommands(Commands& line) {
  line.family("secret", "Keep keys that sandboxes can use but not see");

  auto& path = line.keep<std::optional<std::string>>();
  // The usual complaint about an extra word would repeat it.
  const auto refuseValue = [](const Words& words) {
    Options::require(
        words.size() <= 1 && (words.empty() || words[0].find('=') == std::string::npos),
        "give the value on standard input or with --file; other users can read a "
        "command line");
  };
  auto set =
      line.declare("secret set", "Store a secret, or a new value for it, from standard input",
                   "sandlot secret set openai <key.txt",
                   {.usage = "NAME",
                    .least = 1,
                    .most = SIZE_MAX,
                    .missing = "name the secret",
                    .check = refuseValue},
                   [&] { return setSecret(line.api(), line.operands[0], path, line.asJson); });
  set.text("--file", "PATH", path, "Read the value from this file", Options::requirePath);
  line.addJson(set);

  auto list = line.declare("secret ls", "List secrets, without their values", "sandlot secret ls",
                           {}, [&] { return listSecrets(line.api(), line.asJson); });
  line.addJson(list);

  line.declare("secret rm", "Delete secrets", "sandlot secret rm openai",
               {.usage = "NAME...", .least = 1, .most = SIZE_MAX, .missing = "name a secret"},
               [&] { return removeSecrets(line.api(), line.operands); });
}

}  // namespace sandlot::cli
