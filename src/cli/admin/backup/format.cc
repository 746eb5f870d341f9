#include "cli/admin/backup/format.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "image/library_files.h"
#include "image/snapshot_layers.h"
#include "store/schema.h"

namespace sandlot::cli::backup {
namespace {

constexpr int kBackupFormat = 1;
constexpr const char* kHeadName = "backup.json";
constexpr const char* kTailName = "backup.xxh3";
constexpr size_t kBlockBytes = 1 << 20;
constexpr mode_t kModeBits = 0666;

// What the checksum takes from a member's header. `target` is null but for a hard link.
std::string heading(std::string_view name, const char* target, mode_t mode, uint64_t size,
                    const Extents& extents) {
  if (target != nullptr) return fmt::format("{} -> {}\n", name, target);
  std::string text = fmt::format("{} {:o} {}", name, mode & kModeBits, size);
  for (const Extent& extent : extents) text += fmt::format(" {}+{}", extent.offset, extent.length);
  return text + "\n";
}

bool staysInside(const fs::path& name) {
  return name.is_relative() && name.has_filename() &&
         std::ranges::none_of(name, [](const fs::path& part) { return part == ".."; });
}

class Reader {
 public:
  Reader(fs::path backup, fs::path folder, std::stop_token stop)
      : backup_(std::move(backup)),
        folder_(std::move(folder)),
        stop_(std::move(stop)),
        input_(openFile(backup_)) {
    archive_read_support_filter_zstd(archive_.get());
    archive_read_support_format_tar(archive_.get());
  }

  void run() {
    archive_entry* entry = nullptr;
    if (archive_read_open_fd(archive_.get(), input_.get(), kBlockBytes) != ARCHIVE_OK ||
        archive_read_next_header(archive_.get(), &entry) != ARCHIVE_OK ||
        nameOf(entry) != kHeadName) {
      throw Error(Code::InvalidRequest,
                  fmt::format("{} is not a backup, or its start is damaged; name a file that "
                              "`sandlot admin backup` wrote",
                              backup_.string()));
    }
    extract(entry);
    checkHead();
    std::string expected;
    while (!names_.contains(kTailName)) {
      expected = checksum_;
      const int result = archive_read_next_header(archive_.get(), &entry);
      if (result == ARCHIVE_EOF) refuse("it ends early");
      if (result != ARCHIVE_OK) refuseAsUnreadable();
      extract(entry);
    }
    if (takeSmall(kTailName) != expected) refuse("it does not match its checksum");
  }

 private:
  static std::string nameOf(archive_entry* entry) {
    const char* name = archive_entry_pathname(entry);
    return name != nullptr ? name : "";
  }

  void checkHead() const {
    json::error_code broken;
    const json::value head = json::parse(takeSmall(kHeadName), broken);
    const auto number = [&](std::string_view pointer) {
      const json::value* value = head.find_pointer(pointer, broken);
      if (value == nullptr || !value->is_int64()) refuse("its first member cannot be read");
      return value->get_int64();
    };
    if (number("/format") > kBackupFormat) {
      throw Error(Code::FailedPrecondition,
                  fmt::format("{} has format {}, and this Sandlot reads up to {}; use the newer "
                              "Sandlot that wrote it",
                              backup_.string(), number("/format"), kBackupFormat));
    }
    store::refuseNewerSchema(backup_.string(), number("/schema"));
  }

  std::string takeSmall(const char* name) const {
    if (fs::file_size(folder_ / name) > kBlockBytes) refuse(quote(name) + " is too large");
    std::string content = readFile(folder_ / name);
    fs::remove(folder_ / name);
    return content;
  }

  // It makes no symbolic link, so no name can lead out of the folder.
  void extract(archive_entry* entry) {
    const std::string name = nameOf(entry);
    const char* target = archive_entry_hardlink(entry);
    const bool isKnownKind =
        target != nullptr ? names_.contains(target) : archive_entry_filetype(entry) == AE_IFREG;
    if (!staysInside(name) || !isKnownKind || !names_.insert(name).second) {
      refuse(quote(name) + " does not belong in it");
    }
    const fs::path path = folder_ / name;
    makePrivateFolder(path.parent_path());
    if (target != nullptr) {
      fs::create_hard_link(folder_ / target, path);
      checksum_ = image::checksumOf(checksum_ + heading(name, target, 0, 0, {}));
      return;
    }
    const uint64_t size = archive_entry_size(entry);
    const mode_t mode = archive_entry_perm(entry) & kModeBits;
    const Fd file = createSparseFile(path, size);
    const Extents extents = extractContent(file);
    checksum_ =
        image::checksumOf(checksum_ + heading(name, nullptr, mode, size, extents), file, extents);
    checked(fchmod(file.get(), mode), "set a file's mode");
    image::setModifiedAt(path, Time(std::chrono::seconds(archive_entry_mtime(entry))));
    file.sync();
  }

