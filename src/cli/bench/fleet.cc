#include "base/crypto.h"
#include "base/defer.h"
#include "base/text.h"
#include "cli/bench/bench_server.h"
#include "cli/bench/cases.h"
#include "cli/bench/simulated_fleet.h"
#include "cli/output.h"

namespace sandlot::cli {
namespace {

// Each is so short that one a round would be mostly noise.
constexpr int kRequestsPerRound = 30;
constexpr size_t kListedPerPage = 50;

struct FleetSide {
  int nodeCount;
  int64_t sandboxCount;
  std::optional<SimulatedFleet> fleet;
  std::unique_ptr<BenchServer> gateway;
  std::vector<double> creates;
  std::vector<double> pages;
};

Task<> setUp(const BenchRun& run, FleetSide& side) {
  const fs::path folder = run.folder / fmt::format("gateway-{}", side.nodeCount);
  co_await offload([&] {
    side.fleet.emplace(run.postgresUrl, side.nodeCount);
    makePrivateFolder(folder);
    writeFile(folder / "secret", toHex(randomBytes(32)));
  });
  co_await side.fleet->join();
  const auto text = [](std::string_view value) { return json::serialize(json::value(value)); };
  const std::string configuration = fmt::format(
      "role = 'gateway'\nlisten = '127.0.0.1:0'\ndata_listen = '127.0.0.1:0'\npools = []\n"
      "[cluster]\nsecret_file = {}\n[postgres]\nurl = {}\n",
      text((folder / "secret").string()), text(side.fleet->url()));
  side.gateway = co_await BenchServer::start(folder, configuration);
  co_await side.fleet->populate(side.sandboxCount);
}

Task<> timeRequests(FleetSide& side) {
  ApiClient& api = side.gateway->api();
  const json::object request{{"template", "base"}};
  Deadline start = Deadline::clock::now();
  const json::value accepted = co_await api.send("POST", "/sandboxes", request);
  side.creates.push_back(millisecondsSince(start));
  co_await side.fleet->claimAndForget(getText(accepted, "sandbox_id"));

  const std::string path = fmt::format("/sandboxes?limit={}", kListedPerPage);
  start = Deadline::clock::now();
  const std::string page = co_await api.download(path);
  side.pages.push_back(millisecondsSince(start));
  if (json::parse(page).at("data").as_array().size() != kListedPerPage) {
    throw Error(Code::Internal, "a page of the list was not full");
  }
}

// Round 0 fills the caches and is not counted.
Task<> alternate(const BenchRun& run, std::span<FleetSide> sides, bool& ended) {
  const Defer end([&] { ended = true; });
  for (int round = 0; round <= run.rounds; ++round) {
    run.stopIfInterrupted();
    for (int count = 0; count < 2 * kRequestsPerRound; ++count) {
      // Each side goes first as often as the other.
      co_await timeRequests(sides[(count + count / 2) % 2]);
    }
    if (round > 0) continue;
    for (FleetSide& side : sides) side.creates = side.pages = {};
  }
}

Task<> measureFleets(const BenchRun& run, std::span<FleetSide> sides) {
  for (FleetSide& side : sides) co_await setUp(run, side);
  bool ended = false;
  std::vector<Task<>> tasks;
  for (FleetSide& side : sides) tasks.push_back(side.fleet->renewLeasesUntil(ended));
  tasks.push_back(alternate(run, sides, ended));
  co_await allOf(std::move(tasks));
}

}  // namespace

Task<Comparisons> benchFleet(const BenchRun& run) {
  Comparisons rows;
  if (run.postgresUrl.empty()) {
    complain("skipping fleet: it needs --postgres URL");
    co_return rows;
  }
  FleetSide sides[] = {{200, 100'000}, {2, 100}};
  const auto failure = co_await attempt(measureFleets(run, sides));
  for (FleetSide& side : sides) {
    if (side.gateway) co_await side.gateway->stop();
  }
  if (failure) throw Error(*failure);
  const auto& [large, small] = sides;
  rows.push_back({"fleet_create", "create to its 202, 200 nodes and 100,000 records / 2 and 100",
                  "ms", large.creates, small.creates});
  rows.push_back({"fleet_list", "a page of the list, 200 nodes and 100,000 records / 2 and 100",
                  "ms", large.pages, small.pages});
  co_return rows;
}

}  // namespace sandlot::cli
