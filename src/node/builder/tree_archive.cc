#include "node/builder/tree_archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include <array>

#include "base/text.h"
#include "node/builder/limits.h"

namespace sandlot::node::build {
namespace {

using link::TreeKind;

constexpr std::string_view kDeletedPrefix = ".wh.";
constexpr std::string_view kOpaqueName = ".wh..wh..opq";

// By TreeKind.
constexpr std::array<mode_t, 7> kFileTypes = {AE_IFREG, AE_IFDIR, AE_IFLNK, AE_IFREG,
                                              AE_IFIFO, AE_IFCHR, AE_IFBLK};

// Freeing alone would first fill an unfinished file with zeros, to whatever size the guest claimed.
int discard(archive* writer) {
  archive_write_fail(writer);
  archive_write_close(writer);
  return archive_write_free(writer);
}

}  // namespace

TreeArchive::TreeArchive(const fs::path& path, uint64_t limit, uint64_t used)
    : file_(openFile(path, O_WRONLY | O_CREAT | O_TRUNC)),
      archive_(archive_write_new(), discard),
      limit_(limit),
      bytes_(used) {
  check(archive_write_set_format_pax_restricted(archive_.get()));
  check(archive_write_add_filter_zstd(archive_.get()));
  check(archive_write_set_options(archive_.get(), "hdrcharset=BINARY,zstd:compression-level=1"));
  check(archive_write_open_fd(archive_.get(), file_.get()));
}

void TreeArchive::add(const std::vector<std::string>& pieces) {
  for (const std::string& encoded : pieces) {
    const auto piece = link::decode<link::TreePiece>(encoded);
    if (piece.entry) addEntry(*piece.entry);
    if (piece.bytes.size() > left_) link::throwMalformed();
    left_ -= piece.bytes.size();
    // What is not a file's content is counted too, or it could go on for ever.
    bytes_ += encoded.size() + 1;
    if (bytes_ > limit_ || left_ > limit_ || entries_ > kMaxEntries) {
      throw Error(Code::InvalidRequest, fmt::format("a stage may write {} MiB, and a step {} files",
                                                    limit_ >> 20, kMaxEntries));
    }
    if (piece.bytes.empty()) continue;
    check(archive_write_data(archive_.get(), piece.bytes.data(), piece.bytes.size()));
  }
}

void TreeArchive::finish() {
  if (left_ > 0) link::throwMalformed();
  check(archive_write_close(archive_.get()));
}

void TreeArchive::addEntry(const link::TreeEntry& entry) {
  if (left_ > 0 || entry.path.empty() || entry.size > INT64_MAX) link::throwMalformed();
  const fs::path path = entry.path;
  const std::string name = path.filename();
  if (name.starts_with(kDeletedPrefix)) {
    throw Error(Code::InvalidRequest,
                fmt::format("a layer cannot hold {}, since names that begin with {} mark deletions",
                            quote("/" + entry.path), kDeletedPrefix));
  }
  if (entry.kind == TreeKind::Deleted) {
    return addHeader({.path = path.parent_path() / (std::string(kDeletedPrefix) + name)});
  }
  addHeader(entry);
  if (entry.kind == TreeKind::Folder && entry.replaces) addHeader({.path = path / kOpaqueName});
}

void TreeArchive::addHeader(const link::TreeEntry& entry) {
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> owned(archive_entry_new(),
                                                                       archive_entry_free);
  archive_entry* header = owned.get();
  left_ = entry.kind == TreeKind::File ? entry.size : 0;
  archive_entry_copy_pathname(header, entry.path.c_str());
  archive_entry_set_mode(header,
                         kFileTypes.at(static_cast<size_t>(entry.kind)) | (entry.mode & ALLPERMS));
  archive_entry_set_uid(header, entry.uid);
  archive_entry_set_gid(header, entry.gid);
  archive_entry_set_mtime(header, wholeSeconds(entry.modified.time_since_epoch()), 0);
  archive_entry_set_size(header, static_cast<la_int64_t>(left_));
  archive_entry_set_rdev(header, entry.device);
  if (entry.kind == TreeKind::Symlink) archive_entry_copy_symlink(header, entry.link.c_str());
  if (entry.kind == TreeKind::HardLink) archive_entry_copy_hardlink(header, entry.link.c_str());
  for (const auto& [name, value] : entry.attributes) {
    archive_entry_xattr_add_entry(header, name.c_str(), value.data(), value.size());
  }
  const int result = archive_write_header(archive_.get(), header);
  // A name beyond ASCII may get a warning, and keeps its bytes.
  if (result != ARCHIVE_WARN) check(result);
  ++entries_;
}

void TreeArchive::check(long result) const {
  if (result >= ARCHIVE_OK) return;
  if (archive_errno(archive_.get()) == ENOSPC) throwSystemError("keep the files", ENOSPC);
  const char* reason = archive_error_string(archive_.get());
  throw Error(Code::Internal,
              fmt::format("cannot keep the files: {}", reason ? reason : "no reason"));
}

std::optional<link::TreeEntry> treeEntryOf(archive_entry* header) {
  link::TreeEntry entry{.path = archive_entry_pathname(header),
                        .mode = archive_entry_perm(header) & ALLPERMS,
                        .uid = static_cast<uint32_t>(archive_entry_uid(header)),
                        .gid = static_cast<uint32_t>(archive_entry_gid(header)),
                        .modified = Time(std::chrono::seconds(
                            std::clamp<int64_t>(archive_entry_mtime(header), 0, UINT32_MAX))),
                        .device = archive_entry_rdev(header)};
  if (const char* target = archive_entry_hardlink(header)) {
    entry.kind = TreeKind::HardLink;
    entry.link = target;
    return entry;
  }
  const auto* const type = std::ranges::find(kFileTypes, archive_entry_filetype(header));
  if (type == kFileTypes.end()) return std::nullopt;
  entry.kind = static_cast<TreeKind>(type - kFileTypes.begin());
  if (entry.kind == TreeKind::File) entry.size = archive_entry_size(header);
  if (const char* text = archive_entry_symlink(header)) entry.link = text;
  const char* name = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  archive_entry_xattr_reset(header);
  while (archive_entry_xattr_next(header, &name, &value, &size) == ARCHIVE_OK) {
    entry.attributes[name].assign(static_cast<const char*>(value), size);
  }
  return entry;
}

}  // namespace sandlot::node::build
