#include "api/tar/reader.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>

#include "api/tar/gunzip.h"
#include "base/text.h"

namespace sandlot::api::tar {
namespace {

constexpr size_t kBlockSize = 64 << 10;
constexpr size_t kLookahead = 1 << 20;
constexpr uint32_t kPermissionBits = 07777;
// The years 1 to 9999.
constexpr int64_t kEarliestSecond = -62'135'596'800;
constexpr int64_t kLatestSecond = 253'402'300'798;

std::string textOf(const char* text) { return text != nullptr ? text : ""; }

Type typeOf(archive_entry* header) {
  if (archive_entry_hardlink(header) != nullptr) return Type::HardLink;
  switch (archive_entry_filetype(header)) {
    case AE_IFREG: return Type::File;
    case AE_IFDIR: return Type::Folder;
    case AE_IFLNK: return Type::Symlink;
    default:
      throw Error(Code::InvalidRequest,
                  "the archive's entry " + quote(textOf(archive_entry_pathname(header))) +
                      " is a device or FIFO; only files, folders and links can be unpacked");
  }
}

Time timeOf(archive_entry* header) {
  const auto seconds =
      std::clamp<int64_t>(archive_entry_mtime(header), kEarliestSecond, kLatestSecond);
  return Time(1s * seconds + Duration(archive_entry_mtime_nsec(header) / 1000));
}

Entry entryOf(archive_entry* header) {
  Entry entry{.name = containedName(textOf(archive_entry_pathname(header))),
              .type = typeOf(header),
              .mode = archive_entry_perm(header) & kPermissionBits,
              .modified = timeOf(header)};
  if (entry.type == Type::File) entry.size = std::max<int64_t>(archive_entry_size(header), 0);
  if (entry.type == Type::Symlink) entry.link = textOf(archive_entry_symlink(header));
  if (entry.type == Type::HardLink) entry.link = containedName(archive_entry_hardlink(header));
  const bool isLink = entry.type == Type::Symlink || entry.type == Type::HardLink;
  if ((entry.name.empty() && entry.type != Type::Folder) || (isLink && entry.link.empty())) {
    throw Error(Code::InvalidRequest, "the archive has a file or link without a name or target");
  }
  return entry;
}

}  // namespace

Reader::Reader(Source source) : source_(std::move(source)), archive_(nullptr, archive_read_free) {}

Task<> Reader::open() {
  co_await readAhead(1);
  if (!blocks_.empty() && looksLikeGzip(blocks_.front())) {
    // libarchive's own filter takes any amount of input in one call, and checks no CRC.
    source_ = gunzip(std::move(source_), std::move(blocks_.front()));
    blocks_.clear();
    buffered_ = 0;
    sourceEnded_ = false;
  }
  co_await readAhead(kLookahead);
  archive_.reset(archive_read_new());
  if (!archive_) throw std::bad_alloc();
  archive_read_support_format_tar(archive_.get());
  const auto callback = [](archive*, void* reader, const void** bytes) {
    return static_cast<Reader*>(reader)->lend(bytes);
  };
  if (archive_read_open(archive_.get(), this, nullptr, callback, nullptr) != ARCHIVE_OK) fail();
}

Task<> Reader::readAhead(size_t wanted) {
  while (buffered_ < wanted && !sourceEnded_) {
    std::string block(kBlockSize, '\0');
    const size_t filled = co_await fill(source_, block);
    sourceEnded_ = filled < block.size();
    block.resize(filled);
    buffered_ += filled;
    if (filled > 0) blocks_.push_back(std::move(block));
  }
}

// Only its end shows that a stream was whole, and that its checksum was right.
Task<> Reader::drain() {
  while (!sourceEnded_) {
    blocks_.clear();
    buffered_ = 0;
    co_await readAhead(1);
  }
}

ssize_t Reader::lend(const void** bytes) {
  if (blocks_.empty()) {
    starved_ = !sourceEnded_;
    return starved_ ? ARCHIVE_FATAL : 0;
  }
  lent_ = std::move(blocks_.front());
  blocks_.pop_front();
  buffered_ -= lent_.size();
  *bytes = lent_.data();
  return std::ssize(lent_);
}

Task<std::optional<Entry>> Reader::next() {
  if (!archive_) co_await open();
  while (unread_ > 0) co_await read();
  co_await readAhead(kLookahead);
  archive_entry* header = nullptr;
  const int result = archive_read_next_header(archive_.get(), &header);
  if (result == ARCHIVE_EOF && !starved_) {
    co_await drain();
    co_return std::nullopt;
  }
  // A name that the C locale cannot express is left as its bytes, which is what a guest wants.
  const bool onlyRawName = result == ARCHIVE_WARN && archive_errno(archive_.get()) == EILSEQ;
  if (result != ARCHIVE_OK && !onlyRawName) fail();
  Entry entry = entryOf(header);
  unread_ = entry.size;
  co_return entry;
}

Task<std::string> Reader::read() {
  if (unread_ == 0) co_return std::string();
  co_await readAhead(kLookahead);
  // A sparse file may end in a hole, for which libarchive gives nothing.
  std::string piece(std::min<uint64_t>(unread_, kPieceSize), '\0');
  if (archive_read_data(archive_.get(), piece.data(), piece.size()) < 0) fail();
  unread_ -= piece.size();
  co_return piece;
}

void Reader::fail() const {
  if (starved_) {
    throw Error(Code::InvalidRequest, "an entry of the archive has over 1 MiB of headers");
  }
  throw Error(Code::InvalidRequest, "the archive is not a whole tar, plain or gzipped: " +
                                        quote(textOf(archive_error_string(archive_.get()))));
}

}  // namespace sandlot::api::tar
