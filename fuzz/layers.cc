// Images' layers and manifests, and the tars that are unpacked into sandboxes.

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <numeric>

#include "api/tar/reader.h"
#include "base/text.h"
#include "image/layers/flatten.h"
#include "image/oci/manifest.h"
#include "image/oci/reference.h"
#include "target.h"

namespace sandlot::fuzz {
namespace {

constexpr size_t kTarBlock = 512;
constexpr uint64_t kMostUnpacked = 1 << 20;

struct MemoryFile {
  explicit MemoryFile(std::string_view bytes = {}) { descriptor.write(bytes); }

  Fd descriptor{checked(memfd_create("tar", MFD_CLOEXEC), "make a file in memory")};
  fs::path path = fmt::format("/proc/self/fd/{}", descriptor.get());
};

// Each line is "KIND PATH [CONTENT OR TARGET]".
std::string tarFromLines(std::string_view lines) {
  static const std::map<std::string_view, mode_t> kTypes{
      {"d", AE_IFDIR}, {"l", AE_IFLNK}, {"c", AE_IFCHR}, {"p", AE_IFIFO}};
  const MemoryFile file;
  archive* tar = archive_write_new();
  archive_write_set_format_pax_restricted(tar);
  archive_write_set_bytes_in_last_block(tar, 1);
  archive_write_open_fd(tar, file.descriptor.get());
  for (const std::string_view line : split(lines, '\n')) {
    auto words = split(line, ' ');
    words.resize(3, "");
    const std::string text(words[2]);
    archive_entry* entry = archive_entry_new();
    archive_entry_copy_pathname(entry, std::string(words[1]).c_str());
    archive_entry_set_mode(entry,
                           0644 | (kTypes.contains(words[0]) ? kTypes.at(words[0]) : AE_IFREG));
    if (words[0] == "f") archive_entry_set_size(entry, std::ssize(text));
    if (words[0] == "l") archive_entry_copy_symlink(entry, text.c_str());
    if (words[0] == "h") archive_entry_copy_hardlink(entry, text.c_str());
    if (words[0] == "x") archive_entry_xattr_add_entry(entry, text.c_str(), "y", 1);
    if (!words[1].empty() && archive_write_header(tar, entry) >= ARCHIVE_WARN) {
      archive_write_data(tar, text.data(), text.size());
    }
    archive_entry_free(entry);
  }
  archive_write_free(tar);
  return readFile(file.path);
}

// Or nearly every change to a header would be refused at once.
std::string withRightChecksums(std::string tar) {
  for (size_t at = 0; at + kTarBlock <= tar.size(); at += kTarBlock) {
    if (tar.compare(at + 257, 5, "ustar") != 0) continue;
    tar.replace(at + 148, 8, 8, ' ');
    const auto* block = reinterpret_cast<const uint8_t*>(&tar[at]);
    tar.replace(at + 148, 6, fmt::format("{:06o}", std::accumulate(block, block + kTarBlock, 0)));
  }
  return tar;
}

// What a guest would see.
std::string listingOf(const image::TreeNode& folder) {
  std::string listing;
  for (const auto& [name, child] : folder.children) {
    require(!name.empty() && name != "." && name != ".." && name.find('/') == std::string::npos,
            "no name leads out of its folder");
    if (!child->inode || name.starts_with(".wh.")) continue;
    const image::Inode& inode = *child->inode;
    require(child->isFolder() || child->children.empty(), "only a folder holds anything");
    for (const auto& [attribute, value] : inode.attributes) {
      require(!attribute.starts_with("trusted.overlay."), "an image cannot steer overlayfs");
    }
    listing += fmt::format("{} {:o} {}:{} {} {} ({})", name, inode.mode, inode.uid, inode.gid,
                           inode.size, inode.link, listingOf(*child));
  }
  return listing;
}

void checkAsLayers(const Inputs& tars) {
  const image::MergeOptions options{.limits = {.unpackedBytes = kMostUnpacked, .entries = 300}};
  std::vector<MemoryFile> files;
  std::vector<fs::path> paths;
  for (const std::string& tar : tars) paths.push_back(files.emplace_back(tar).path);
  image::LayerTree tree(options.limits);
  const MemoryFile flat;
  const auto merge = [&] {
    image::scanLayers(paths, options, tree);
    image::writeFlatTar(paths, options, tree, flat.descriptor);
  };
  if (refusalOf(merge)) return;
  image::LayerTree again({});
  image::scanLayers({flat.path}, {}, again);
  require(listingOf(again.root()) == listingOf(tree.root()), "the merged tar holds the tree");
}

Task<size_t> readFrom(std::string_view& bytes, std::span<char> buffer) {
  const size_t count = bytes.copy(buffer.data(), buffer.size());
  bytes.remove_prefix(count);
  co_return count;
}

bool staysInside(const std::string& name) {
  return !name.starts_with('/') && ("/" + name + "/").find("/../") == std::string::npos;
}

Task<> checkAsUpload(std::string_view tar) {
  api::tar::Reader reader([&](std::span<char> buffer) { return readFrom(tar, buffer); });
  for (uint64_t total = 0;;) {
    const auto entry = co_await reader.next();
    if (!entry || (total += entry->size) > kMostUnpacked) break;
    require(staysInside(entry->name), "a name stays inside the folder");
    require(entry->type != api::tar::Type::HardLink || staysInside(entry->link),
            "a hard link's target stays inside the folder");
    uint64_t size = 0;
    while (true) {
      const std::string piece = co_await reader.read();
      if (piece.empty()) break;
      size += piece.size();
    }
    require(size == entry->size, "a file is as long as its header says");
  }
}

// The first document is the registry's first answer, and the last is each later one.
void checkAsManifests(const std::vector<std::string_view>& documents) {
  const auto fetch = [&](const std::string& digest) {
    require(image::isDigest(digest), "only a digest goes into a URL");
    return std::string(documents.back());
  };
  refusalOf([&] {
    const auto manifest = image::resolveManifest(image::parseImageJson(documents[0], "it"), fetch);
    for (const image::Descriptor& layer : manifest.layers) {
      require(image::isDigest(layer.digest), "only a digest names a file");
    }
  });
  refusalOf([&] {
    for (const auto& [name, value] : image::parseConfig(documents[0]).environment) {
      require(!name.empty() && (name + value).find('\0') == std::string::npos,
              "an image's variable can be set");
    }
  });
}

// JSON documents after "{"; lines for tarFromLines() after "#"; else a tar. "|" parts the first
// two.
void checkLayers(std::string_view input) {
  if (input.starts_with('{')) return checkAsManifests(split(input, '|'));
  Inputs tars;
  if (input.starts_with('#')) {
    for (const std::string_view lines : split(input.substr(1, 600), '|')) {
      if (tars.size() < 4) tars.push_back(tarFromLines(lines));
    }
  } else {
    tars.push_back(withRightChecksums(std::string(input)));
  }
  checkAsLayers(tars);
  refusalOf([&] { runLoop(checkAsUpload(tars[0])); });
}

Inputs layerSeeds() {
  using namespace std::string_literals;
  const std::string blob = fmt::format(R"("digest":"{}","size":1)", image::digestOf(""));
  const std::string gzippedZeros =
      "\x1F\x8B\x08\0\0\0\0\0\0\3\x63\x60\x18\x05\xA3\x60\x14\x8C\x54\0\0"
      "\x2E\xAF\xB5\xEF\0\4\0\0"s;
  return {
      "#d a\nf a/b one\nh c a/b\nl d a\nl e /a\nx g user.k|f d/n two\nf a/.wh.b\nf e/m\nc g|"
      "f a/.wh..wh..opq\nh i c\np ./j\nx k trusted.overlay.opaque\nl a/up ..\nf a/up/z",
      tarFromLines("f a/\xC3\xA9 content\nl b a"),
      tarFromLines("x a user.k\nh b a"),
      gzippedZeros,
      R"({"manifests":[{"mediaType":"application/vnd.oci.image.manifest.v1+json",)"
      R"("platform":{"os":"linux","architecture":"amd64","variant":"v2"},)" +
          blob + R"(}]}|{"config":{"mediaType":"application/vnd.oci.image.config.v1+json",)" +
          blob + R"(},"layers":[{"mediaType":"application/vnd.oci.image.layer.v1.tar",)" + blob +
          "}]}",
      R"({"os":"linux","architecture":"amd64","rootfs":{"type":"layers"},)"
      R"("config":{"Env":["A=b"],"User":"me","WorkingDir":"/","OnBuild":[]}})"};
}

}  // namespace

const Target targets::layers{checkLayers, layerSeeds};

}  // namespace sandlot::fuzz
