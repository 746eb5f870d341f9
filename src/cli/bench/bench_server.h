#pragma once

#include "base/process.h"
#include "base/stream.h"
#include "cli/api_client.h"
#include "cli/bench/case.h"

namespace sandlot::cli {

// A server of the benchmark's own, in a child process, driven through the public HTTP API. It has
// no warm pool unless it is given one.
class BenchServer {
 public:
  struct Output {
    std::string text;       // Standard output.
    Deadline firstArrived;  // When the first of it did.
  };

  using Work = std::function<Task<>(BenchServer&)>;
  // Starts one on `run`'s folder for `work`, and then deletes its sandboxes and ends it. `tables`
  // is more TOML for its configuration.
  static Task<> serve(const BenchRun& run, std::string tables, const Work& work);

  // Returns once it is ready. The caller must stop it.
  static Task<std::unique_ptr<BenchServer>> start(fs::path folder, std::string configuration);
  Task<> stop();

  BenchServer(std::shared_ptr<Process> process, fs::path folder);

  ApiClient& api() { return api_; }
  const ServerAddress& address() const { return address_; }
  const fs::path& folder() const { return folder_; }
  pid_t pid() const { return process_->pid(); }

  // Returns the id.
  Task<std::string> create(json::object request);
  Task<std::string> create();
  // Waits for the command's end, and throws unless it succeeded.
  Task<Output> run(std::string id, std::vector<std::string> command);
  // Runs kBenchCommand, and returns the milliseconds from `start` to its output, which it checks.
  Task<double> greet(std::string id, Deadline start);
  Task<> deleteAll();

 private:
  std::shared_ptr<Process> process_;
  fs::path folder_;
  ServerAddress address_;
  ApiClient api_;
  http::Client streams_;
};

}  // namespace sandlot::cli
