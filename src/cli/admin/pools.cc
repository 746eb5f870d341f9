#include "cli/admin/pools.h"

#include "cli/output.h"

namespace sandlot::cli {
namespace {

const std::string kPools = "/admin/api/v1/warm-pools";
const std::string kPolicies = "/admin/api/v1/warm-pool-policies";

void printPools(const json::array& pools) {
  std::vector<std::vector<std::string>> rows{
      {"ID", "TEMPLATE", "SHAPE", "TARGET", "READY", "WARMING", "CLAIMED", "MISSED", "NOTE"}};
  for (const json::value& pool : pools) {
    const auto number = [&](const char* key) {
      return pool.at(key).is_null() ? "?" : json::serialize(pool.at(key));
    };
    std::string target = number("target_ready_slots");
    if (pool.at("min_ready_slots") != pool.at("max_ready_slots")) {
      target += fmt::format(" ({}-{})", number("min_ready_slots"), number("max_ready_slots"));
    }
    rows.push_back(
        {getText(pool, "id"), getText(pool, "template_name"),
         fmt::format("{} vCPU, {} MiB", number("vcpu"), number("memory_mib")), target,
         number("ready_slots"), number("warming_slots"), number("claimed_slots"), number("misses"),
         get<bool>(pool, "enabled") ? getOptional<std::string>(pool, "problem").value_or("")
                                    : "disabled"});
  }
  print(formatTable(rows));
}

Task<int> listPools(Api api, bool asJson) {
  const json::array pools = co_await api->listAll(kPools);
  if (asJson) printJson(pools);
  if (!asJson) printPools(pools);
  co_return 0;
}

Task<int> change(Api api, std::string method, std::string path, json::value request, bool asJson) {
  json::array pools;
  pools.push_back(co_await api->send(method, path, request));
  if (asJson) printJson(pools.front());
  if (!asJson) printPools(pools);
  co_return 0;
}

void declareSet(Commands& line) {
  auto& request = line.keep<json::object>();
  const auto check = [&](const Words&) {
    const bool isRange = request.contains("max_ready_slots");
    Options::require(isRange != request.contains("target_ready_slots") &&
                         (isRange || !request.contains("min_ready_slots")),
                     "give either --ready, or --max with or without --min");
    if (isRange) request.emplace("min_ready_slots", 0);
  };
  auto options = line.declare(
      "admin pool set", "Keep VMs of a template ready",
      "sandlot admin pool set base --ready 5\n  sandlot admin pool set web --min 2 --max 20",
      {.usage = "TEMPLATE", .least = 1, .most = 1, .missing = "name a template", .check = check},
      [&] {
        request["template_name"] = line.operands[0];
        return change(line.api(), "PUT", request.contains("max_ready_slots") ? kPolicies : kPools,
                      request, line.asJson);
      });
  const auto number = [&](const char* name, const char* value, const char* field,
                          const char* help) {
    options.add(name, value, help, [&request, field](const std::string& given) {
      const auto count = parseNumber<uint32_t>(given);
      Options::require(count.has_value(), quote(given) + " is not a whole number");
      request[field] = *count;
    });
  };
  number("--ready", "N", "target_ready_slots", "Always this many");
  number("--min", "N", "min_ready_slots", "The fewest, when it follows demand (0)");
  number("--max", "N", "max_ready_slots", "The most, when it follows demand");
  number("--vcpu", "N", "vcpu", "Processors (the template's)");
  number("--memory", "MIB", "memory_mib", "Memory (the template's)");
  number("--disk", "MIB", "disk_mib", "Writable disk (the template's)");
  options.add("--org", "ID", "The organization whose template it is (yours)",
              [&](const std::string& given) {
                Options::requireText(given);
                request["org_id"] = given;
              });
  line.addJson(options);
}

}  // namespace

void declarePoolCommands(Commands& commands) {
  commands.family("admin pool", "Keep VMs running ahead of need");
  auto list = commands.declare("admin pool ls", "List the pools", "sandlot admin pool ls", {},
                               [&] { return listPools(commands.api(), commands.asJson); });
  commands.addJson(list);
  declareSet(commands);
  auto disable = commands.declare(
      "admin pool disable", "End a pool's VMs and keep none ready",
      "sandlot admin pool disable pool_0123456789abcdef",
      {.usage = "POOL", .least = 1, .most = 1, .missing = "name a pool by its id"}, [&] {
        return change(commands.api(), "DELETE",
                      kPools + "/" + http::percentEncode(commands.operands[0]), nullptr,
                      commands.asJson);
      });
  commands.addJson(disable);
}

}  // namespace sandlot::cli
