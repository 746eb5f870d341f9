// Sending a folder as a tar.

#include "api/native/files/request.h"
#include "api/tar/writer.h"
#include "base/text.h"
#include "link/file_protocol.h"

namespace sandlot::api::native {
namespace {

using link::FileType;

// How many entries are being fetched while the first of them is sent.
constexpr size_t kWindow = 32;
constexpr size_t kMaxUnsizedFile = 16 << 20;
// Beyond this, further hard links go as copies.
constexpr size_t kMaxLinkBytes = 64 << 20;
constexpr size_t kLinkCost = 128;

struct Item {
  link::FileEntry listed;
  Opening opening;
  bool loading = false;
  std::optional<Error> failure;
  Signal loaded;
};

Task<> open(const link::Files& files, Item& item) {
  item.opening.reader = co_await files.read(item.listed.path);
  co_await item.opening.readBeyond(link::kPieceSize);
}

Task<> load(link::Files files, std::shared_ptr<Item> item) {
  item->failure = co_await attempt(open(files, *item));
  item->loading = false;
  item->loaded.notify();
}

tar::Entry entryOf(std::string name, tar::Type type, const link::FileStatus& status) {
  return {.name = std::move(name),
          .type = type,
          .mode = status.mode,
          .modified = status.modified,
          .uid = status.uid,
          .gid = status.gid};
}

class Packer {
 public:
  Packer(link::Files files, tar::Writer& writer) : files_(std::move(files)), writer_(writer) {}

  Task<> pack(const std::string& path, const link::FileStatus& status) {
    prefix_ = path == "/" ? path : path + "/";
    const tar::Entry root = entryOf("", tar::Type::Folder, status);
    co_await writer_.add(root);
    const auto listing = files_.list(path, UINT32_MAX, false);
    while (true) {
      auto listed = co_await listing->next();
      if (!listed) break;
      enqueue(std::move(*listed));
      if (window_.size() == kWindow) co_await addFirst();
    }
    while (!window_.empty()) co_await addFirst();
    co_await writer_.finish();
  }

 private:
  void enqueue(link::FileEntry listed) {
    const auto item = window_.emplace_back(std::make_shared<Item>());
    item->listed = std::move(listed);
    const link::FileStatus& status = item->listed.status;
    item->loading = status.type == FileType::File && status.size <= link::kPieceSize;
    if (item->loading) spawn(load(files_, item));
  }

  std::string nameOf(const link::FileEntry& listed) const {
    if (!listed.path.starts_with(prefix_) || listed.path.find('\0') != std::string::npos) {
      throw Error(Code::FailedPrecondition,
                  "the sandbox listed " + quote(listed.path) + ", which is not in the folder");
    }
    return tar::containedName(listed.path.substr(prefix_.size()));
  }

  Task<> addFirst() {
    const std::shared_ptr<Item> item = std::move(window_.front());
    window_.pop_front();
    const link::FileStatus& status = item->listed.status;
    if (status.type == FileType::Other) co_return;
    tar::Entry entry = entryOf(nameOf(item->listed), tar::Type::Folder, status);
    if (const auto first = firstNames_.find({status.device, status.inode});
        first != firstNames_.end() && status.type == FileType::File && status.links > 1) {
      entry.type = tar::Type::HardLink;
      entry.link = first->second;
    } else if (status.type == FileType::Symlink) {
      entry.type = tar::Type::Symlink;
      entry.link = item->listed.linkText;
    } else if (status.type == FileType::File) {
      co_return co_await addFile(*item, entry.name);
    }
    co_await writer_.add(entry);
  }

  Task<> addFile(Item& item, const std::string& name) {
    while (item.loading) co_await item.loaded.wait();
    Opening& opening = item.opening;
    if (!opening.reader && !item.failure) item.failure = co_await attempt(open(files_, item));
    if (item.failure && item.failure->systemError() == ENOENT) co_return;  // Gone since the list.
    if (item.failure) throw Error(*item.failure);
    const link::FileStatus status = opening.reader->status();
    if (status.size == 0) co_await opening.readBeyond(kMaxUnsizedFile);
    if (status.size == 0 && !opening.whole) {
      throw Error(Code::FailedPrecondition,
                  quote(item.listed.path) + " has no size but over 16 MiB; download it by itself");
    }
    tar::Entry entry = entryOf(name, tar::Type::File, status);
    entry.size = opening.whole ? opening.bytes.size() : std::min<uint64_t>(status.size, INT64_MAX);
    co_await writer_.add(entry);
    for (std::string piece = std::move(opening.bytes); !piece.empty();) {
      co_await writer_.write(piece);
      if (writer_.missing() == 0) break;
      piece = co_await opening.reader->next();
    }
    if (status.links > 1 && linkBytes_ < kMaxLinkBytes) {
      firstNames_[{status.device, status.inode}] = name;
      linkBytes_ += name.size() + kLinkCost;
    }
  }

  link::Files files_;
  tar::Writer& writer_;
  std::string prefix_;
  std::deque<std::shared_ptr<Item>> window_;
  std::map<std::pair<uint64_t, uint64_t>, std::string> firstNames_;  // By device and inode.
  size_t linkBytes_ = 0;
};

constexpr std::string_view kTar = "application/x-tar";

// The response begins as late as it can, so that an early failure is still told in full.
Task<> sendPiece(const Call& call, std::string_view bytes) {
  if (call.exchange.status() == 0) co_await beginDownload(call, 200, kTar, std::nullopt);
  co_await call.exchange.write(bytes);
}

}  // namespace

Task<Reply> downloadFolder(const Call& call) {
  const Place place = placeInQuery(call);
  const link::Files files = co_await reachFiles(call, place.user);
  const link::FileEntry root = co_await files.stat(place.path);
  const link::FileStatus status = root.target.value_or(root.status);
  if (status.type != FileType::Folder) {
    throw Error(Code::InvalidRequest,
                quote(root.path) + " is not a folder; GET on /files downloads a file");
  }
  if (call.exchange.method() == "HEAD") {
    co_await beginDownload(call, 200, kTar, std::nullopt);
    co_return Reply();
  }
  tar::Writer writer([&call](std::string_view bytes) { return sendPiece(call, bytes); });
  Packer packer(files, writer);
  co_await packer.pack(root.path, status);
  co_return Reply();
}

}  // namespace sandlot::api::native
