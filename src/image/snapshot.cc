#include "image/snapshot.h"

#include <fmt/format.h>
#include <xxhash.h>

namespace sandlot::image {
namespace {

constexpr int kSnapshotFormat = 1;
constexpr std::string_view kManifestName = "snapshot.json";

// Offsets and lengths in turn, in pages.
json::array toJson(const Extents& extents) {
  json::array numbers;
  for (const Extent& extent : extents) {
    numbers.push_back(extent.offset / kPageSize);
    numbers.push_back(extent.length / kPageSize);
  }
  return numbers;
}

Extents extentsFromJson(const json::array& numbers) {
  Extents extents;
  for (size_t index = 0; index < numbers.size(); index += 2) {
    extents.push_back({numbers.at(index).to_number<uint64_t>() * kPageSize,
                       numbers.at(index + 1).to_number<uint64_t>() * kPageSize});
  }
  return extents;
}

Error unusable(const std::string& message) {
  return Error(Code::FailedPrecondition, message).with("snapshot", "unusable");
}

Error damaged(const fs::path& folder, std::string_view how) {
  return unusable(fmt::format("the snapshot in {} is damaged: {}", folder.string(), how));
}

}  // namespace

bool isUnusable(const Error& error) { return error.detail("snapshot") == "unusable"; }

vmm::SavedFiles Snapshot::filesIn(const fs::path& folder) {
  return {folder / "state", folder / "memory"};
}

void Snapshot::seal(const fs::path& folder, const vmm::Platform& platform,
                    const vmm::SavedMemory& saved, const std::optional<Snapshot>& origin,
                    const std::string& base) {
  const vmm::SavedFiles files = filesIn(folder);
  const Fd memory = openFile(files.memory, O_RDWR);
  Snapshot snapshot;
  snapshot.folder_ = folder;
  snapshot.extents_ = saved.extents;
  if (!saved.whole) snapshot.base_ = origin ? origin->base_ : base;
  // Taking over the origin's other pages keeps every snapshot one step from its base.
  if (!saved.whole && origin) {
    origin->verify([](uint64_t, std::string_view) {});
    const Extents inherited = subtract(origin->extents_, saved.extents);
    copyExtents(openFile(filesIn(origin->folder_).memory), memory, inherited);
    snapshot.extents_ = unite(inherited, saved.extents);
  }
  memory.sync();
  syncPath(files.state);
  writeDocument(folder / kManifestName, kSnapshotFormat,
                {{"platform", platform.toJson()},
                 {"base", snapshot.base_},
                 {"memory_bytes", memory.size()},
                 {"xxh3", snapshot.checksum([](uint64_t, std::string_view) {})},
                 {"pages", toJson(snapshot.extents_)}});
}

std::optional<Snapshot> Snapshot::open(const fs::path& folder) {
  if (!fs::exists(folder)) return std::nullopt;
  const auto document = readDocument(folder / kManifestName, kSnapshotFormat);
  if (!document) throw damaged(folder, "it has no manifest");
  try {
    Snapshot snapshot;
    snapshot.folder_ = folder;
    snapshot.platform_ = vmm::Platform::fromJson(document->at("platform"));
    snapshot.base_ = getText(*document, "base");
    snapshot.memoryBytes_ = get<uint64_t>(*document, "memory_bytes");
    snapshot.checksum_ = getText(*document, "xxh3");
    snapshot.extents_ = extentsFromJson(document->at("pages").as_array());
    return snapshot;
  } catch (const std::exception&) {
    throw damaged(folder, "its manifest lacks a field");
  }
}

void Snapshot::requirePlatform(const vmm::Platform& platform) const {
  if (platform_ == platform) return;
  throw unusable(fmt::format("it was saved by {}, and this server runs {}", platform_.describe(),
                             platform.describe()));
}

void Snapshot::flatten(const Library& library, const fs::path& target) const {
  if (!base_.empty() && !fs::exists(library.blob(base_))) {
    throw damaged(folder_, fmt::format("its base, {}, is missing", library.blob(base_).string()));
  }
  const Fd flat = base_.empty() ? createSparseFile(target, memoryBytes_)
                                : cloneFile(library.blob(base_), target);
  verify([&](uint64_t offset, std::string_view bytes) { flat.writeAt(offset, bytes); });
}

void Snapshot::verify(const PieceVisitor& visit) const {
  const vmm::SavedFiles files = filesIn(folder_);
  std::error_code missing;
  if (!fs::exists(files.state) || fs::file_size(files.memory, missing) != memoryBytes_) {
    throw damaged(folder_, "a file is missing or cut short");
  }
  if (checksum(visit) != checksum_) throw damaged(folder_, "its checksum does not match");
}

std::string Snapshot::checksum(const PieceVisitor& visit) const {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> hash(XXH3_createState(),
                                                                      XXH3_freeState);
  XXH3_64bits_reset(hash.get());
  const auto add = [&](std::string_view bytes) {
    XXH3_64bits_update(hash.get(), bytes.data(), bytes.size());
  };
  const vmm::SavedFiles files = filesIn(folder_);
  add(base_);
  add(json::serialize(toJson(extents_)));
  add(readFile(files.state));
  readExtents(openFile(files.memory), extents_, [&](uint64_t offset, std::string_view bytes) {
    add(bytes);
    visit(offset, bytes);
  });
  return fmt::format("{:016x}", XXH3_64bits_digest(hash.get()));
}

}  // namespace sandlot::image
