#include "node/sandbox_folder.h"

#include <set>

#include "base/defer.h"
#include "node/snapshots/store.h"

namespace sandlot::node {
namespace {

constexpr int kBaseFormat = 1;
constexpr std::string_view kBaseName = "base.json";

}  // namespace

void SandboxFolder::create(const fs::path& baseDisk, const image::Foundation& foundation) const {
  makePrivateFolder(path_);
  cloneFile(baseDisk, disk());
  setFoundation(foundation);
}

void SandboxFolder::setFoundation(const image::Foundation& foundation) const {
  writeDocument(path_ / kBaseName, kBaseFormat,
                {{"memory", foundation.memory}, {"modules", foundation.modules}},
                Durability::Crash);
}

void SandboxFolder::syncDisk() const {
  syncPath(disk());
  syncPath(path_);
  syncPath(path_.parent_path());
}

void SandboxFolder::requireKnownFormat() const {
  json::error_code spoiled;
  json::parse(readFileIfPresent(path_ / kBaseName).value_or(""), spoiled);
  if (!spoiled) foundation();
}

void SandboxFolder::beginDraft() const {
  fs::remove_all(draft());
  fs::create_directory(draft());
}

bool SandboxFolder::checkBasis() const {
  try {
    const auto previous = image::Snapshot::open(origin());
    if (previous) previous->verify();
    return previous || !foundation().memory.empty();
  } catch (const Error& error) {
    if (!image::isUnusable(error)) throw;
  }
  dropOrigin();
  return false;
}

void SandboxFolder::forgetLostBase(const image::Library& library) const {
  const auto saved = image::Snapshot::foundationIn(origin());
  const std::string base = saved ? saved->memory : foundation().memory;
  if (!base.empty() && !fs::exists(library.blob(base))) dropOrigin();
}

void SandboxFolder::commitSnapshot() const {
  syncDisk();
  fs::rename(draft(), snapshot());
  // After a failure the VM runs on, and a snapshot left here would no longer match its disk.
  Defer undo([&] {
    if (rename(snapshot().c_str(), draft().c_str()) != 0) removeQuietly(snapshot());
  });
  syncPath(path_);
  undo.dismiss();
}

void SandboxFolder::commitOrigin(const vmm::Platform& platform,
                                 const vmm::SavedMemory& saved) const {
  // No VM outlasts a power cut, so neither need its origin.
  sealDraft(platform, saved, Durability::Crash);
  dropOrigin();
  fs::rename(draft(), origin());
}

image::Snapshot SandboxFolder::savedMemory() const {
  return image::Snapshot::open(isSuspended() ? snapshot() : origin()).value();
}

void SandboxFolder::retireSnapshot() const {
  if (fs::remove(archiveMark())) syncPath(path_);
  if (!isSuspended()) return;
  fs::remove_all(origin());
  fs::rename(snapshot(), origin());
  Defer undo([&] { rename(origin().c_str(), snapshot().c_str()); });
  syncPath(path_);
  undo.dismiss();
}

void SandboxFolder::stage(const image::Snapshot& source, bool withMemory,
                          Durability durability) const {
  makePrivateFolder(path_);
  fs::remove_all(staged());
  fs::create_directory(staged());
  source.flattenDisk(staged() / "disk");
  if (durability == Durability::PowerCut) syncPath(staged() / "disk");
  if (!withMemory) return;
  image::Snapshot memory(staged() / "memory");
  fs::create_directory(memory.folder());
  memory.shareMemory(source);
  memory.seal(durability);
}

void SandboxFolder::commitStaged(bool suspended) const {
  retireSnapshot();
  fs::remove_all(origin());
  fs::rename(staged() / "disk", disk());
  if (suspended) syncDisk();
  if (fs::exists(staged() / "memory")) {
    fs::rename(staged() / "memory", suspended ? snapshot() : origin());
  }
  if (suspended) syncPath(path_);
  discardStaged();
}

// A save or a wake may rename these meanwhile, so they are read in the order of those renames.
std::vector<std::string> SandboxFolder::blobsInUse() const {
  std::set<std::string> blobs;
  try {
    const image::Foundation started = foundation();
    blobs.insert({started.memory, started.modules});
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // A power cut spoiled the file, and ended the VM that it spoke of.
  }
  for (const fs::path& folder : {origin(), staged() / "memory", draft(), snapshot(), origin()}) {
    addBlobsOf(folder, blobs);
  }
  blobs.erase("");
  return {blobs.begin(), blobs.end()};
}

void SandboxFolder::tidy(bool hasVm) const {
  removeQuietly(draft());
  removeQuietly(flatMemory());
  removeQuietly(transit());
  if (!hasVm) removeQuietly(origin());
}

void SandboxFolder::removeContents() const {
  for (const fs::path& part : {snapshot(), origin(), staged(), disk(), path_ / kBaseName}) {
    fs::remove_all(part);
  }
}

void SandboxFolder::remove() const { fs::remove_all(path_); }

image::Foundation SandboxFolder::foundation() const {
  const auto document = readDocument(path_ / kBaseName, kBaseFormat);
  if (!document) return {};
  return {getText(*document, "memory"),
          getOptional<std::string>(*document, "modules").value_or("")};
}

image::Snapshot SandboxFolder::sealDraft(const vmm::Platform& platform,
                                         const vmm::SavedMemory& saved,
                                         Durability durability) const {
  image::Snapshot memory(draft());
  memory.addMemory(platform, saved, image::Snapshot::open(origin()), foundation());
  memory.seal(durability);
  return memory;
}

// Should no other follow, the next save must be whole and not fall back on the base.
void SandboxFolder::dropOrigin() const {
  const image::Foundation started = foundation();
  if (!started.memory.empty()) setFoundation({.modules = started.modules});
  fs::remove_all(origin());
}

}  // namespace sandlot::node
