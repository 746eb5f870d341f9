#include <unistd.h>

#include "base/text.h"
#include "guest/files/access.h"
#include "guest/files/producer.h"
#include "guest/files/services.h"

// Requests that read a file, or a tree of folders.
namespace sandlot::guest {
namespace {

constexpr size_t kSmallestPiece = 16 << 10;
constexpr size_t kEntriesAtOnce = 128;

class FileProducer final : public Producer {
 public:
  FileProducer(const Machine& machine, link::ReadRequest request)
      : access_(machine, request.actor),
        path_(access_.resolve(request.path)),
        offset_(request.offset),
        left_(request.length.value_or(UINT64_MAX)),
        resumed_(request.resumed) {}

  bool produce(std::vector<std::string>& results) override {
    if (!file_) open(results);
    // The size is only a hint, which spares small files a large buffer.
    const uint64_t expected = size_ > offset_ ? size_ - offset_ + 1 : 0;
    const size_t wanted = std::min(left_, std::clamp(expected, kSmallestPiece, link::kPieceSize));
    std::string piece;
    piece.reserve(wanted + 1);
    piece.resize(wanted);
    piece.resize(fill(piece));
    left_ -= piece.size();
    const bool more = piece.size() == wanted && left_ > 0;
    if (!piece.empty()) results.push_back(std::move(piece));
    return more;
  }

 private:
  void open(std::vector<std::string>& results) {
    const Credentials credentials = access_.enter();
    // Merely opening a FIFO or a device has effects.
    struct stat status{};
    checkedOn(stat(path_.c_str(), &status), "read", path_);
    requireRegular(status.st_mode, "read", path_);
    file_ = Fd(checkedOn(::open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC),
                         "read", path_));
    checkedOn(fstat(file_.get(), &status), "read", path_);
    requireRegular(status.st_mode, "read", path_);
    size_ = status.st_size;
    if (!resumed_) return results.push_back(link::encode(statusOf(status)));
    if (resumed_->inode != status.st_ino || resumed_->device != status.st_dev) {
      throw Error(Code::Conflict, quote(path_) + " was replaced while it was being read", ESTALE);
    }
  }

  size_t fill(std::span<char> buffer) {
    size_t filled = 0;
    while (filled < buffer.size()) {
      const ssize_t count =
          pread(file_.get(), &buffer[filled], buffer.size() - filled, static_cast<off_t>(offset_));
      if (count == 0 || (count < 0 && errno == EAGAIN)) break;
      filled += checkedOn(count, "read", path_);
      offset_ += count;
    }
    return filled;
  }

  FileAccess access_;
  std::string path_;
  uint64_t offset_;
  uint64_t left_;
  std::optional<link::FileStatus> resumed_;
  Fd file_;
  uint64_t size_ = 0;
};

class ListProducer final : public Producer {
 public:
  ListProducer(const Machine& machine, link::ListRequest request)
      : access_(machine, request.actor), request_(std::move(request)) {}

  bool produce(std::vector<std::string>& results) override {
    const Credentials credentials = access_.enter();
    if (levels_.empty()) begin();
    while (!levels_.empty() && results.size() < kEntriesAtOnce) {
      Level& level = levels_.back();
      if (level.items.empty()) {
        levels_.pop_back();
        continue;
      }
      const std::string path = joinPath(level.path, level.items.back().name);
      level.items.pop_back();
      unlessGone([&] {
        const link::FileEntry entry = access_.describe(path);
        results.push_back(link::encode(entry));
        if (entry.status.type == link::FileType::Folder && mayDescend()) descend(path);
      });
    }
    return !levels_.empty();
  }

 private:
  struct Level {
    std::string path;
    std::vector<FolderItem> items;  // Those still to come, the next one last.
  };

  bool mayDescend() const { return levels_.size() < request_.depth; }

  void descend(const std::string& path) {
    auto items = readFolder(path);
    std::ranges::sort(items, std::greater(), &FolderItem::name);
    levels_.push_back({path, std::move(items)});
  }

  template <typename Step>
  void unlessGone(Step step) const {
    try {
      step();
    } catch (const Error& error) {
      const bool gone = error.systemError() == ENOENT || error.systemError() == ENOTDIR;
      if (!gone && !(request_.skipUnreadable && error.code() == Code::Forbidden)) throw;
    }
  }

  // Goes down to where an earlier epoch left off.
  void begin() {
    const std::string root = access_.resolve(request_.path);
    descend(root);
    const std::string prefix = root == "/" ? root : root + "/";
    if (!request_.after.starts_with(prefix)) return;
    for (const auto name : split(std::string_view(request_.after).substr(prefix.size()), '/')) {
      auto& items = levels_.back().items;
      bool inside = false;
      for (; !items.empty() && items.back().name <= name; items.pop_back()) {
        inside = items.back().name == name && items.back().isFolder;
      }
      const size_t depth = levels_.size();
      if (inside && mayDescend()) unlessGone([&] { descend(joinPath(levels_.back().path, name)); });
      if (levels_.size() == depth) return;
    }
  }

  FileAccess access_;
  link::ListRequest request_;
  std::vector<Level> levels_;
};

}  // namespace

void serveReading(Dispatcher& dispatcher, const Machine& machine) {
  using namespace link;
  dispatcher.onStream<ReadRequest>(Method::ReadFile, [&](ReadRequest request, Action wake) {
    return respondFrom(std::make_unique<FileProducer>(machine, std::move(request)),
                       std::move(wake));
  });
  dispatcher.onStream<ListRequest>(Method::List, [&](ListRequest request, Action wake) {
    return respondFrom(std::make_unique<ListProducer>(machine, std::move(request)),
                       std::move(wake));
  });
}

}  // namespace sandlot::guest
