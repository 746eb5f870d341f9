#include "image/oci/saved_image.h"

#include <archive_entry.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"
#include "image/layers/tar_file.h"
#include "image/oci/manifest.h"
#include "image/oci/reference.h"

namespace sandlot::image {
namespace {

constexpr size_t kMaxMembers = 10'000;
constexpr size_t kMaxNameBytes = 4096;

class Members {
 public:
  struct File {
    fs::path path;
    std::string digest;
  };

  Members(TarFile tar, const fs::path& folder, const LayerLimits& limits) {
    uint64_t total = 0;
    for (size_t count = 0; archive_entry* entry = tar.next(); ++count) {
      total += archive_entry_size(entry);
      if (count == kMaxMembers) {
        refuseImage(fmt::format("it has over {} files, so it is no saved image", kMaxMembers));
      }
      if (total > limits.unpackedBytes) {
        refuseImage(
            fmt::format("it unpacks to more than the limit of {} MiB", limits.unpackedBytes >> 20));
      }
      const std::string name = contained(archive_entry_pathname(entry));
      if (const char* target = archive_entry_hardlink(entry)) {
        links_[name] = contained(target);
      } else if (const char* link = archive_entry_symlink(entry)) {
        links_[name] = contained(fs::path(name).parent_path() / link);
      } else if (archive_entry_filetype(entry) == AE_IFREG) {
        files_[name] = keep(tar, folder / std::to_string(count));
      }
    }
  }

  bool has(const std::string& name) const { return files_.contains(name); }

  // `docker save` writes a layer that comes twice as a link.
  const File& at(const std::string& name) const {
    const auto link = links_.find(contained(name));
    const auto found = files_.find(link == links_.end() ? contained(name) : link->second);
    if (found == files_.end()) refuseImage(fmt::format("it lacks the file {}", quote(name)));
    return found->second;
  }

  const File& blob(const std::string& digest) const {
    const File& file = at("blobs/sha256/" + digest.substr(digest.find(':') + 1));
    requireDigest("a blob", digest, file.digest);
    return file;
  }

 private:
  static std::string contained(const fs::path& name) {
    const fs::path normal = name.native().size() < kMaxNameBytes ? name.lexically_normal() : "/";
    if (normal.is_absolute() || (!normal.empty() && *normal.begin() == "..")) {
      refuseImage(fmt::format("{} leads out of the archive", quote(name.native())));
    }
    return normal;
  }

  static File keep(TarFile& tar, const fs::path& path) {
    const Fd file = openFile(path, O_WRONLY | O_CREAT | O_EXCL);
    Sha256 hash;
    tar.read([&](std::string_view bytes) {
      hash.add(bytes);
      file.write(bytes);
    });
    return {path, "sha256:" + toHex(hash.finish())};
  }

