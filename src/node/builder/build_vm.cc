#include "node/builder/build_vm.h"

#include <fmt/format.h>

#include <array>
#include <csignal>

#include "base/ids.h"
#include "egress/network.h"
#include "image/built_in.h"
#include "image/layers/merge.h"
#include "link/host/export.h"
#include "node/guest.h"
#include "node/sandbox.h"

namespace sandlot::node::build {
namespace {

constexpr int64_t kLeastDiskMib = 64;
// Compilers and package managers need more than most templates do.
constexpr int64_t kLeastMemoryMib = 1024;

Task<std::vector<std::string>> noPieces() { co_return std::vector<std::string>(); }

void requireSuccess(const link::Exit& exit) {
  if (exit.code == 0) return;
  // A shell reports its child's death in the same way.
  const bool killed = exit.code == 128 + SIGKILL;
  throw Error(Code::OperationFailed,
              fmt::format("it exited with status {}{}", exit.code,
                          killed ? ", as when memory runs out; try a build with more" : ""));
}

}  // namespace

BuildVm::BuildVm(Host& host, const BuildJob& job, const fs::path& workFolder)
    : host_(host), job_(job), id_(newId("step_")), folder_(workFolder / id_) {}

Task<> BuildVm::boot(vmm::Shape shape, std::vector<std::string> layers,
                     std::vector<fs::path> changes) {
  shape.memoryMib = std::max(shape.memoryMib, kLeastMemoryMib);
  reservation_ = host_.capacity.reserve(shape);
  SandboxSpec spec{.release = {.layers = std::move(layers)}, .shape = shape};
  co_await offload([&] {
    makePrivateFolder(folder_);
    const uint64_t room = std::min<uint64_t>(job_.diskBytes, fs::space(folder_).available);
    spec.shape.diskMib = std::max(static_cast<int64_t>(room / vmm::kMib), kLeastDiskMib);
    image::createDisk(folder_ / "disk", spec.shape.diskBytes());
  });
  const vmm::BootSource source = co_await host_.snapshots.bootSource();
  vmm::MachineSpec machine = host_.snapshots.machineSpec(spec, folder_);
  const bool fromScratch = spec.release.layers.empty();
  if (!changes.empty() || fromScratch) {
    const fs::path layer = machine.layers.emplace_back(folder_ / "changes");
    const image::MergeOptions options{
        .role = fromScratch ? image::LayerRole::Root : image::LayerRole::Upper, .stop = job_.stop};
    co_await image::mergeLayers(std::move(changes), layer, options);
    co_await offload([&] { fs::permissions(layer, static_cast<fs::perms>(0444)); });
  }

  guest_ = co_await Guest::boot(host_.driver, machine, source);
  killer_.emplace(job_.stop, [this] { guest_->machine().process()->signal(SIGKILL); });
  const link::Identity identity{.hostname = "sandbox"};
  co_await agent().identify(identity);
  host_.network.setPolicy(id_, job_.policy);
  host_.network.connect(id_, guest_);
  co_await host_.network.prepareGuest(id_, agent());
  // What the agent has written so far is no step's doing.
  co_await link::exportChanges(agent(), link::ExportScope::Nothing, nullptr);
}

Task<> BuildVm::destroy() {
  killer_.reset();
  host_.network.disconnect(id_);
  host_.network.forget(id_);
  if (guest_) co_await guest_->destroy();
  reservation_.reset();
  co_await offload([&] { removeQuietly(folder_); });
}

link::Agent BuildVm::agent() const { return guest_->agent(kStartPatience); }

Task<> BuildVm::run(link::Command command, std::string step) {
  command.id = newId("run_");
  command.holdOutput = true;
  co_await agent().start(command);
  const auto output = agent().readOutput(command.id);
  std::array lines{LineRelay(*job_.log, step), LineRelay(*job_.log, step)};
  while (true) {
    const link::OutputEvent event = co_await output->next();
    if (const auto* chunk = std::get_if<link::OutputChunk>(&event)) {
      lines.at(static_cast<size_t>(chunk->kind)).take(chunk->bytes);
    } else if (const auto* exit = std::get_if<link::Exit>(&event)) {
      for (LineRelay& relay : lines) relay.flush();
      co_return requireSuccess(*exit);
    }
  }
}

Task<> BuildVm::restoreFolder(std::string path, std::string owner) {
  if (path.empty() || path == "/") co_return;
  const link::ImportRequest folder{.destination = path, .owner = owner};
  const link::PieceSource nothing = noPieces;
  // The step may have put a file there, or removed its own user. It has succeeded all the same.
  co_await attempt(link::importTree(agent(), folder, nothing));
}

Task<std::optional<std::string>> BuildVm::ending() {
  if (!guest_ || !guest_->hasEnded()) co_return std::nullopt;
  const Ending ending = co_await guest_->awaitEnding();
  co_return ending.message;
}

}  // namespace sandlot::node::build
