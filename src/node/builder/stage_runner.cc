#include "node/builder/stage_runner.h"

#include <fmt/format.h>

#include "base/crypto.h"
#include "base/text.h"
#include "node/builder/limits.h"
#include "node/builder/tree_archive.h"
#include "node/sandbox.h"

namespace sandlot::node::build {
namespace {

const std::string kKind = "step";
// A bundle without this file is of a step that changed nothing.
const std::string kFileName = "files.tar.zst";

// All that decides the result, given the files before it.
std::string describe(const Instruction& instruction, const Selection& files) {
  if (const auto* command = std::get_if<link::Command>(&instruction.action)) {
    return "run " + link::encode(*command);
  }
  if (const auto* folder = std::get_if<link::ImportRequest>(&instruction.action)) {
    return "folder " + link::encode(*folder);
  }
  return "copy " + files.digest();
}

// E2B's users know an unknown account by these words.
Error inTermsOf(image::Flavour flavour, const link::Command& command, const Error& error) {
  if (flavour != image::Flavour::E2b || error.detail("field") != "user") return error;
  return {error.code(),
          fmt::format("failed to run command {}: command failed: unauthenticated: invalid "
                      "username: {}; a USER step makes the account",
                      quote(command.arguments.back()), quote(command.user))};
}

std::string heading(const Instruction& instruction, bool cached) {
  const std::string number = instruction.id == kBaseStep ? "Setup" : "Step " + instruction.id;
  return fmt::format("{}{}: {}", number, cached ? " (cached)" : "", instruction.title);
}

Task<> addPieces(TreeArchive& archive, std::vector<std::string> pieces) {
  co_await offload([&] { archive.add(pieces); });
}

Task<std::vector<std::string>> readPieces(SelectionReader& reader) {
  co_return co_await offload([&] { return reader.next(); });
}

}  // namespace

std::vector<fs::path> pathsOf(const image::Library& library,
                              const std::vector<std::string>& blobs) {
  std::vector<fs::path> paths;
  paths.reserve(blobs.size());
  for (const std::string& blob : blobs) paths.push_back(library.blob(blob));
  return paths;
}

StageRunner::StageRunner(Host& host, const BuildJob& job, fs::path workFolder, vmm::Shape shape,
                         Root root)
    : host_(host),
      job_(job),
      workFolder_(std::move(workFolder)),
      shape_(shape),
      root_(std::move(root)) {}

Task<> StageRunner::makeRoom() {
  if (root_.layers.size() < kMaxLayers) co_return;
  const std::string recipe = root_.key + "everything";
  auto whole = co_await host_.library.find(kKind, recipe);
  if (!whole) {
    job_.log->say(kBaseStep, fmt::format("Joining the template's {} layers into one", kMaxLayers));
    co_await needVm(std::string(kBaseStep));
    whole = co_await keepChanges(recipe, link::ExportScope::Everything);
  }
  root_ = {.key = root_.key};
  advance(recipe, *whole);
}

Task<> StageRunner::perform(const Instruction& instruction, const Selection& files,
                            const Spool& spool) {
  if (std::holds_alternative<std::monostate>(instruction.action)) {
    co_return job_.log->say(instruction.id, heading(instruction, false));
  }
  const std::string recipe =
      root_.key + co_await offload([&] { return describe(instruction, files); });
  std::optional<image::Bundle> result;
  // A VM that is up would not have a cached step's files.
  if (!vm_ && !instruction.force && !job_.plan.force) {
    result = co_await host_.library.find(kKind, recipe);
  }
  job_.log->say(instruction.id, heading(instruction, result.has_value()));
  if (!result) {
    co_await needVm(instruction.id);
    co_await execute(instruction, files, spool);
    result = co_await keepChanges(recipe, link::ExportScope::Changes);
  }
  advance(recipe, *result);
}

Task<std::optional<fs::path>> StageRunner::exportPaths(const Instruction& copy) {
  const link::ExportPathsRequest request{std::get<Copy>(copy.action).sources};
  const std::string recipe = root_.key + "paths " + link::encode(request);
  auto result = co_await host_.library.find(kKind, recipe);
  if (!result) {
    co_await needVm(copy.id);
    const Export send = [&](link::PieceSink sink) {
      return link::exportPaths(vm_->agent(), request.patterns, std::move(sink));
    };
    result = co_await keep(recipe, send);
  }
  if (result->blobs.empty()) co_return std::nullopt;
  co_return host_.library.blob(result->blobs.at(kFileName));
}

Task<std::optional<std::string>> StageRunner::ending() {
  if (!vm_) co_return std::nullopt;
  co_return co_await vm_->ending();
}

Task<> StageRunner::close() {
  const auto vm = std::move(vm_);
  if (vm) co_await vm->destroy();
}

Task<> StageRunner::needVm(std::string step) {
  if (vm_) co_return;
  job_.log->say(step, "Starting a VM");
  vm_ = std::make_unique<BuildVm>(host_, job_, workFolder_);
  co_await vm_->boot(shape_, root_.layers, pathsOf(host_.library, root_.changes));
}

Task<> StageRunner::execute(const Instruction& instruction, const Selection& files,
                            const Spool& spool) {
  if (const auto* command = std::get_if<link::Command>(&instruction.action)) {
    const auto failure = co_await attempt(vm_->run(*command, instruction.id));
    if (failure) throw inTermsOf(job_.plan.flavour, *command, *failure);
    co_return co_await vm_->restoreFolder(command->cwd, command->user);
  }
  const auto* folder = std::get_if<link::ImportRequest>(&instruction.action);
  const link::ImportRequest& target = folder != nullptr ? *folder : files.target;
  SelectionReader reader(files.files, spool);
  const link::PieceSource source = [&] { return readPieces(reader); };
  co_await link::importTree(vm_->agent(), target, source);
}

Task<image::Bundle> StageRunner::keep(std::string recipe, Export send) {
  const image::Library::Maker make = [&](const fs::path& folder) {
    return writeArchive(folder / kFileName, send);
  };
  const json::object labels;
  co_return co_await host_.library.keep(kKind, recipe, make, labels);
}

Task<image::Bundle> StageRunner::keepChanges(std::string recipe, link::ExportScope scope) {
  const Export send = [&](link::PieceSink sink) {
    return link::exportChanges(vm_->agent(), scope, std::move(sink));
  };
  co_return co_await keep(std::move(recipe), send);
}

Task<> StageRunner::writeArchive(fs::path path, Export send) {
  const auto archive = co_await offload(
      [&] { return std::make_unique<TreeArchive>(path, job_.diskBytes, written_); });
  const link::PieceSink sink = [&](std::vector<std::string> pieces) {
    return addPieces(*archive, std::move(pieces));
  };
  co_await send(sink);
  written_ = archive->used();
  co_await offload([&] {
    archive->finish();
    if (archive->empty()) fs::remove(path);
  });
}

// A step that runs again may give other files, on which later steps' old results must not be laid.
void StageRunner::advance(const std::string& recipe, const image::Bundle& result) {
  const std::string blob = result.blobs.empty() ? "" : result.blobs.at(kFileName);
  if (!blob.empty()) root_.changes.push_back(blob);
  root_.key = toHex(sha256(sha256(recipe) + blob));
}

}  // namespace sandlot::node::build
