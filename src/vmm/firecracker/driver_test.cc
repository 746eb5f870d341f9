// The driver against tests/firecracker/stand_in.py. The conformance suite has the real thing.

#include "vmm/firecracker/driver.h"

#include <unistd.h>

#include <csignal>

#include "base/scratch_folder.h"
#include "base/unix_socket.h"
#include "http/test_support.h"
#include "vmm/drivers.h"
#include "vmm/firecracker/api.h"
#include "vmm/firecracker/snapshot_draft.h"
#include "vmm/launch.h"

namespace sandlot::vmm::firecracker {
namespace {

using http::failureOf;
using testing::HasSubstr;

Extent page(uint64_t number) { return {number * kPageSize, kPageSize}; }

Task<std::string> tell(Machine& machine, std::string line) {
  const auto agent = co_await machine.dialAgent();
  co_await agent->write(line += '\n');
  const std::string answer = co_await http::readText(*agent, "\n");
  co_return answer.substr(0, answer.size() - 1);
}

struct Host {
  Host() {
    options.firecrackerPath = FIRECRACKER_STAND_IN;
    options.confinement = Confinement::BenchmarkBaseline;
    writeFile(folder.path() / "blob", "shared", 0444);
  }
  ~Host() {
    for (const auto& machine : machines) machine->process()->signal(SIGKILL);
  }

  MachineSpec spec(const std::string& id) const {
    const fs::path own = folder.path() / id;
    fs::create_directory(own);
    writeFile(own / "disk", "");
    return {id, own, {1, 1, 1}, own / "disk", {folder.path() / "blob"}, STDERR_FILENO};
  }

  SavedFiles files(const std::string& name) const {
    return {folder.path() / (name + ".state"), folder.path() / (name + ".memory")};
  }

  Task<std::unique_ptr<Driver>> driver() const { return makeDriver(options, {}, folder.path()); }

  Task<Machine*> boot() {
    const auto made = co_await driver();
    const BootSource source{folder.path() / "blob", folder.path() / "blob"};
    auto machine = co_await made->boot(spec("boot_1"), source);
    co_return machines.emplace_back(std::move(machine)).get();
  }

  // A running VM, restored from a snapshot in which page 1 holds ones and page 2 twos.
  Task<Machine*> clone() {
    Machine& source = *co_await boot();
    co_await tell(source, "write 1 1");
    co_await tell(source, "write 2 2");
    co_await save(source, "base");
    co_await source.destroy();
    fs::remove_all(folder.path() / "boot_1");
    const auto made = co_await driver();
    auto machine = co_await made->restore(spec("sbx_1"), files("base"));
    Machine& restored = *machines.emplace_back(std::move(machine));
    co_await restored.resume();
    co_return &restored;
  }

  Task<Machine*> adopt() {
    auto machine = co_await adoptMachine(spec("sbx_1"));
    co_return machines.emplace_back(std::move(machine)).get();
  }

  Task<SavedMemory> save(Machine& machine, std::string name) const {
    co_await machine.pause();
    co_return co_await machine.save(files(name));
  }

  std::set<std::string> namesIn(const std::string& id) const {
    std::set<std::string> names;
    for (const auto& entry : fs::directory_iterator(folder.path() / id)) {
      names.insert(entry.path().filename());
    }
    return names;
  }

