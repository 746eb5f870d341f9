#pragma once

#include "image/library.h"
#include "link/host/export.h"
#include "node/builder/build_vm.h"
#include "node/builder/selection.h"

namespace sandlot::node::build {

// A stage's files at some point: its origin's layers, and what each step since has changed.
struct Root {
  std::vector<std::string> layers;   // Blobs.
  std::vector<std::string> changes;  // Blobs, each a tar.
  uint64_t layerBytes = 0;
  std::string key;  // Stands for the tenant, the layers, and every step and result so far.
};

// Takes one stage through its steps. Each comes from the cache while it can; the first that cannot
// boots a VM, in which all the rest run. Call close() however it ends.
class StageRunner {
 public:
  StageRunner(Host& host, const BuildJob& job, fs::path workFolder, vmm::Shape shape, Root root);

  // Makes room for another layer, if the origin has all that a release may.
  Task<> makeRoom();
  // `files` is for a copy.
  Task<> perform(const Instruction& instruction, const Selection& files, const Spool& spool);
  // The tar that answers a link::ExportPathsRequest. Empty if nothing matches.
  Task<std::optional<fs::path>> exportPaths(const Instruction& copy);
  // Why its VM has ended, if it has.
  Task<std::optional<std::string>> ending();
  Task<> close();

  const Root& root() const { return root_; }

 private:
  using Export = std::function<Task<>(link::PieceSink)>;

  Task<> needVm(std::string step);
  Task<> execute(const Instruction& instruction, const Selection& files, const Spool& spool);
  Task<image::Bundle> keep(std::string recipe, Export send);
  Task<image::Bundle> keepChanges(std::string recipe, link::ExportScope scope);
  Task<> writeArchive(fs::path path, Export send);
  void advance(const std::string& recipe, const image::Bundle& result);

  Host& host_;
  const BuildJob& job_;
  fs::path workFolder_;
  vmm::Shape shape_;
  Root root_;
  uint64_t written_ = 0;
  std::unique_ptr<BuildVm> vm_;
};

std::vector<fs::path> pathsOf(const image::Library& library, const std::vector<std::string>& blobs);

}  // namespace sandlot::node::build
