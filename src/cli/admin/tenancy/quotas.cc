#include "cli/admin/tenancy/common.h"
#include "cli/output.h"

namespace sandlot::cli::tenancy {
namespace {

struct Limit {
  const char* field;
  const char* option;
  const char* help;
};

constexpr Limit kLimits[] = {
    {"sandboxes", "--sandboxes", "Sandboxes, in any state"},
    {"running_sandboxes", "--running", "Sandboxes that have a VM"},
    {"vcpu", "--vcpu", "Their processors"},
    {"memory_mib", "--memory", "Their memory, in MiB"},
    {"requests_per_minute", "--requests-per-minute", "Requests to either API"}};

void printQuota(const json::value& quota) {
  std::vector<Words> rows{{"QUOTA", "LIMIT", "USED"}};
  for (const Limit& limit : kLimits) {
    const json::value& most = quota.at(limit.field);
    const json::value* used = quota.at("usage").as_object().if_contains(limit.field);
    rows.push_back(
        {limit.field, most.is_null() ? "none" : cellOf(most), used ? cellOf(*used) : "-"});
  }
  print(formatTable(rows));
}

Task<int> callQuota(const Commands& line, std::string organization, std::string method,
                    json::value request) {
  const Api api = line.api();
  const std::string path = co_await organizationPath(api, organization);
  const json::value quota = co_await api->send(method, path + "/quota", request);
  if (line.asJson) printJson(quota);
  if (!line.asJson) printQuota(quota);
  co_return 0;
}

}  // namespace

void declareQuotaCommands(Commands& line) {
  line.family("admin quota", "Limit what an organization may use");
  auto& organization = line.keep<std::string>();
  auto show = line.declare("admin quota get", "Show the limits, and what is in use",
                           "sandlot admin quota get --org acme", {},
                           [&] { return callQuota(line, organization, "GET", nullptr); });
  addOrganizationOption(show, organization);
  line.addJson(show);

  auto& request = line.keep<json::object>();
  const auto requireLimit = [&](const Words&) {
    Options::require(!request.empty(), "give a limit, such as --running 20");
  };
  auto set = line.declare("admin quota set", "Change some limits, and leave the others",
                          "sandlot admin quota set --org acme --running 20 --memory none",
                          {.check = requireLimit},
                          [&] { return callQuota(line, organization, "PATCH", request); });
  for (const Limit& limit : kLimits) {
    set.add(limit.option, "N|none", limit.help, [&](const std::string& given) {
      const auto count = parseNumber<uint32_t>(given);
      Options::require(count || lowerCase(given) == "none",
                       quote(given) + " is neither a whole number nor none");
      request[limit.field] = orNull(count);
    });
  }
  addOrganizationOption(set, organization);
  line.addJson(set);
}

}  // namespace sandlot::cli::tenancy
