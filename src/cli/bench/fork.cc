#include <fmt/format.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include "base/ids.h"
#include "base/sparse.h"
#include "cli/bench/bench_server.h"
#include "cli/bench/cases.h"
#include "cli/bench/fork_pause.h"

namespace sandlot::cli {
namespace {

constexpr int kMostRoundsWithDisk = 3;
constexpr int kSmallMemoryMib = 512;
constexpr int kLargeMemoryMib = 4096;

const std::string kChangeMemory = "set -e; head -c 16M /dev/urandom >/dev/shm/changed";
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

// A sandbox, and the milliseconds to its first output.
struct Arrival {
  std::string id;
  double taken = 0;
};

Task<Arrival> arrive(BenchServer& server, std::string id, Deadline start) {
  const double taken = co_await server.greet(id, start);
  Arrival arrival{id, taken};
  co_return arrival;
}

// It then runs `script`.
Task<Arrival> createParent(const BenchRun& run, BenchServer& server, std::string script) {
  co_await run.awaitSpare();
  const Deadline start = Deadline::clock::now();
  const std::string id = co_await server.create();
  const Arrival parent = co_await arrive(server, id, start);
  co_await server.run(id, script);
  co_return parent;
}

Task<Arrival> forkOnce(const BenchRun& run, BenchServer& server, std::string parent) {
  co_await run.awaitSpare();
  const Deadline start = Deadline::clock::now();
  const json::value operation =
      co_await server.api().perform("POST", "/sandboxes/" + parent + ":fork");
  const json::value& result = operation.at_pointer("/result/results/0");
  const auto child = getOptional<std::string>(result, "sandbox_id");
  if (!child) throw Error(Code::Internal, getText(result.at("error"), "message"));
  co_return co_await arrive(server, *child, start);
}

Task<Arrival> suspendAndWake(const BenchRun& run, BenchServer& server, std::string id) {
  co_await server.api().perform("POST", "/sandboxes/" + id + ":suspend");
  co_await run.awaitSpare();
  const Deadline start = Deadline::clock::now();
  co_await server.api().perform("POST", "/sandboxes/" + id + ":wake");
  co_return co_await arrive(server, id, start);
}

Task<> requireSize(BenchServer& server, std::string id, std::string file, uint64_t mib) {
  const std::string output = co_await server.run(id, "stat -c %s " + file);
  if (output != fmt::format("{}\n", mib << 20)) {
    throw Error(Code::Internal, "a sandbox lacks what was written before its snapshot");
  }
}

Task<> requireChange(BenchServer& server, std::string id) {
  return requireSize(server, std::move(id), "/dev/shm/changed", 16);
}

// Round 0 fills the host's caches and is not counted.
Task<> timeAgainstCreate(const BenchRun& run, BenchServer& server, decltype(&forkOnce) step,
                         Comparison& row) {
  for (int round = 0; round <= run.rounds; ++round) {
    const Arrival parent = co_await createParent(run, server, kChangeMemory);
    const Arrival successor = co_await step(run, server, parent.id);
    co_await requireChange(server, successor.id);
    co_await server.deleteAll();
    if (round == 0) continue;
    row.measured.push_back(successor.taken);
    row.baseline.push_back(parent.taken);
  }
}

Task<> measureForks(const BenchRun& run, BenchServer& server, Comparisons& rows) {
  rows = {{"fork", "fork to first output, 16 MiB changed / create to first output", "ms"}};
  return timeAgainstCreate(run, server, forkOnce, rows[0]);
}

Task<> measureWakes(const BenchRun& run, BenchServer& server, Comparisons& rows) {
  rows = {{"wake", "wake to first output, 16 MiB changed / create to first output", "ms"}};
  return timeAgainstCreate(run, server, suspendAndWake, rows[0]);
}

Task<> requireRestorable(BenchServer& server, std::string snapshot) {
  json::object request;
  request["template"] = snapshot;
  const std::string id = co_await server.create(request);
  co_await requireChange(server, id);
}

Task<> measureSnapshots(const BenchRun& run, BenchServer& server, Comparisons& rows) {
  Comparison row{"snapshot_size", "a snapshot of a 4 GiB VM, 16 MiB changed / of a 512 MiB one",
                 "ms"};
  for (const Turn turn : turnsOf(run.rounds)) {
    const json::object shape{{"memory_mib", turn.isMeasured ? kLargeMemoryMib : kSmallMemoryMib}};
    const json::object request{{"template", "base"}, {"resources", shape}};
    const std::string id = co_await server.create(request);
    co_await server.run(id, kChangeMemory);
    const std::string label = newId("bench-");
    const json::object snapshot{{"label", label}};
    co_await run.awaitSpare();
    const Deadline start = Deadline::clock::now();
    co_await server.api().perform("POST", "/sandboxes/" + id + "/snapshots", snapshot);
    turn.record(row, millisecondsSince(start));
    co_await requireRestorable(server, label);
    co_await server.deleteAll();
  }
  rows = {row};
}

Task<> measureWithDisk(const BenchRun& run, BenchServer& server, Comparisons& rows) {
  const std::string written =
      fmt::format("1 GiB on disk ({})", describeFileSystem(run.folder / "trial"));
  Comparison fork{"fork_with_disk", "fork to first output, " + written + " / create", "ms"};
  Comparison wake{"wake_with_disk", "wake to first output, " + written + " / create", "ms"};
  const int rounds = std::min(run.rounds, kMostRoundsWithDisk);
  co_await createParent(run, server, "true");
  co_await server.deleteAll();
  for (int round = 0; round < rounds; ++round) {
    const Arrival parent = co_await createParent(run, server, kFillDisk);
    const Arrival child = co_await forkOnce(run, server, parent.id);
    co_await requireSize(server, child.id, "/var/tmp/big", 1024);
    co_await server.api().perform("DELETE", "/sandboxes/" + child.id);
    const Arrival woken = co_await suspendAndWake(run, server, parent.id);
    co_await server.deleteAll();
    fork.baseline.push_back(parent.taken);
    fork.measured.push_back(child.taken);
    wake.measured.push_back(woken.taken);
  }
  wake.baseline = fork.baseline;
  Comparison pause = co_await timePauses(run, kFillDisk, rounds);
  pause.key = "fork_pause_with_disk";
  pause.title = "the parent's pause, " + written + " / a full memory dump";
  rows = {fork, wake, pause};
}

}  // namespace

Task<Comparisons> benchFork(const BenchRun& run) { return BenchServer::measure(run, measureForks); }

Task<Comparisons> benchWake(const BenchRun& run) { return BenchServer::measure(run, measureWakes); }

Task<Comparisons> benchSnapshotPause(const BenchRun& run) {
  Comparison row = co_await timePauses(run, kChangeMemory, run.rounds);
  row.key = "snapshot_pause";
  row.title = "the parent's pause, 16 MiB changed / a full memory dump";
  co_return Comparisons{row};
}

Task<Comparisons> benchSnapshotSize(const BenchRun& run) {
  return BenchServer::measure(run, measureSnapshots);
}

Task<Comparisons> benchForkWithDisk(const BenchRun& run) {
  return BenchServer::measure(run, measureWithDisk);
}

}  // namespace sandlot::cli
