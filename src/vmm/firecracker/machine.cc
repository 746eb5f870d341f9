#include "vmm/firecracker/machine.h"

#include "base/defer.h"
#include "base/unix_socket.h"
#include "vmm/firecracker/await_file.h"
#include "vmm/firecracker/snapshot_draft.h"
#include "vmm/firecracker/vsock.h"

namespace sandlot::vmm::firecracker {
namespace {

// Asked once, since the trial syncs a file while a VM is paused, and all are in one data folder.
bool holesAreExact(const fs::path& folder) {
  static const bool exact = hasExactHoles(folder);
  return exact;
}

}  // namespace

json::object FirecrackerMachine::newDetails(const Root& root, bool booted) {
  return {{"root", root.describe()}, {"booted", booted}, {"dirty_set_spent", false}};
}

void FirecrackerMachine::cleanUp(const MachineSpec& spec, const MachineRecord& record) {
  const Root root(spec.folder, record.details.at("root"));
  const Defer whateverHappens([&] {
    root.remove();
    removeQuietly(spec.folder / names::kApiSocket);
    removeQuietly(spec.folder / names::kVsock);
    record.erase(spec.folder);
  });
  root.takeBack(spec.disk, names::kDisk);
}

FirecrackerMachine::FirecrackerMachine(MachineSpec spec, MachineRecord record,
                                       std::shared_ptr<Process> process)
    : spec_(std::move(spec)),
      record_(std::move(record)),
      process_(std::move(process)),
      root_(spec_.folder, record_.details.at("root")) {}

Task<> FirecrackerMachine::boot(DiskLimits limits) {
  co_await setUp(configureRequests(spec_, limits));
  co_await change(startRequest(), State::Running);
}

Task<> FirecrackerMachine::load(DiskLimits limits, SavedFiles files) {
  const auto failure = co_await attempt(setUp(loadRequests(limits)));
  co_await offload([&] {
    root_.takeBack(files.state, names::kLoadedState);
    root_.takeBack(files.memory, names::kLoadedMemory);
  });
  if (failure) throw Error(*failure);
  state_ = State::PausedAndReset;
}

Task<> FirecrackerMachine::pause() {
  if (state_ == State::Paused || state_ == State::PausedAndReset) co_return;
  co_await change(pauseRequest(), State::Paused);
}

// At every resume, even of a VM that runs, Firecracker 1.16 holds back all vsock traffic to the
// guest until the guest acknowledges a reset. Only a snapshot sends one.
Task<> FirecrackerMachine::resume() {
  if (state_ == State::Unknown) co_await learnState();
  if (state_ == State::Running) co_return;
  if (state_ == State::Paused) co_await resetVsock();
  // Firecracker leaves the host's end of a reset connection open.
  if (const auto transport = transport_.lock()) transport->close();
  co_await change(resumeRequest(), State::Running);
}

Task<SavedMemory> FirecrackerMachine::save(SavedFiles files, Pages pages) {
  std::optional<SnapshotDraft> draft;
  const SnapshotKind kind = co_await offload([&] {
    draft.emplace(root_, spec_.shape.memoryBytes());
    return beginSnapshot(pages);
  });
  const auto failure =
      co_await attempt(change(snapshotRequest(kind, spec_.shape), State::PausedAndReset));
  co_return co_await offload([&] {
    const Defer discard([&] { draft.reset(); });
    if (failure) throw Error(*failure);
    const bool booted = record_.details.at("booted").as_bool();
    return draft->deliver(files, booted || kind == SnapshotKind::Full);
  });
}

Task<> FirecrackerMachine::confirmSave() {
  co_await offload([&] { writeDetails(newDetails(root_, /*booted=*/false)); });
}

Task<std::unique_ptr<Stream>> FirecrackerMachine::dialAgent() {
  // A paused Firecracker accepts nothing, and abandoned tries would queue up for the guest.
  while (state_ == State::Paused || state_ == State::PausedAndReset) co_await stateChanged_.wait();
  const auto socket = std::make_shared<FdStream>(connectUnix(spec_.folder / names::kVsock));
  transport_ = socket;
  co_return co_await connectToAgent(socket);
}

Task<> FirecrackerMachine::destroy() {
  co_await endProcess(process_);
  state_ = State::Unknown;
  stateChanged_.notify();
  co_await offload([&] { cleanUp(spec_, record_); });
}

Task<std::string> FirecrackerMachine::ask(Request request) const {
  return call(spec_.folder / names::kApiSocket, std::move(request));
}

Task<> FirecrackerMachine::setUp(std::vector<Request> requests) {
  co_await awaitApi();
  for (const Request& request : requests) co_await ask(request);
  co_await offload([&] { root_.takeSocket(names::kVsock); });
}

Task<> FirecrackerMachine::awaitApi() {
  co_await awaitFile(root_.path() / names::kApiSocket, process_, kPatience);
  co_await offload([&] { root_.takeSocket(names::kApiSocket); });
  // No event marks the instant between Firecracker's bind and its listen.
  for (Duration rest = 100us;; rest *= 2) {
    try {
      connectUnix(spec_.folder / names::kApiSocket);
      co_return;
    } catch (const Error& error) {
      if (error.systemError() != ECONNREFUSED || process_->ended() || rest > kPatience / 2) throw;
    }
    co_await sleepFor(rest);
  }
}

Task<> FirecrackerMachine::learnState() {
  const std::string answer = co_await ask(describeRequest());
  state_ = getText(json::parse(answer), "state") == "Running" ? State::Running : State::Paused;
  stateChanged_.notify();
}

Task<> FirecrackerMachine::change(Request request, State outcome) {
  State reached = State::Unknown;
  const Defer settle([&] {
    state_ = reached;
    stateChanged_.notify();
  });
  co_await ask(std::move(request));
  reached = outcome;
}

Task<> FirecrackerMachine::resetVsock() {
  try {
    co_await ask(vsockResetRequest());
  } catch (const Error& error) {
    if (!isRefusal(error)) throw;
  }
}

// A snapshot clears the set of dirty pages even if nobody keeps the files, so no diff can follow
// one that was not confirmed. The record says so beforehand, for the next server if this one
// crashes.
SnapshotKind FirecrackerMachine::beginSnapshot(Pages pages) {
  if (record_.details.at("dirty_set_spent").as_bool()) return SnapshotKind::Full;
  // In a booted VM's diff, a hole and a page of zeros mean the same.
  const bool canDiff = record_.details.at("booted").as_bool() || holesAreExact(root_.base());
  json::object spent = record_.details;
  spent["dirty_set_spent"] = true;
  writeDetails(std::move(spent));
  return canDiff && pages == Pages::Changed ? SnapshotKind::Diff : SnapshotKind::Full;
}

void FirecrackerMachine::writeDetails(json::object details) {
  MachineRecord changed = record_;
  changed.details = std::move(details);
  changed.write(spec_.folder);
  record_.details = std::move(changed.details);
}

}  // namespace sandlot::vmm::firecracker
