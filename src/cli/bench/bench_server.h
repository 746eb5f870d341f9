#pragma once

#include "base/process.h"
#include "base/stream.h"
#include "cli/api_client.h"
#include "cli/bench/runner.h"

namespace sandlot::cli {

// A server of the benchmark's own, in a child process, driven through the public HTTP API. It has
// no warm pool unless it is given one.
class BenchServer {
 public:
  using Work = std::function<Task<>(BenchServer&)>;
  // Starts one in `run`'s folder for `work`, and then deletes its sandboxes and ends it. `tables`
  // is more TOML for its configuration.
  static Task<> serve(const BenchRun& run, std::string tables, const Work& work);
  static Task<> serveOn(const BenchRun& run, fs::path folder, std::string tables, const Work& work);

  // Has `measure` make its rows with such a server.
  using Measure = Task<>(const BenchRun&, BenchServer&, Comparisons&);
  static Task<Comparisons> measure(const BenchRun& run, Measure* measure);

  // Returns once it is ready. The caller must stop it.
  static Task<std::unique_ptr<BenchServer>> start(fs::path folder, std::string configuration);
  Task<> stop();

  BenchServer(std::shared_ptr<Process> process, fs::path folder);

  ApiClient& api() { return api_; }
  const ServerAddress& address() const { return address_; }
  pid_t pid() const { return process_->pid(); }
  pid_t vmmOf(const std::string& id) const;

  // Returns the id.
  Task<std::string> create(json::object request);
  Task<std::string> create();
  // Its commands' output is streamed.
  Runner runnerIn(std::string id);
  // Returns the standard output.
  Task<std::string> run(std::string id, std::string script);
  Task<double> greet(std::string id, Deadline start);
  // Leaves those that are suspended, since they are only files.
  Task<> deleteAll();

 private:
  Task<> stream(std::string id, std::string script, OutputSink sink);

  std::shared_ptr<Process> process_;
  fs::path folder_;
  ServerAddress address_;
  ApiClient api_;
  http::Client streams_;
};

}  // namespace sandlot::cli
