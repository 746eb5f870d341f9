#pragma once

#include "api/tar/entry.h"
#include "cli/commands.h"

namespace sandlot::cli {

namespace tar = api::tar;

struct RemoteStatus {
  bool isFolder = false;
  uint32_t mode = 0;
};

// A sandbox's files, for one transfer. A route is "files" or "archive".
class Remote {
 public:
  Remote(Api api, std::string sandboxId, std::optional<std::string> user)
      : api_(std::move(api)), base_("/sandboxes/" + sandboxId), user_(std::move(user)) {}

  // Both follow symlinks.
  Task<RemoteStatus> stat(std::string path);
  Task<std::optional<RemoteStatus>> find(std::string path);

  // Returns the download's length, if it is known. Its bytes come from read().
  Task<std::optional<uint64_t>> download(std::string route, std::string path);
  Task<size_t> read(std::span<char> buffer);

  // The file being written counts only after commit().
  Task<> upload(std::string route, std::string path, std::optional<uint32_t> mode);
  Task<> write(std::string_view bytes);
  Task<> commit();

  // Makes the transfer throw, now or at its next step.
  void abort();

 private:
  // To an upload. It is awaited from the start, so that a refusal stops the sending.
  struct Answer {
    bool given = false;
    std::optional<Error> failure;
    Signal arrived;
  };

  static Task<> awaitAnswer(Api api, std::shared_ptr<http::Call> call,
                            std::shared_ptr<Answer> answer);
  Task<> outcome();
  std::string target(const std::string& route, const std::string& path) const;
  void requireWanted() const;

  Api api_;
  std::string base_;
  std::optional<std::string> user_;
  std::shared_ptr<http::Call> call_;
  std::shared_ptr<Answer> answer_;
  bool aborted_ = false;
};

}  // namespace sandlot::cli