  ScratchFolder folder;
  Options options;
  std::vector<std::unique_ptr<Machine>> machines;
};

LOOP_TEST(Firecracker, ABootedVmSavesItsWholeMemoryWithoutZeros) {
  Host host;
  Machine& machine = *co_await host.boot();
  co_await tell(machine, "write 3 7");
  co_await tell(machine, "write 5 0");
  const SavedMemory saved = co_await host.save(machine, "a");
  EXPECT_TRUE(saved.whole);
  EXPECT_EQ(saved.extents, Extents{page(3)});
  EXPECT_EQ(readFile(host.files("a").memory).at(3 * kPageSize), 7);
}

LOOP_TEST(Firecracker, PausesKeepTheLinkAndTheDiff) {
  Host host;
  Machine& machine = *co_await host.clone();
  co_await tell(machine, "write 2 0");
  const auto stale = co_await machine.dialAgent();
  co_await machine.pause();
  co_await machine.pause();
  co_await machine.resume();
  co_await machine.resume();
  const std::string cut = co_await failureOf(stale->write("read 1\n"));
  EXPECT_THAT(cut, HasSubstr("cannot write"));
  co_await tell(machine, "write 9 9");

  const SavedMemory saved = co_await host.save(machine, "a");
  const bool canDiff = hasExactHoles(host.folder.path());
  EXPECT_EQ(saved.whole, !canDiff);
  EXPECT_EQ(saved.extents, (Extents{page(canDiff ? 2 : 1), page(9)}));
}

LOOP_TEST(Firecracker, ASnapshotAfterADiscardedOneIsWholeEvenUnderAnotherServer) {
  Host host;
  Machine& machine = *co_await host.clone();
  co_await tell(machine, "write 9 9");
  co_await host.save(machine, "discarded");
  Machine& adopted = *co_await host.adopt();
  co_await adopted.resume();
  co_await tell(adopted, "write 2 0");
  const SavedMemory saved = co_await host.save(adopted, "a");
  EXPECT_TRUE(saved.whole);
  EXPECT_EQ(saved.extents, (Extents{page(1), page(9)}));
}

LOOP_TEST(Firecracker, ASnapshotAfterAConfirmedOneHoldsOnlyWhatChangedSince) {
  Host host;
  Machine& machine = *co_await host.boot();
  co_await tell(machine, "write 3 3");
  co_await host.save(machine, "kept");
  co_await machine.confirmSave();
  co_await machine.resume();
  co_await tell(machine, "write 9 9");
  const SavedMemory saved = co_await host.save(machine, "a");
  const bool canDiff = hasExactHoles(host.folder.path());
  EXPECT_EQ(saved.whole, !canDiff);
  EXPECT_EQ(saved.extents, (canDiff ? Extents{page(9)} : Extents{page(3), page(9)}));
}

LOOP_TEST(Firecracker, AnAdoptedVmAnswersWhetherItRanOrWasPaused) {
  Host host;
  co_await host.clone();
  for (int round = 0; round < 2; ++round) {
    Machine& adopted = *co_await host.adopt();
    co_await adopted.resume();
    const std::string answer = co_await tell(adopted, "read 2");
    EXPECT_EQ(answer, "2");
    co_await adopted.pause();
  }
}

LOOP_TEST(Firecracker, ARestoredDiskHasTodaysLimits) {
  Host host;
  Machine& source = *co_await host.boot();
  co_await host.save(source, "base");
  host.options.diskLimits = {3, 77};
  const auto driver = co_await host.driver();
  auto restored = co_await driver->restore(host.spec("sbx_1"), host.files("base"));
  Machine& machine = *host.machines.emplace_back(std::move(restored));
  co_await machine.resume();
  const std::string answer = co_await tell(machine, "setting /drives/disk");
  const json::value disk = json::parse(answer);
  EXPECT_EQ(disk.at_pointer("/rate_limiter/bandwidth/size"), 3 << 20);
  EXPECT_EQ(disk.at_pointer("/rate_limiter/ops/size"), 77);
}

LOOP_TEST(Firecracker, AFailedLoadNamesItsCauseAndLeavesNothing) {
  Host host;
  writeFile(host.files("bad").state, "damaged");
  writeFile(host.files("bad").memory, "");
  const auto driver = co_await host.driver();
  const std::string failure =
      co_await failureOf(driver->restore(host.spec("sbx_1"), host.files("bad")));
  EXPECT_THAT(failure, HasSubstr("refused PUT /snapshot/load: 'Expecting value"));
  EXPECT_THAT(host.namesIn("sbx_1"), testing::ElementsAre("disk"));
}

LOOP_TEST(Firecracker, TheRemainsOfADeadVmmAreRemoved) {
  Host host;
  Machine& machine = *co_await host.clone();
  co_await endProcess(machine.process());
  const auto adopted = co_await adoptMachine(host.spec("sbx_1"));
  EXPECT_EQ(adopted, nullptr);
  EXPECT_THAT(host.namesIn("sbx_1"), testing::ElementsAre("disk"));
}

LOOP_TEST(Firecracker, PlantedLinksAreNotFollowed) {
  Host host;
  const fs::path victim = host.folder.path() / "victim";
  writeFile(victim, "unharmed");
  Machine& machine = *co_await host.clone();
  for (const char* name : {"state.out", "memory.out", "api.sock", "vsock.sock"}) {
    co_await tell(machine, std::string("plant ") + name + " " + victim.string());
  }
  co_await host.save(machine, "a");
  co_await machine.destroy();
  EXPECT_EQ(readFile(victim), "unharmed");
}

LOOP_TEST(Firecracker, OtherVersionsAndEarlyDeathsAreExplained) {
  Host host;
  host.options.firecrackerPath = host.folder.path() / "firecracker";
  writeFile(host.options.firecrackerPath, "#!/bin/sh\necho Firecracker v1.160.0\n", 0700);
  const std::string refusal = co_await failureOf(host.driver());
  EXPECT_THAT(refusal, HasSubstr("is 'Firecracker v1.160.0', and Sandlot needs Firecracker 1.16"));

  writeFile(host.options.firecrackerPath,
            "#!/bin/sh\n[ $1 = --version ] && echo Firecracker v1.16.0\n");
  const std::string failure = co_await failureOf(host.boot());
  EXPECT_EQ(failure, "Firecracker exited with status 1 as it started");
  EXPECT_THAT(host.namesIn("boot_1"), testing::ElementsAre("disk"));
}

LOOP_TEST(Firecracker, AHungVmmEndsInAnError) {
  const ScratchFolder folder;
  const Fd neverAccepts = listenUnix(folder.path() / "api");
  const Request request{"GET", "/", {}, 1s};
  const std::string failure = co_await failureOf(call(folder.path() / "api", request));
  EXPECT_EQ(failure, "Firecracker did not answer GET / for 1 seconds");
}

LOOP_TEST(Firecracker, TheStandInRefusesWhatFirecrackerWould) {
  Host host;
  co_await host.boot();
  const std::pair<Request, std::string> cases[] = {
      {{"PATCH", "/vm", {{"state", "Paused"}, {"force", true}}}, "unknown field force"},
      {{"PUT", "/entropy"}, "not possible in the state Running"},
      {{"PUT", "/snapshot/create", {{"snapshot_path", "a"}, {"mem_file_path", "b"}}}, "paused"}};
  for (const auto& [request, reason] : cases) {
    const std::string failure =
        co_await failureOf(call(host.folder.path() / "boot_1/api.sock", request));
    EXPECT_THAT(failure, HasSubstr(reason));
  }
}

}  // namespace
}  // namespace sandlot::vmm::firecracker
