#include "cli/bench/fork.h"

#include <fmt/format.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include "base/sparse.h"
#include "cli/bench/bench_server.h"
#include "cli/bench/fork_pause.h"

namespace sandlot::cli {
namespace {

constexpr int kMostRoundsWithDisk = 3;

const std::string kChangeMemory = "head -c 16M /dev/urandom >/dev/shm/changed";
// Past the guest's page cache, so that it is the disk that changes and not the memory too.
const std::string kFillDisk =
    kChangeMemory +
    "; for i in $(seq 0 63); do dd if=/dev/shm/changed of=/var/tmp/big bs=4M seek=$((4 * i)) "
    "oflag=direct conv=notrunc status=none; done; sync";

// "ext4, without reflinks"
std::string describeFileSystem(const fs::path& folder) {
  makePrivateFolder(folder);
  struct statfs mount{};
  checked(statfs(folder.c_str(), &mount), "examine the data folder");
  const std::map<int64_t, std::string> names{{EXT4_SUPER_MAGIC, "ext4"},
                                             {XFS_SUPER_MAGIC, "XFS"},
                                             {BTRFS_SUPER_MAGIC, "btrfs"},
                                             {TMPFS_MAGIC, "tmpfs"}};
  const auto known = names.find(mount.f_type);
  const Fd from = createSparseFile(folder / "original", kPageSize);
  const Fd to = createSparseFile(folder / "clone", 0);
  return fmt::format("{}, {} reflinks", known != names.end() ? known->second : "a file system",
                     ioctl(to.get(), FICLONE, from.get()) == 0 ? "with" : "without");
}

// Creates a sandbox, notes how long that took, and has it run `script`.
Task<std::string> createParent(BenchServer& server, std::string script, Comparison& row) {
  const Deadline start = Deadline::clock::now();
  const std::string id = co_await server.create();
  const double taken = co_await server.greet(id, start);
  row.baseline.push_back(taken);
  const std::vector<std::string> command{"sh", "-ec", script};
  co_await server.run(id, command);
  co_return id;
}

// Returns the child, once its first output has been timed.
Task<std::string> timeFork(BenchServer& server, std::string parent, Comparison& row) {
  const Deadline start = Deadline::clock::now();
  const json::value operation =
      co_await server.api().perform("POST", "/sandboxes/" + parent + ":fork");
  const json::value& result = operation.at_pointer("/result/results/0");
  const auto child = getOptional<std::string>(result, "sandbox_id");
  if (!child) throw Error(Code::Internal, getText(result.at("error"), "message"));
  const double taken = co_await server.greet(*child, start);
  row.measured.push_back(taken);
  co_return *child;
}

Task<> requireSize(BenchServer& server, std::string id, std::string file, uint64_t mib) {
  const std::vector<std::string> command{"stat", "-c", "%s", file};
  const BenchServer::Output output = co_await server.run(id, command);
  if (output.text != fmt::format("{}\n", mib << 20)) {
    throw Error(Code::Internal, "a sandbox lacks what its parent wrote");
  }
}

// Round 0 fills the host's caches and is not counted.
Task<> timeForks(const BenchRun& run, BenchServer& server, Comparison& row) {
  for (int round = 0; round <= run.rounds; ++round) {
    run.stopIfInterrupted();
    Comparison uncounted;
    Comparison& into = round > 0 ? row : uncounted;
    const std::string parent = co_await createParent(server, kChangeMemory, into);
    const std::string child = co_await timeFork(server, parent, into);
    co_await requireSize(server, child, "/dev/shm/changed", 16);
    co_await server.deleteAll();
  }
}

Task<> timeWithDisk(const BenchRun& run, BenchServer& server, Comparison& fork, Comparison& wake) {
  Comparison uncounted;
  co_await createParent(server, "true", uncounted);
  for (int round = 0; round < std::min(run.rounds, kMostRoundsWithDisk); ++round) {
    run.stopIfInterrupted();
    co_await server.deleteAll();
    const std::string parent = co_await createParent(server, kFillDisk, fork);
    const std::string child = co_await timeFork(server, parent, fork);
    co_await requireSize(server, child, "/var/tmp/big", 1024);
    co_await server.api().perform("DELETE", "/sandboxes/" + child);
    co_await server.api().perform("POST", "/sandboxes/" + parent + ":suspend");
    const Deadline start = Deadline::clock::now();
    co_await server.api().perform("POST", "/sandboxes/" + parent + ":wake");
    const double taken = co_await server.greet(parent, start);
    wake.measured.push_back(taken);
  }
  wake.baseline = fork.baseline;
}

}  // namespace

Task<std::vector<Comparison>> benchFork(const BenchRun& run) {
  Comparison fork{"fork", "fork to first output, 16 MiB changed / create to first output", "ms"};
  const BenchServer::Work work = [&](BenchServer& server) { return timeForks(run, server, fork); };
  co_await BenchServer::serve(run, "", work);
  Comparison pause = co_await timePauses(run, kChangeMemory, run.rounds);
  pause.key = "fork_pause";
  pause.title = "the parent's pause, 16 MiB changed / a full memory dump";
  co_return std::vector{fork, pause};
}

Task<std::vector<Comparison>> benchForkWithDisk(const BenchRun& run) {
  const std::string written =
      fmt::format("1 GiB on disk ({})", describeFileSystem(run.folder / "trial"));
  Comparison fork{"fork_with_disk", "fork to first output, " + written + " / create", "ms"};
  Comparison wake{"wake_with_disk", "wake to first output, " + written + " / create", "ms"};
  const BenchServer::Work work = [&](BenchServer& server) {
    return timeWithDisk(run, server, fork, wake);
  };
  co_await BenchServer::serve(run, "", work);
  Comparison pause = co_await timePauses(run, kFillDisk, std::min(run.rounds, kMostRoundsWithDisk));
  pause.key = "fork_pause_with_disk";
  pause.title = "the parent's pause, " + written + " / a full memory dump";
  co_return std::vector{fork, wake, pause};
}

}  // namespace sandlot::cli
