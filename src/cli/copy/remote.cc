#include "cli/copy/remote.h"

#include "base/text.h"

namespace sandlot::cli {
namespace {

constexpr int kMaxLinks = 40;

}  // namespace

Task<RemoteStatus> Remote::stat(std::string path) {
  json::object request;
  if (user_) request["user"] = *user_;
  for (int links = 0; links < kMaxLinks; ++links) {
    request["path"] = validUtf8(path);
    const json::value answer = co_await api_->send("POST", base_ + "/files:stat", request);
    const json::value& entry = answer.at("entry");
    const auto link = getOptional<std::string>(entry, "symlink_target");
    if (!link) {
      co_return RemoteStatus{getText(entry, "file_type") == "directory",
                             get<uint32_t>(entry, "mode")};
    }
    path = fs::path(getText(entry, "path")).parent_path() / *link;
  }
  throw Error(Code::InvalidRequest, quote(path) + " is in a loop of symlinks");
}

Task<std::optional<RemoteStatus>> Remote::find(std::string path) {
  try {
    co_return co_await stat(std::move(path));
  } catch (const Error& error) {
    if (error.detail("resource") != "path") throw;
  }
  co_return std::nullopt;
}

Task<std::optional<uint64_t>> Remote::download(std::string route, std::string path) {
  call_ = co_await api_->start("GET", target(route, path), 0);
  requireWanted();
  const http::ResponseHead head = co_await api_->awaitSuccess(*call_);
  co_return parseNumber<uint64_t>(head.headers.get("Content-Length"));
}

Task<size_t> Remote::read(std::span<char> buffer) {
  requireWanted();
  try {
    co_return co_await call_->read(buffer);
  } catch (const Error&) {
    throw Error(Code::ServiceUnavailable,
                "the download was cut off: a file may be unreadable for this user, or the sandbox "
                "may have stopped running. The server's log has the cause");
  }
}

Task<> Remote::upload(std::string route, std::string path, std::optional<uint32_t> mode) {
  std::string location = target(route, path);
  if (mode) location += fmt::format("&mode={:03o}", *mode);
  call_ = co_await api_->start("PUT", location, std::nullopt);
  answer_ = std::make_shared<Answer>();
  spawn(awaitAnswer(api_, call_, answer_));
}

Task<> Remote::awaitAnswer(Api api, std::shared_ptr<http::Call> call,
                           std::shared_ptr<Answer> answer) {
  try {
    co_await api->awaitSuccess(*call);
  } catch (const std::exception&) {
    answer->failure = Error::current();
    call->abort();
  }
  answer->given = true;
  answer->arrived.notify();
}

Task<> Remote::outcome() {
  while (!answer_->given) co_await answer_->arrived.wait();
  if (answer_->failure) throw Error(*answer_->failure);
}

Task<> Remote::write(std::string_view bytes) {
  requireWanted();
  const auto failure = co_await attempt(call_->write(bytes));
  if (!failure) co_return;
  co_await outcome();
  throw Error(*failure);
}

Task<> Remote::commit() {
  requireWanted();
  co_await attempt(call_->end());
  co_await outcome();
}

void Remote::abort() {
  aborted_ = true;
  if (call_) call_->abort();
}

std::string Remote::target(const std::string& route, const std::string& path) const {
  const std::string location = base_ + "/" + route + "?path=" + http::percentEncode(path);
  return user_ ? location + "&user=" + http::percentEncode(*user_) : location;
}

void Remote::requireWanted() const {
  if (aborted_) throw Error(Code::Conflict, "the copy was interrupted");
}

}  // namespace sandlot::cli
