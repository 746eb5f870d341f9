#include "cli/admin/tenancy/common.h"

#include "base/ids.h"
#include "cli/admin/tenancy.h"
#include "cli/output.h"

namespace sandlot::cli {

void declareTenancyCommands(Commands& commands) {
  tenancy::declareLoginCommands(commands);
  tenancy::declareOrganizationCommands(commands);
  tenancy::declareUserCommands(commands);
  tenancy::declareKeyCommands(commands);
  tenancy::declareQuotaCommands(commands);
  tenancy::declareAuditCommand(commands);
}

namespace tenancy {

std::string cellOf(const json::value& value) {
  if (value.is_null()) return "-";
  if (value.is_string()) return std::string(value.get_string());
  if (value.is_bool()) return value.get_bool() ? "yes" : "no";
  if (!value.is_array()) return json::serialize(value);
  Words items;
  for (const json::value& item : value.get_array()) items.push_back(cellOf(item));
  return items.empty() ? "-" : fmt::to_string(fmt::join(items, ","));
}

void printRecords(const json::value& records, const Columns& columns, bool asJson) {
  if (asJson) return printJson(records);
  std::vector<Words> rows(1);
  for (const Column& column : columns) rows.front().push_back(column.heading);
  const auto add = [&](const json::value& record) {
    Words& row = rows.emplace_back();
    for (const Column& column : columns) {
      json::error_code ignored;
      const json::value* value = record.find_pointer(column.pointer, ignored);
      row.push_back(value != nullptr ? cellOf(*value) : "-");
    }
  };
  if (records.is_array()) {
    std::ranges::for_each(records.get_array(), add);
  } else {
    add(records);
  }
  print(formatTable(rows));
}

Operands exactly(size_t count, std::string usage, std::string missing) {
  return {.usage = std::move(usage),
          .least = count,
          .most = count,
          .missing = std::move(missing),
          .check = [](const Words& words) {
            for (const std::string& word : words) {
              Options::requireText(word);
              Options::require(!word.empty(), "an argument is empty");
            }
          }};
}

void addOrganizationOption(Options& options, std::string& organization) {
  options.text("--org", "ORG", organization, "The organization, by name or id (yours)",
               [](const std::string& given) {
                 Options::requireText(given);
                 Options::require(!given.empty(), "it is empty");
               });
}

Task<std::string> findOrganization(Api api, std::string reference) {
  if (isId(reference, "org_")) co_return reference;
  const json::value me = co_await api->get("/auth/v1/me");
  if (reference.empty() || reference == getText(me.at("org"), "name")) {
    co_return getText(me.at("org"), "id");
  }
  const json::array all = co_await api->listAll(kAdmin + "/orgs");
  for (const json::value& organization : all) {
    if (getText(organization, "name") == reference) co_return getText(organization, "id");
  }
  throw Error(Code::NotFound,
              "no organization is named " + quote(reference) + "; see `sandlot admin org ls`");
}

Task<std::string> organizationPath(Api api, std::string reference) {
  const std::string id = co_await findOrganization(api, reference);
  co_return kAdmin + "/orgs/" + id;
}

Task<std::string> findUser(Api api, std::string organization, std::string reference) {
  if (isId(reference, "usr_")) co_return reference;
  const std::string path = co_await organizationPath(api, organization);
  const json::array users = co_await api->listAll(path + "/users");
  for (const json::value& user : users) {
    if (getText(user, "email") == lowerCase(reference)) co_return getText(user, "id");
  }
  throw Error(Code::NotFound, "the organization has no user " + quote(reference) +
                                  "; see `sandlot admin user ls`, and name theirs with --org");
}

}  // namespace tenancy
}  // namespace sandlot::cli
