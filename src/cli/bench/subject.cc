#include "cli/bench/subject.h"

#include "cli/bench/bare.h"
#include "cli/bench/bench_server.h"

namespace sandlot::cli {
namespace {

class Served final : public Subject {
 public:
  explicit Served(BenchServer& server) : server_(server) {}

  Task<> prepare(int /*count*/) override { co_return; }

  Task<Runner> create() override {
    const std::string id = co_await server_.create();
    ids_.push_back(id);
    co_return server_.runnerIn(id);
  }

  std::vector<pid_t> processes() override {
    std::vector<pid_t> pids{server_.pid()};
    for (const std::string& id : ids_) pids.push_back(server_.vmmOf(id));
    return pids;
  }

  Task<> deleteAll() override {
    ids_.clear();
    return server_.deleteAll();
  }

 private:
  BenchServer& server_;
  std::vector<std::string> ids_;
};

}  // namespace

Task<Comparisons> compareWithBare(const BenchRun& run, Comparison row, Measure measure) {
  const auto bare = co_await startBare(run.settings, run.folder / "bare");
  std::optional<Served> served;
  const BenchServer::Work work = [&](BenchServer& server) {
    return measure(run, {served.emplace(server), *bare}, row);
  };
  const auto failure = co_await attempt(BenchServer::serve(run, "", work));
  co_await attempt(bare->close());
  if (failure) throw Error(*failure);
  Comparisons rows{row};
  co_return rows;
}

}  // namespace sandlot::cli
