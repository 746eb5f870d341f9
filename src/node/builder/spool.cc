#include "node/builder/spool.h"

#include <fmt/format.h>

#include <climits>

#include "base/crypto.h"
#include "base/defer.h"
#include "base/text.h"
#include "image/layers/tar_file.h"
#include "link/file_protocol.h"
#include "node/builder/limits.h"
#include "node/builder/tree_archive.h"

namespace sandlot::node::build {
namespace {

using link::TreeKind;

constexpr uint64_t kMaxMetadataBytes = 256 << 20;
constexpr uint64_t kAttributeCost = 128;

[[noreturn]] void refuse(std::string_view path, std::string_view reason) {
  throw Error(Code::InvalidRequest, fmt::format("the archive's entry {} {}", quote(path), reason));
}

std::string plainPath(std::string_view path) {
  if (path.size() >= PATH_MAX) refuse(path, "has too long a path");
  auto parts = split(path, '/');
  std::erase_if(parts, [](std::string_view part) { return part.empty() || part == "."; });
  if (std::ranges::count(parts, "..") > 0) refuse(path, "leads out of it");
  return fmt::format("{}", fmt::join(parts, "/"));
}

SourceFile otherName(FileSet& files, const link::TreeEntry& entry) {
  const auto target = files.find(plainPath(entry.link));
  if (target == files.end() || target->second.entry.kind == TreeKind::Folder) {
    refuse(entry.path, "is a hard link to something that is no file of the archive");
  }
  target->second.linked = true;
  return target->second;
}

bool isArchive(const fs::path& path, const std::stop_token& stop) {
  try {
    return image::TarFile(path, stop).next() != nullptr;
  } catch (const Error& error) {
    if (error.code() != Code::InvalidRequest) throw;
    return false;
  }
}

link::TreeEntry newFile() { return {.mode = 0644, .modified = now()}; }

}  // namespace

Spool::Spool(const fs::path& folder, uint64_t limit, std::stop_token stop)
    : folder_(folder),
      content_(openFile(folder / "spool", O_RDWR | O_CREAT | O_TRUNC)),
      limit_(limit),
      stop_(std::move(stop)) {}

// `produce` passes the content to the function that it is given.
template <typename Produce>
SourceFile Spool::add(link::TreeEntry entry, Produce produce) {
  SourceFile file{.entry = std::move(entry), .offset = size_};
  Sha256 hash;
  produce([&](std::string_view bytes) {
    if (size_ + bytes.size() > limit_) {
      throw Error(Code::InvalidRequest,
                  fmt::format("the files to copy are beyond the limit of {} MiB", limit_ >> 20));
    }
    content_.writeAt(size_, bytes);
    size_ += bytes.size();
    hash.add(bytes);
  });
  file.entry.size = size_ - file.offset;
  file.digest = hash.finish();
  return file;
}

FileSet Spool::addArchive(const fs::path& tar) {
  FileSet files;
  image::TarFile reader(tar, stop_);
  while (archive_entry* header = reader.next()) {
    charge(1, 0);
    const auto entry = treeEntryOf(header);
    if (!entry) continue;
    const std::string path = plainPath(entry->path);
    if (path.empty()) continue;
    if (entry->kind == TreeKind::HardLink) {
      place(files, path, otherName(files, *entry));
    } else if (entry->kind == TreeKind::File) {
      place(files, path, add(*entry, [&](const auto& take) { reader.read(take); }));
    } else {
      place(files, path, {*entry});
    }
  }
  return files;
}

std::optional<FileSet> Spool::addUnpacked(const SourceFile& file) {
  if (file.entry.kind != TreeKind::File) return std::nullopt;
  const fs::path path = folder_ / "inner";
  const Defer cleanUp([&] { removeQuietly(path); });
  const Fd copy = openFile(path, O_WRONLY | O_CREAT | O_TRUNC);
  for (uint64_t offset = 0; offset < file.entry.size; offset += link::kPieceSize) {
    copy.write(read(file, offset));
  }
  if (!isArchive(path, stop_)) return std::nullopt;
  return addArchive(path);
}

SourceFile Spool::addText(std::string_view content) {
  return add(newFile(), [&](const auto& take) { take(content); });
}

SourceFile Spool::addFile(const fs::path& path) {
  const Fd file = openFile(path);
  std::string buffer(link::kPieceSize, '\0');
  return add(newFile(), [&](const auto& take) {
    while (const size_t count = file.read(buffer)) take(std::string_view(buffer).substr(0, count));
  });
}

std::string Spool::read(const SourceFile& file, uint64_t offset) const {
  std::string bytes(std::min<uint64_t>(file.entry.size - offset, link::kPieceSize), '\0');
  content_.readAt(file.offset + offset, bytes);
  return bytes;
}

void Spool::charge(uint64_t entries, uint64_t metadataBytes) {
  entries_ += entries;
  metadataBytes_ += metadataBytes;
  if (entries_ > kMaxEntries || metadataBytes_ > kMaxMetadataBytes) {
    throw Error(Code::InvalidRequest,
                fmt::format("the files to copy are beyond the limit of {} entries, or of {} MiB "
                            "of names and attributes",
                            kMaxEntries, kMaxMetadataBytes >> 20));
  }
}

void Spool::place(FileSet& files, const std::string& path, SourceFile file) {
  for (size_t slash = path.find('/'); slash != std::string::npos;
       slash = path.find('/', slash + 1)) {
    const auto [parent, isNew] = files.try_emplace(path.substr(0, slash));
    if (isNew) {
      parent->second.entry = {.kind = TreeKind::Folder, .mode = 0755, .modified = now()};
      charge(1, slash);
    }
    if (parent->second.entry.kind != TreeKind::Folder) refuse(path, "lies behind a link or a file");
  }
  const auto old = files.find(path);
  if (old != files.end() && old->second.entry.kind == TreeKind::Folder &&
      file.entry.kind != TreeKind::Folder) {
    refuse(path, "is there both as a folder and as something else");
  }
  charge(0, path.size() + file.entry.link.size());
  for (const auto& [name, value] : file.entry.attributes) {
    charge(0, name.size() + value.size() + kAttributeCost);
  }
  file.entry.path.clear();
  files[path] = std::move(file);
}

}  // namespace sandlot::node::build
