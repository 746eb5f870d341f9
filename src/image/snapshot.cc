#include "image/snapshot.h"

#include <fmt/format.h>

#include <algorithm>

#include "image/host_disk.h"

namespace sandlot::image {
namespace {

constexpr int kSnapshotFormat = 2;
constexpr std::string_view kSnapshotManifest = "snapshot.json";
constexpr std::string_view kHashesName = "disk.hashes";
// About what a copy of a base costs. Patches also count as changed in each later save.
constexpr uint64_t kMostPatched = 64 * vmm::kMib;

// Rewrites the file without the pages that `older` has already, and returns the others. QEMU cannot
// tell a page that changed since the last snapshot from one that changed before it.
Extents withoutRepeats(const fs::path& path, const Extents& saved, const Layers& older) {
  const Fd file = openFile(path);
  Extents changed = subtract(saved, older.sameAs(file, saved));
  if (changed != saved) copyLeavingRoom(file, createSparseFile(path, file.size()), changed);
  return changed;
}

}  // namespace

std::vector<std::string> Foundation::blobs() const {
  std::vector<std::string> both{memory, modules};
  std::erase(both, "");
  return both;
}

vmm::SavedFiles Snapshot::filesIn(const fs::path& folder) {
  return {folder / "state", folder / "memory"};
}

std::optional<Snapshot> Snapshot::open(const fs::path& folder) {
  if (!fs::exists(folder)) return std::nullopt;
  const fs::path path = folder / kSnapshotManifest;
  json::error_code broken;
  const json::value parsed = json::parse(readFileIfPresent(path).value_or(""), broken);
  const json::value* format = parsed.find_pointer("/format", broken);
  if (format == nullptr || !format->is_int64()) {
    throw damagedSnapshot(folder, "its manifest is missing or cannot be read");
  }
  const json::value manifest = readDocument(path, kSnapshotFormat).value();
  Snapshot snapshot(folder);
  try {
    manifest.at("format") == 1 ? snapshot.readFirstFormat(manifest) : snapshot.read(manifest);
  } catch (const std::logic_error&) {
    throw damagedSnapshot(folder, "its manifest lacks a field");
  } catch (const boost::system::system_error&) {
    throw damagedSnapshot(folder, "its manifest has a field of the wrong type");
  }
  return snapshot;
}

std::optional<Foundation> Snapshot::foundationIn(const fs::path& folder) {
  json::error_code broken;
  const json::value manifest =
      json::parse(readFileIfPresent(folder / kSnapshotManifest).value_or(""), broken);
  const auto text = [&](std::string_view pointer) {
    const json::value* value = manifest.find_pointer(pointer, broken);
    return std::string(value != nullptr && value->is_string() ? value->get_string().c_str() : "");
  };
  if (broken) return std::nullopt;
  return Foundation{text("/base"), text("/modules")};
}

void Snapshot::addMemory(const vmm::Platform& platform, const vmm::SavedMemory& saved,
                         const std::optional<Snapshot>& origin, const Foundation& foundation) {
  const fs::path top = filesIn(folder_).memory;
  platform_ = platform;
  foundation_ = origin ? origin->foundation_ : foundation;
  const bool buildsOnOrigin = origin && (!saved.whole || foundation_.memory.empty());
  const Layers older = buildsOnOrigin ? origin->memory_ : Layers();
  Extents extents = saved.extents;
  if (saved.whole) {
    foundation_.memory.clear();
    // What a whole memory leaves out is zero now, and must hide what was there.
    extents = unite(extents, subtract(older.extents(), extents));
  }
  memory_ = Layers::stack(top, withoutRepeats(top, extents, older), older);
  memory_.checksumTop();
}

void Snapshot::shareMemory(const Snapshot& other) {
  platform_ = other.platform_;
  foundation_ = other.foundation_;
  memory_ = other.memory_.linkedAs(filesIn(folder_).memory);
  // A copy, since a driver changes who may read it.
  cloneFile(filesIn(other.folder_).state, filesIn(folder_).state);
}

void Snapshot::addDisk(SavedDisk disk) {
  disk_ = std::move(disk.layers);
  writeFile(folder_ / kHashesName, disk.hashes);
}

void Snapshot::seal(Durability durability) const {
  if (durability == Durability::PowerCut) {
    for (const auto& file : fs::directory_iterator(folder_)) syncPath(file);
  }
  json::object manifest = describe();
  manifest["xxh3"] = checksum();
  writeDocument(folder_ / kSnapshotManifest, kSnapshotFormat, std::move(manifest), durability);
}

SavedDisk Snapshot::disk() const {
  return {disk_, readFileIfPresent(folder_ / kHashesName).value_or("")};
}

std::vector<fs::path> Snapshot::files() const {
  std::vector<fs::path> all = memory_.files();
  for (const fs::path& layer : disk_.files()) all.push_back(layer);
  for (const fs::path& file :
       {filesIn(folder_).state, folder_ / kHashesName, folder_ / kSnapshotManifest}) {
    if (fs::exists(file)) all.push_back(file);
  }
  return all;
}

uint64_t Snapshot::addedBytes() const {
  uint64_t total = 0;
  for (const fs::path& file : {filesIn(folder_).state, filesIn(folder_).memory, diskIn(folder_)}) {
    if (fs::exists(file)) total += allocatedBytes(file);
  }
  return total;
}

void Snapshot::requirePlatform(const vmm::Platform& platform) const {
  if (platform_ == platform) return;
  throw foreignSnapshot(fmt::format("it was saved by {}, and this server runs {}",
                                    platform_.describe(), platform.describe()));
}

void Snapshot::verify() const {
  memory_.verify();
  disk_.verify();
}

std::optional<vmm::SavedFiles> Snapshot::asPatches(const Library& library) const {
  const fs::path base = library.blob(foundation_.memory);
  if (!platform_.takesPatches() || foundation_.memory.empty() || !fs::exists(base) ||
      memory_.contentBytes() > kMostPatched) {
    return std::nullopt;
  }
  return vmm::SavedFiles{filesIn(folder_).state, base, memory_.patches()};
}

vmm::SavedFiles Snapshot::flattenMemory(const Library& library, const fs::path& target) const {
  vmm::SavedFiles files{filesIn(folder_).state, target};
  if (foundation_.memory.empty()) {
    memory_.copyTo(createSparseFile(target, memory_.size()), /*blank=*/true);
    return files;
  }
  const fs::path base = library.blob(foundation_.memory);
  if (!fs::exists(base)) {
    throw damagedSnapshot(folder_, fmt::format("its base, {}, is missing", base.string()));
  }
  memory_.copyTo(cloneLeavingRoom(base, target), /*blank=*/false);
  return files;
}

void Snapshot::flattenDisk(const fs::path& target) const {
  disk_.copyTo(createSparseFile(target, disk_.size()), /*blank=*/true);
}

json::object Snapshot::describe() const {
  return {{"platform", platform_.toJson()},
          {"base", foundation_.memory},
          {"modules", foundation_.modules},
          {"memory", memory_.toJson()},
          {"disk", disk_.toJson()}};
}

// Of all but the layers, which have their own.
std::string Snapshot::checksum() const {
  return checksumOf(json::serialize(describe()) +
                    readFileIfPresent(filesIn(folder_).state).value_or("") +
                    readFileIfPresent(folder_ / kHashesName).value_or(""));
}

void Snapshot::read(const json::value& manifest) {
  platform_ = vmm::Platform::fromJson(manifest.at("platform"));
  foundation_ = {getText(manifest, "base"), getText(manifest, "modules")};
  memory_ = Layers::fromJson(filesIn(folder_).memory, manifest.at("memory"));
  disk_ = Layers::fromJson(diskIn(folder_), manifest.at("disk"));
  if (checksum() != getText(manifest, "xxh3")) {
    throw damagedSnapshot(folder_, "its manifest or its devices do not match their checksum");
  }
}

// It had one layer of memory, and one checksum for everything.
void Snapshot::readFirstFormat(const json::value& manifest) {
  const vmm::SavedFiles files = filesIn(folder_);
  platform_ = vmm::Platform::fromJson(manifest.at("platform"));
  foundation_.memory = getText(manifest, "base");
  const Extents extents = pagesFromJson(manifest.at("pages"));
  const std::string prefix = foundation_.memory + json::serialize(manifest.at("pages")) +
                             readFileIfPresent(files.state).value_or("");
  std::error_code missing;
  const uint64_t size = fs::file_size(files.memory, missing);
  const auto isOutside = [&](const Extent& extent) {
    return extent.offset > size || extent.length > size - extent.offset;
  };
  if (missing || size != get<uint64_t>(manifest, "memory_bytes") ||
      std::ranges::any_of(extents, isOutside) ||
      checksumOf(prefix, openFile(files.memory), extents) != getText(manifest, "xxh3")) {
    throw damagedSnapshot(folder_, "its checksum does not match");
  }
  memory_ = Layers::stack(files.memory, extents, {});
  memory_.checksumTop();
}

}  // namespace sandlot::image