  std::map<std::string, File> files_;
  StringMap links_;
};

std::string textOf(const Members::File& file) {
  if (fs::file_size(file.path) > kMaxDocumentBytes) {
    refuseImage(fmt::format("it has a document of over {} MiB", kMaxDocumentBytes >> 20));
  }
  return readFile(file.path);
}

bool isSameName(const std::string& name, const std::string& wanted) {
  try {
    return name == wanted || Reference::parse(name) == Reference::parse(wanted);
  } catch (const Error&) {
    return false;  // A layout's names are free text.
  }
}

using NamesOf = std::vector<std::string> (*)(const json::value&);

// The entries that are called `wanted`. Without that, all of them, if they are one image.
json::array select(const json::array& entries, NamesOf namesOf, const std::string& wanted) {
  json::array chosen;
  std::set<std::string> known;
  for (const json::value& entry : entries) {
    const auto names = namesOf(entry);
    if (!names.empty()) known.insert(names[0]);
    const auto isWanted = [&](const std::string& name) { return isSameName(name, wanted); };
    if (wanted.empty() || std::ranges::any_of(names, isWanted)) chosen.push_back(entry);
  }
  if (entries.empty()) refuseImage("it lists no image");
  if (chosen.empty() || (wanted.empty() && known.size() > 1)) {
    refuseImage(fmt::format("{}; name one of {}",
                            chosen.empty() ? "it has no image " + quote(wanted)
                                           : std::string("it holds several images"),
                            quote(fmt::format("{}", fmt::join(known, ", ")), 1000)));
  }
  return chosen;
}

std::vector<std::string> annotatedNames(const json::value& entry) {
  std::vector<std::string> names = {
      textAt(entry, "/annotations/io.containerd.image.name"),
      textAt(entry, "/annotations/org.opencontainers.image.ref.name")};
  std::erase(names, "");
  return names;
}

std::vector<std::string> taggedNames(const json::value& entry) {
  std::vector<std::string> names;
  for (const json::value& tag : listAt(entry, "/RepoTags")) names.push_back(textAt(tag, ""));
  if (names.empty()) names.push_back(textAt(entry, "/Config"));
  return names;
}

SavedImage fromLayout(const Members& members, const json::value& index,
                      const std::string& reference) {
  json::object chosen;
  chosen["manifests"] = select(listAt(index, "/manifests"), annotatedNames, reference);
  const Manifest manifest = resolveManifest(
      std::move(chosen), [&](const std::string& digest) { return textOf(members.blob(digest)); });
  SavedImage image{textOf(members.blob(manifest.config.digest))};
  for (const Descriptor& layer : manifest.layers) {
    image.layers.push_back(members.blob(layer.digest).path);
  }
  return image;
}

bool isNamedByDigest(const std::string& name, const Members::File& file) {
  return name.find(file.digest.substr(file.digest.find(':') + 1)) != std::string::npos;
}

SavedImage fromDockerSave(const Members& members, const std::string& reference) {
  const json::value list = parseImageJson(textOf(members.at("manifest.json")), "manifest.json");
  const json::value entry = select(listAt(list, ""), taggedNames, reference).front();
  const std::string configName = textAt(entry, "/Config");
  const Members::File& config = members.at(configName);
  if (!isNamedByDigest(configName, config)) {
    requireDigest("the image's configuration", configName, config.digest);
  }
  SavedImage image{textOf(config)};
  const json::value document = parseImageJson(image.config, "the image's configuration");
  if (listAt(entry, "/Layers").size() > kMaxImageLayers) {
    refuseImage(fmt::format("the image has more than the limit of {} layers", kMaxImageLayers));
  }
  for (const json::value& item : listAt(entry, "/Layers")) {
    const std::string name = textAt(item, "");
    const Members::File& layer = members.at(name);
    // The configuration has the digests of plain layers, and compressed ones are named by theirs.
    if (!isNamedByDigest(name, layer)) {
      const std::string pointer = fmt::format("/rootfs/diff_ids/{}", image.layers.size());
      requireDigest("a layer", textAt(document, pointer), layer.digest);
    }
    image.layers.push_back(layer.path);
  }
  return image;
}

}  // namespace

SavedImage readSavedImage(const fs::path& archive, const std::string& reference,
                          const fs::path& folder, const LayerLimits& limits, std::stop_token stop) {
  try {
    const Members members(TarFile(archive, std::move(stop)), folder, limits);
    if (members.has("index.json")) {
      const json::value index = parseImageJson(textOf(members.at("index.json")), "index.json");
      // Some versions of Docker leave an image that was saved by its id out of the index.
      if (!listAt(index, "/manifests").empty() || !members.has("manifest.json")) {
        return fromLayout(members, index, reference);
      }
    }
    if (members.has("manifest.json")) return fromDockerSave(members, reference);
    refuseImage("it has no index.json or manifest.json; use `docker save`, not `docker export`");
  } catch (const Error& error) {
    if (error.code() != Code::InvalidRequest) throw;
    refuseImage(fmt::format("the archive is refused: {}", error.what()));
  }
}

}  // namespace sandlot::image
