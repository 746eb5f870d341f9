#include "image/snapshot_objects.h"

#include <fmt/format.h>

#include "image/depot.h"
#include "store/objects/objects.h"

namespace sandlot::image {
namespace {

constexpr int kSnapshotIndexFormat = 1;

std::string snapshotIndexKey(const std::string& id) {
  return fmt::format("snapshots/{}/index.json", id);
}

Error damagedInStore(const std::string& id, std::string_view how) {
  return Error(Code::FailedPrecondition,
               fmt::format("the object store's copy of {} is damaged: {}", id, how))
      .with("snapshot", "damaged")
      .with("reason", "snapshot_damaged");
}

// A file's name to its digest.
StringMap parseSnapshotIndex(const std::string& id, const std::string& text) {
  StringMap files;
  try {
    const json::value index = json::parse(text);
    if (get<int>(index, "format") > kSnapshotIndexFormat) {
      throw Error(Code::FailedPrecondition,
                  fmt::format("a newer Sandlot has written {}; upgrade this node", id));
    }
    files = get<StringMap>(index, "files");
  } catch (const Error&) {
    throw;
  } catch (const std::exception&) {
    throw damagedInStore(id, "its index cannot be read");
  }
  for (const auto& [name, digest] : files) {
    if (name.empty() || name.starts_with('.') || name.find('/') != std::string::npos) {
      throw damagedInStore(id, "its index names a file outside its folder");
    }
  }
  return files;
}

Task<StringMap> readSnapshotIndex(Depot& depot, std::string id) {
  std::optional<std::string> text;
  try {
    text = co_await depot.objects().read(snapshotIndexKey(id));
  } catch (const Error& error) {
    if (error.code() != Code::FailedPrecondition) throw;
    throw damagedInStore(id, error.what());
  }
  if (!text) throw Error(Code::NotFound, fmt::format("the object store has no copy of {}", id));
  co_return parseSnapshotIndex(id, *text);
}

Task<> downloadSnapshotFile(Depot& depot, std::string id, std::string digest, fs::path file) {
  try {
    co_await depot.get(digest, file);
  } catch (const Error& error) {
    if (error.code() != Code::NotFound && error.code() != Code::FailedPrecondition) throw;
    throw damagedInStore(id,
                         fmt::format("its file {}: {}", file.filename().string(), error.what()));
  }
}

}  // namespace

Task<> uploadSnapshot(Library& library, std::string id, Snapshot snapshot,
                      std::vector<std::string> releaseLayers, std::vector<fs::path> extras) {
  StringMap names;
  Depot::Files files;
  co_await offload([&] {
    std::vector<fs::path> paths = snapshot.files();
    paths.insert(paths.end(), extras.begin(), extras.end());
    for (const fs::path& path : paths) {
      const std::string digest = names[path.filename()] = digestFile(path);
      files[digest] = path;
    }
  });
  std::vector<std::string> blobs = snapshot.foundation().blobs();
  blobs.insert(blobs.end(), releaseLayers.begin(), releaseLayers.end());
  co_await library.secure(id, blobs);
  co_await library.depot()->put(id, files);
  const json::object index{{"format", kSnapshotIndexFormat}, {"files", json::value_from(names)}};
  co_await library.depot()->objects().write(snapshotIndexKey(id), json::serialize(index));
}

Task<> prepareUpload(Library& library, std::string id, std::vector<std::string> blobs) {
  // The blobs are usually there already, and then this is the only request.
  co_await library.depot()->objects().find(snapshotIndexKey(id));
  co_await library.secure(id, blobs);
}

Task<Snapshot> downloadSnapshot(Library& library, std::string id, fs::path folder, Parts parts) {
  Depot& depot = *library.depot();
  const StringMap files = co_await readSnapshotIndex(depot, id);
  co_await offload([&] {
    fs::remove_all(folder);
    makePrivateFolder(folder);
  });
  std::vector<Task<>> downloads;
  for (const auto& [name, digest] : files) {
    const bool isMemory = fs::path(name).stem() == Snapshot::filesIn(folder).memory.filename();
    if (isMemory && parts == Parts::NoMemory) continue;
    downloads.push_back(downloadSnapshotFile(depot, id, digest, folder / name));
  }
  co_await allOf(std::move(downloads));
  co_return co_await offload([&] { return Snapshot::open(folder).value(); });
}

}  // namespace sandlot::image
