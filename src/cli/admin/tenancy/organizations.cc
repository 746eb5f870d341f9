#include "cli/admin/tenancy/common.h"

namespace sandlot::cli::tenancy {
namespace {

const Columns kOrganizationColumns{{"NAME", "/name"},
                                   {"MANAGING", "/managing"},
                                   {"DISABLED", "/disabled"},
                                   {"CREATED", "/created_at"},
                                   {"ID", "/id"}};

Task<int> listOrganizations(Api api, bool asJson) {
  const json::array all = co_await api->listAll(kAdmin + "/orgs");
  printRecords(all, kOrganizationColumns, asJson);
  co_return 0;
}

Task<int> createOrganization(Api api, std::string name, bool asJson) {
  const json::value request = json::object{{"name", name}};
  const json::value made = co_await api->send("POST", kAdmin + "/orgs", request);
  printRecords(made, kOrganizationColumns, asJson);
  co_return 0;
}

Task<int> callOrganization(const Commands& line, std::string method, json::value request) {
  const Api api = line.api();
  const std::string path = co_await organizationPath(api, line.operands[0]);
  const json::value answer = co_await api->send(method, path, request);
  if (!answer.is_null()) printRecords(answer, kOrganizationColumns, line.asJson);
  co_return 0;
}

}  // namespace

void declareOrganizationCommands(Commands& line) {
  line.family("admin org", "Manage organizations");
  const auto declare = [&](const std::string& verb, const char* summary, const std::string& example,
                           const Operands& operands, const std::function<Task<int>()>& start) {
    auto options = line.declare("admin org " + verb, summary, "sandlot admin org " + verb + example,
                                operands, start);
    if (verb != "rm") line.addJson(options);
  };
  const Operands one = exactly(1, "ORG", "name an organization, by its name or its id");
  declare("ls", "List organizations", "", {},
          [&] { return listOrganizations(line.api(), line.asJson); });
  declare("create", "Make an organization", " acme", exactly(1, "NAME", "give it a name"),
          [&] { return createOrganization(line.api(), line.operands[0], line.asJson); });
  declare("get", "Describe an organization", " acme", one,
          [&] { return callOrganization(line, "GET", nullptr); });
  declare("rename", "Give an organization another name", " acme acme-labs",
          exactly(2, "ORG NAME", "name an organization, and then give its new name"), [&] {
            return callOrganization(line, "PATCH", json::object{{"name", line.operands[1]}});
          });
  declare("disable", "Refuse an organization's keys and logins", " acme", one,
          [&] { return callOrganization(line, "PATCH", json::object{{"disabled", true}}); });
  declare("enable", "Accept them again", " acme", one,
          [&] { return callOrganization(line, "PATCH", json::object{{"disabled", false}}); });
  declare("rm", "Delete an empty organization, with its users and keys", " acme", one,
          [&] { return callOrganization(line, "DELETE", nullptr); });
}

}  // namespace sandlot::cli::tenancy
