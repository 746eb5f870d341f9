// What says where a snapshot's bytes belong: its manifest, and the runs of its files in S3.

#include <zstd.h>

#include "base/scratch_folder.h"
#include "image/snapshot.h"
#include "link/bytes.h"
#include "store/objects/format.h"
#include "target.h"

namespace sandlot::fuzz {
namespace {

// Four pages of memory and a disk, beneath any manifest.
class SavedFolder {
 public:
  SavedFolder() {
    const auto files = image::Snapshot::filesIn(scratch_.path());
    const Extents pages{{0, kPageSize}, {2 * kPageSize, 2 * kPageSize}};
    writeFile(files.state, "devices");
    writeFile(files.memory, std::string(4 * kPageSize, 'm'));
    writeFile(image::Snapshot::diskIn(scratch_.path()), std::string(kPageSize, 'd'));
    image::Snapshot snapshot(scratch_.path());
    snapshot.addMemory({}, {pages}, std::nullopt, {"base", "modules"});
    snapshot.addDisk(
        {image::Layers::stack(image::Snapshot::diskIn(scratch_.path()), {pages[0]}, {})});
    snapshot.seal(Durability::Crash);
    manifests.push_back(readFile(manifestPath()));
    manifests.push_back(json::serialize(json::object{
        {"format", 1},
        {"platform", vmm::Platform().toJson()},
        {"base", "base"},
        {"memory_bytes", 4 * kPageSize},
        {"xxh3", image::checksumOf("base[0,1,2,2]devices", openFile(files.memory), pages)},
        {"pages", image::pagesToJson(pages)}}));
  }

  static const SavedFolder& shared() {
    static const SavedFolder folder;
    return folder;
  }

  const fs::path& under(std::string_view manifest) const {
    // Truncating a file to nothing makes ext4 write it out.
    const Fd file = openFile(manifestPath(), O_WRONLY);
    file.write(manifest);
    file.resize(manifest.size());
    return scratch_.path();
  }

  Inputs manifests;  // Sound ones, of each format.

 private:
  fs::path manifestPath() const { return scratch_.path() / "snapshot.json"; }

  ScratchFolder scratch_;
};

void checkAsManifest(std::string_view text) {
  const SavedFolder& saved = SavedFolder::shared();
  const fs::path& folder = saved.under(text);
  const auto foundation = image::Snapshot::foundationIn(folder);
  std::optional<image::Snapshot> snapshot;
  try {
    snapshot = image::Snapshot::open(folder);
  } catch (const Error& error) {
    // Only then does a sandbox start from its files instead.
    const bool isNewer = std::string_view(error.what()).find("newer") != std::string_view::npos;
    require(image::isUnusable(error) || isNewer, "damage is known as damage");
    require(std::ranges::count(saved.manifests, text) == 0, "a sound manifest opens");
    return;
  }
  // The fuzzer can learn a checksum from the comparison, which damage cannot.
  const std::string checksum = getText(json::parse(text), "xxh3");
  if (std::ranges::none_of(saved.manifests, [&](const std::string& sound) {
        return sound.find(checksum) != std::string::npos;
      })) {
    return;
  }
  snapshot->verify();
  require(snapshot->hasMemory() && snapshot->foundation().memory == "base",
          "a manifest that keeps its checksum says the same");
  require(foundation && foundation->memory == "base", "the collector sees what a snapshot needs");
}

struct ObjectRead {
  Extents extents;
  std::string bytes;
  std::optional<uint64_t> size;  // Empty if it was refused.

  bool operator==(const ObjectRead&) const = default;
};

ObjectRead readObject(const std::vector<std::string_view>& pieces) {
  ObjectRead read;
  store::ObjectDecoder decoder("object", [&](uint64_t offset, std::string_view bytes) {
    require(read.extents.empty() || read.extents.back().end() <= offset, "no byte comes twice");
    append(read.extents, {offset, bytes.size()});
    read.bytes += bytes;
  });
  const auto decode = [&] {
    for (const std::string_view piece : pieces) decoder.feed(piece);
    read.size = decoder.finish();
  };
  if (refusalOf(decode, Code::FailedPrecondition)) return {};
  require(read.extents.empty() || read.extents.back().end() <= read.size, "it stays in its file");
  return read;
}

// The input is what lies beneath the compression.
void checkAsObject(std::string_view plain) {
  std::string object(ZSTD_compressBound(plain.size()), '\0');
  object.resize(ZSTD_compress(object.data(), object.size(), plain.data(), plain.size(), 1));
  object.insert(0, "sandlot\1");
  const ObjectRead read = readObject({object});
  require(read == readObject(cutUp(object)), "cuts make no difference");
  if (!read.size) return;
  object.pop_back();
  require(!readObject({object}).size, "an object that is cut short is refused");
}

void checkSnapshots(std::string_view input) {
  (input.starts_with('{') ? checkAsManifest : checkAsObject)(input);
}

Inputs snapshotSeeds() {
  std::string object;
  link::appendNumber<uint64_t>(object, 100);
  for (const uint64_t offset : {10, 97}) {
    link::appendNumber(object, offset);
    link::appendNumber<uint64_t>(object, 3);
    object += "run";
  }
  Inputs seeds = SavedFolder::shared().manifests;
  seeds.push_back(object);
  return seeds;
}

}  // namespace

const Target targets::snapshots{checkSnapshots, snapshotSeeds};

}  // namespace sandlot::fuzz
