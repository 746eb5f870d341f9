#include "link/host/files.h"

#include "link/file_protocol.h"
#include "link/host/caller.h"

namespace sandlot::link {
namespace {

class ResumingLister final : public EntryReader {
 public:
  ResumingLister(Agent agent, ListRequest request)
      : agent_(std::move(agent)), request_(std::move(request)) {}

  Task<std::optional<FileEntry>> next() override {
    const auto body = co_await subscription_.next(agent_.patience());
    if (!body) co_return std::nullopt;
    auto entry = decode<FileEntry>(*body);
    request_.after = entry.path;
    co_return entry;
  }

 private:
  Agent agent_;
  ListRequest request_;
  Subscription subscription_{[this] { return makeCall(agent_, Method::List, request_); }};
};

class ResumingFileReader final : public FileReader {
 public:
  ResumingFileReader(Agent agent, ReadRequest request)
      : agent_(std::move(agent)), request_(std::move(request)) {}

  static Task<std::unique_ptr<FileReader>> open(std::unique_ptr<ResumingFileReader> reader) {
    const auto body = co_await reader->subscription_.next(reader->agent_.patience());
    if (!body) throwMalformed();
    reader->request_.resumed = decode<FileStatus>(*body);
    co_return reader;
  }

  const FileStatus& status() const override { return request_.resumed.value(); }

  Task<std::string> next() override {
    auto piece = co_await subscription_.next(agent_.patience());
    if (!piece) co_return std::string();
    if (piece->empty() || piece->size() > request_.length.value_or(UINT64_MAX)) throwMalformed();
    request_.offset += piece->size();
    if (request_.length) *request_.length -= piece->size();
    co_return std::move(*piece);
  }

 private:
  Agent agent_;
  ReadRequest request_;  // For what is still to come.
  Subscription subscription_{[this] { return makeCall(agent_, Method::ReadFile, request_); }};
};

Task<bool> askWhether(Call call) {
  const Number answer = co_await ask<Number>(std::move(call));
  co_return answer.value != 0;
}

}  // namespace

Task<FileEntry> Files::stat(std::string path) const {
  return ask<FileEntry>(makeCall(agent_, Method::Stat, PathRequest{actor_, std::move(path)}));
}

std::unique_ptr<EntryReader> Files::list(std::string path, uint32_t depth,
                                         bool skipUnreadable) const {
  return std::make_unique<ResumingLister>(
      agent_, ListRequest{actor_, std::move(path), depth, skipUnreadable});
}

Task<MadeFolder> Files::makeFolder(std::string path, bool parents) const {
  const PathRequest request{actor_, std::move(path), parents};
  return ask<MadeFolder>(makeCall(agent_, Method::MakeFolder, request, Repeat::Harmful));
}

Task<FileEntry> Files::rename(std::string from, std::string to, bool parents) const {
  const NamingRequest request{actor_, std::move(to), std::move(from), parents};
  return ask<FileEntry>(makeCall(agent_, Method::Rename, request, Repeat::Harmful));
}

Task<bool> Files::remove(std::string path, bool recursive) const {
  const PathRequest request{actor_, std::move(path), recursive};
  // A large tree takes as long as it takes.
  const Agent agent(agent_.endpoint(), recursive ? Duration::max() : agent_.patience());
  return askWhether(makeCall(agent, Method::Remove, request, Repeat::Harmful));
}

Task<> Files::makeSymlink(std::string path, std::string text, bool parents) const {
  const NamingRequest request{actor_, std::move(path), std::move(text), parents};
  return tell(makeCall(agent_, Method::MakeSymlink, request, Repeat::Harmful));
}

Task<> Files::makeHardLink(std::string path, std::string existing, bool parents) const {
  const NamingRequest request{actor_, std::move(path), std::move(existing), parents};
  return tell(makeCall(agent_, Method::MakeHardLink, request, Repeat::Harmful));
}

Task<> Files::setAttributes(std::string path, FileAttributes attributes) const {
  const AttributesRequest request{actor_, std::move(path), attributes};
  return tell(makeCall(agent_, Method::SetAttributes, request, Repeat::Harmful));
}

Task<std::unique_ptr<FileReader>> Files::read(std::string path, uint64_t offset,
                                              std::optional<uint64_t> length) const {
  return ResumingFileReader::open(std::make_unique<ResumingFileReader>(
      agent_, ReadRequest{actor_, std::move(path), offset, length}));
}

}  // namespace sandlot::link
