#include <unistd.h>

#include "cli/admin/tenancy/common.h"
#include "cli/secrets/input.h"
#include "store/tenants.h"

namespace sandlot::cli::tenancy {
namespace {

struct UserOptions {
  std::string organization;
  std::optional<store::Role> role;
  bool asksPassword = false;
};

const Columns kUserColumns{{"EMAIL", "/email"},
                           {"ROLE", "/role"},
                           {"PASSWORD", "/has_password"},
                           {"CREATED", "/created_at"},
                           {"ID", "/id"}};

// From a terminal, where the new one is typed twice, or else a line for each.
json::object readPasswords(bool withCurrent) {
  json::object fields;
  if (isatty(STDIN_FILENO) == 1) {
    if (withCurrent) fields["current_password"] = readSecretInput("Current password", std::nullopt);
    const std::string password = readSecretInput("New password", std::nullopt);
    Options::require(password == readSecretInput("Once more", std::nullopt), "the two differ");
    fields["password"] = password;
    return fields;
  }
  const std::string input = readSecretInput("Password", std::nullopt);
  auto lines = split(input, '\n');
  Options::require(lines.size() == (withCurrent ? 2 : 1),
                   withCurrent ? "give the current password and then the new one, a line each"
                               : "give the password as one line");
  if (lines.front().ends_with('\r')) lines.front().remove_suffix(1);
  if (withCurrent) fields["current_password"] = lines.front();
  fields["password"] = lines.back();
  return fields;
}

Task<int> listUsers(const Commands& line, UserOptions options) {
  const Api api = line.api();
  const std::string path = co_await organizationPath(api, options.organization);
  const json::array users = co_await api->listAll(path + "/users");
  printRecords(users, kUserColumns, line.asJson);
  co_return 0;
}

Task<int> createUser(const Commands& line, UserOptions options) {
  const Api api = line.api();
  const std::string path = co_await organizationPath(api, options.organization);
  json::object request = options.asksPassword ? readPasswords(false) : json::object();
  request["email"] = line.operands[0];
  request["role"] = store::kRoleNames[options.role.value_or(store::Role::Member)];
  const json::value user = co_await api->send("POST", path + "/users", request);
  printRecords(user, kUserColumns, line.asJson);
  co_return 0;
}

Task<int> callUser(const Commands& line, UserOptions options, std::string method, std::string part,
                   json::value request) {
  const Api api = line.api();
  const std::string id = co_await findUser(api, options.organization, line.operands[0]);
  const json::value user = co_await api->send(method, kAdmin + "/users/" + id + part, request);
  if (!user.is_null()) printRecords(user, kUserColumns, line.asJson);
  co_return 0;
}

Task<int> setPassword(const Commands& line, UserOptions options) {
  const Api api = line.api();
  const json::value me = co_await api->get("/auth/v1/me");
  const json::value& self = me.at("user");
  Options::require(!self.is_null(), "the API key is tied to no user, so it may only read");
  std::string id = getText(self, "id");
  if (line.operands.empty()) {
    Options::require(options.organization.empty(), "with --org, name a user as well");
  } else if (!options.organization.empty() ||
             lowerCase(line.operands[0]) != getText(self, "email")) {
    id = co_await findUser(api, options.organization, line.operands[0]);
  }
  const json::value request = readPasswords(getText(self, "role") == "member");
  co_await api->send("PUT", kAdmin + "/users/" + id + "/password", request);
  co_return 0;
}

}  // namespace

void declareUserCommands(Commands& line) {
  line.family("admin user", "Manage an organization's users");
  auto& options = line.keep<UserOptions>();
  const auto declare = [&](const std::string& verb, const char* summary, const std::string& example,
                           const Operands& operands, const std::function<Task<int>()>& start) {
    auto declared = line.declare("admin user " + verb, summary,
                                 "sandlot admin user " + verb + example, operands, start);
    addOrganizationOption(declared, options.organization);
    if (verb != "rm" && verb != "password") line.addJson(declared);
    return declared;
  };
  const Operands one = exactly(1, "USER", "name a user, by their email or their id");
  declare("ls", "List users", " --org acme", {}, [&] { return listUsers(line, options); });
  auto create = declare(
      "create", "Add a user", " ada@example.com --org acme --role organization_admin",
      exactly(1, "EMAIL", "give an email address"), [&] { return createUser(line, options); });
  create.choice("--role", store::kRoleNames, options.role, "What they may do (member)");
  create.flag("--ask-password", options.asksPassword, "Read one from the prompt or standard input");
  declare("get", "Describe a user", " ada@example.com", one,
          [&] { return callUser(line, options, "GET", "", nullptr); });
  declare("role", "Change a user's role", " ada@example.com member",
          exactly(2, "USER ROLE", "name a user, and then organization_admin or member"), [&] {
            return callUser(line, options, "PUT", "/role",
                            json::object{{"role", lowerCase(line.operands[1])}});
          });
  const auto refusePassword = [](const Words& words) {
    Options::require(words.size() <= 1, "give the password at the prompt or on standard input");
  };
  declare("password", "Set a user's password, or your own", " ada@example.com",
          {.usage = "[USER]", .most = 1, .check = refusePassword},
          [&] { return setPassword(line, options); });
  declare("rm", "Remove a user and revoke their keys", " ada@example.com", one,
          [&] { return callUser(line, options, "DELETE", "", nullptr); });
}

}  // namespace sandlot::cli::tenancy
