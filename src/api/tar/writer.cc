#include "api/tar/writer.h"

#include <archive.h>
#include <archive_entry.h>

#include "base/text.h"

namespace sandlot::api::tar {
namespace {

constexpr size_t kPieceSize = 128 << 10;

using Header = std::unique_ptr<archive_entry, void (*)(archive_entry*)>;

Header headerOf(const Entry& entry) {
  Header owner(archive_entry_new(), archive_entry_free);
  archive_entry* header = owner.get();
  if (header == nullptr) throw std::bad_alloc();
  archive_entry_copy_pathname(header, entry.name.empty() ? "./" : entry.name.c_str());
  archive_entry_set_filetype(header, AE_IFREG);
  switch (entry.type) {
    case Type::File: archive_entry_set_size(header, static_cast<int64_t>(entry.size)); break;
    case Type::Folder: archive_entry_set_filetype(header, AE_IFDIR); break;
    case Type::HardLink: archive_entry_copy_hardlink(header, entry.link.c_str()); break;
    case Type::Symlink:
      archive_entry_set_filetype(header, AE_IFLNK);
      archive_entry_copy_symlink(header, entry.link.c_str());
  }
  archive_entry_set_perm(header, entry.mode);
  archive_entry_set_mtime(header, wholeSeconds(entry.modified.time_since_epoch()), 0);
  archive_entry_set_uid(header, entry.uid);
  archive_entry_set_gid(header, entry.gid);
  return owner;
}

}  // namespace

Writer::Writer(Sink sink) : sink_(std::move(sink)), archive_(archive_write_new()) {
  if (archive_ == nullptr) throw std::bad_alloc();
  archive_write_set_format_gnutar(archive_);
  archive_write_set_bytes_per_block(archive_, 0);
  const auto append = [](archive*, void* pointer, const void* bytes, size_t count) -> ssize_t {
    auto& writer = *static_cast<Writer*>(pointer);
    if (writer.abandoned_) return ARCHIVE_FATAL;
    writer.output_.append(static_cast<const char*>(bytes), count);
    return static_cast<ssize_t>(count);
  };
  archive_write_open(archive_, this, nullptr, append, nullptr);
}

Writer::~Writer() {
  // Or libarchive would pad an unfinished file to its full size, in memory.
  abandoned_ = true;
  archive_write_free(archive_);
}

Task<> Writer::add(const Entry& entry) {
  requireWholeFile();
  name_ = entry.name;
  missing_ = entry.type == Type::File ? entry.size : 0;
  check(archive_write_header(archive_, headerOf(entry).get()));
  return flush(kPieceSize);
}

Task<> Writer::write(std::string_view bytes) {
  bytes = bytes.substr(0, missing_);
  check(archive_write_data(archive_, bytes.data(), bytes.size()));
  missing_ -= bytes.size();
  return flush(kPieceSize);
}

Task<> Writer::finish() {
  requireWholeFile();
  check(archive_write_close(archive_));
  return flush(1);
}

Task<> Writer::flush(size_t least) {
  if (output_.size() < least) co_return;
  co_await sink_(output_);
  output_.clear();
}

void Writer::requireWholeFile() const {
  if (missing_ > 0) throw Error(Code::Conflict, quote(name_) + " shrank while it was being read");
}

void Writer::check(ssize_t result) const {
  if (result >= 0) return;
  const char* cause = archive_error_string(archive_);
  throw Error(Code::FailedPrecondition,
              "cannot put " + quote(name_) + " in a tar: " + (cause != nullptr ? cause : ""));
}

}  // namespace sandlot::api::tar
