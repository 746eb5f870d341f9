#include <fmt/format.h>

#include <algorithm>

#include "base/ids.h"
#include "cli/bench/bench_server.h"
#include "cli/bench/cases.h"

namespace sandlot::cli {
namespace {

// A round boots two VMs.
constexpr int kMostBuildRounds = 3;
constexpr int kCopies = 18;
const std::string kBuilds = "/templates/rebuilt/builds";

// The steps do next to no work, which is the hardest case for the cache to win.
std::string dockerfileWith(const std::string& mark) {
  std::string text = fmt::format("FROM base\nRUN echo {} >/mark\n", mark);
  for (int number = 0; number < kCopies; ++number) {
    text += fmt::format("COPY <<END /app/{0}\nfile {0}\nEND\n", number);
  }
  return text + "RUN cat /app/* >/all\n";
}

// Returns the release's digest.
Task<std::string> build(BenchServer& server, std::string dockerfile) {
  json::object request;
  request["dockerfile"] = dockerfile;
  json::value record = co_await server.api().send("POST", kBuilds, request);
  http::RequestHead head{"GET", "/v1" + kBuilds + "/" + getText(record, "id")};
  head.headers.set("Authorization", "Bearer " + server.address().apiKey);
  head.headers.set("Prefer", "wait=60");
  http::Client client(http::Url::parse(server.address().url));
  const std::string noBody;
  while (record.at("completed_at").is_null()) {
    const http::Response response = co_await client.fetch(head, noBody);
    record = json::parse(response.body);
  }
  if (record.at("state") != "succeeded") throw Error(Code::Internal, getText(record, "error"));
  co_return getText(record, "content_hash");
}

Task<> requireMark(BenchServer& server, std::string mark) {
  json::object request;
  request["template"] = "rebuilt";
  const std::string id = co_await server.create(request);
  const std::string output = co_await server.run(id, "cat /mark");
  if (output != mark + "\n") throw Error(Code::Internal, "the template has the wrong files");
  co_await server.deleteAll();
}

Task<> measureRebuilds(const BenchRun& run, BenchServer& server, Comparisons& rows) {
  Comparison row{"rebuild", "a build of 20 steps with nothing changed / its first build", "ms"};
  for (int round = 0; round < std::min(run.rounds, kMostBuildRounds); ++round) {
    run.stopIfInterrupted();
    const std::string mark = newId("");
    const std::string dockerfile = dockerfileWith(mark);
    Deadline start = Deadline::clock::now();
    const std::string first = co_await build(server, dockerfile);
    row.baseline.push_back(millisecondsSince(start));
    start = Deadline::clock::now();
    const std::string second = co_await build(server, dockerfile);
    row.measured.push_back(millisecondsSince(start));
    if (first != second) throw Error(Code::Internal, "the second build gave another release");
    co_await requireMark(server, mark);
  }
  rows = {row};
}

}  // namespace

Task<Comparisons> benchRebuild(const BenchRun& run) {
  return BenchServer::measure(run, measureRebuilds);
}

}  // namespace sandlot::cli