  Extents extractContent(const Fd& file) const {
    Extents extents;
    while (true) {
      throwIfInterrupted(stop_);
      const void* bytes = nullptr;
      size_t length = 0;
      la_int64_t offset = 0;
      const int result = archive_read_data_block(archive_.get(), &bytes, &length, &offset);
      if (result == ARCHIVE_EOF) return extents;
      if (result != ARCHIVE_OK) refuseAsUnreadable();
      file.writeAt(offset, {static_cast<const char*>(bytes), length});
      append(extents, {static_cast<uint64_t>(offset), length});
    }
  }

  [[noreturn]] void refuseAsUnreadable() const {
    const char* cause = archive_error_string(archive_.get());
    refuse(cause != nullptr ? cause : "it cannot be read");
  }

  [[noreturn]] void refuse(std::string_view problem) const {
    throw Error(
        Code::FailedPrecondition,
        fmt::format("the backup {} is damaged: {}; use another copy", backup_.string(), problem));
  }

  fs::path backup_;
  fs::path folder_;
  std::stop_token stop_;
  Fd input_;
  std::unique_ptr<archive, int (*)(archive*)> archive_{archive_read_new(), archive_read_free};
  std::set<std::string> names_;
  std::string checksum_;
};

// An unfinished archive would be padded out to the size that its last header gave.
int abandonWriting(archive* writer) {
  archive_write_fail(writer);
  return archive_write_free(writer);
}

}  // namespace

Writer::Writer(const Fd& output, fs::path scratch, size_t schema, std::stop_token stop)
    : archive_(archive_write_new(), abandonWriting),
      scratch_(std::move(scratch)),
      stop_(std::move(stop)) {
  check(archive_write_set_format_pax_restricted(archive_.get()));
  check(archive_write_add_filter_zstd(archive_.get()));
  check(archive_write_set_options(archive_.get(), "zstd:compression-level=1"));
  check(archive_write_set_bytes_per_block(archive_.get(), kBlockBytes));
  check(archive_write_set_bytes_in_last_block(archive_.get(), 1));
  check(archive_write_open_fd(archive_.get(), output.get()));
  writeDocument(scratch_ / kHeadName, kBackupFormat,
                {{"schema", schema}, {"version", SANDLOT_VERSION}}, Durability::Crash);
  add(scratch_ / kHeadName, kHeadName);
}

void Writer::add(const fs::path& file, const std::string& name) {
  const Fd source = openFile(file);
  struct stat status{};
  checked(fstat(source.get(), &status), "read a file's size");
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                       archive_entry_free);
  archive_entry_set_pathname(entry.get(), name.c_str());
  archive_entry_set_mode(entry.get(), AE_IFREG | (status.st_mode & kModeBits));
  archive_entry_set_mtime(entry.get(), status.st_mtim.tv_sec, 0);
  if (const auto first = linked_.find(status.st_ino); first != linked_.end()) {
    archive_entry_copy_hardlink(entry.get(), first->second.c_str());
    check(archive_write_header(archive_.get(), entry.get()));
    checksum_ = image::checksumOf(checksum_ + heading(name, first->second.c_str(), 0, 0, {}));
    return;
  }
  if (status.st_nlink > 1) linked_[status.st_ino] = name;

  const Extents extents = dataExtents(source);
  archive_entry_set_size(entry.get(), status.st_size);
  for (const Extent& extent : extents) {
    archive_entry_sparse_add_entry(entry.get(), static_cast<int64_t>(extent.offset),
                                   static_cast<int64_t>(extent.length));
  }
  // With no entry at all, it would not count as sparse.
  if (extents.empty()) archive_entry_sparse_add_entry(entry.get(), status.st_size, 0);
  check(archive_write_header(archive_.get(), entry.get()));
  addContent(source, extents);
  checksum_ = image::checksumOf(
      checksum_ + heading(name, nullptr, status.st_mode, status.st_size, extents), source, extents);
}

void Writer::finish() {
  writeFile(scratch_ / kTailName, checksum_);
  add(scratch_ / kTailName, kTailName);
  check(archive_write_close(archive_.get()));
}

// The library wants the holes too, and passes over them.
void Writer::addContent(const Fd& file, const Extents& extents) {
  static const std::string zeros(kBlockBytes, '\0');
  uint64_t position = 0;
  const auto skipTo = [&](uint64_t offset) {
    while (position < offset) {
      const std::string_view hole = std::string_view(zeros).substr(0, offset - position);
      send(hole);
      position += hole.size();
    }
  };
  readExtents(file, extents, [&](uint64_t offset, std::string_view bytes) {
    skipTo(offset);
    send(bytes);
    position += bytes.size();
  });
  skipTo(file.size());
}

void Writer::send(std::string_view bytes) {
  throwIfInterrupted(stop_);
  check(archive_write_data(archive_.get(), bytes.data(), bytes.size()));
}

void Writer::check(int64_t result) const {
  if (result >= 0) return;
  const int cause = archive_errno(archive_.get());
  throwSystemError("write the backup", cause > 0 ? cause : EIO);
}

void unpack(const fs::path& backup, const fs::path& folder, const std::stop_token& stop) {
  Reader(backup, folder, stop).run();
}

void throwIfInterrupted(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Error(Code::OperationFailed, "interrupted; nothing was kept");
}

}  // namespace sandlot::cli::backup
