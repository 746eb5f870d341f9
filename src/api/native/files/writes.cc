// Writing files, from JSON and from a raw body.

#include <fmt/format.h>

#include "api/native/files/replay.h"
#include "api/native/files/request.h"
#include "base/crypto.h"
#include "base/text.h"
#include "link/file_protocol.h"

namespace sandlot::api::native {
namespace {

constexpr size_t kMaxWriteBytes = 16 << 20;
constexpr size_t kMaxWriteBody = 24 << 20;
constexpr size_t kMaxBatchBytes = 3 << 20;
constexpr size_t kMaxBatchBody = 8 << 20;
constexpr size_t kMaxBatchEntries = 10000;

struct Write {
  std::string path;
  std::string bytes;
  link::WriteOptions options;
};

struct Batch {
  std::string user;
  std::vector<Write> writes;
  json::object parsed;  // For the Idempotency-Key.
};

Batch readBatch(const Field& body, const std::vector<Field>& entries, size_t mostBytes) {
  Batch batch{readUser(body)};
  const bool parents = body["parents"].booleanOr(false);
  json::array digests;
  size_t total = 0;
  for (const Field& entry : entries) {
    Write& write = batch.writes.emplace_back();
    write.path = readPath(entry["path"]);
    write.bytes = entry["data_base64"].base64();
    write.options = {.append = entry["append"].booleanOr(false), .parents = parents};
    total += write.bytes.size();
    if (total > mostBytes) {
      throw http::tooLarge("the data (PUT to /files takes any size)", mostBytes);
    }
    digests.push_back(json::array{write.path, write.options.append, toHex(sha256(write.bytes))});
  }
  batch.parsed = {{"user", batch.user}, {"parents", parents}, {"entries", digests}};
  return batch;
}

Task<> finishWrite(const link::Files& files, const Write& write, Progress& progress) {
  if (!progress.writer) {
    progress.writer = files.write(write.path, write.options);
    progress.offered = 0;
  }
  try {
    while (progress.offered < write.bytes.size()) {
      // The writer keeps a piece even if it then fails.
      std::string piece = write.bytes.substr(progress.offered, link::kPieceSize);
      progress.offered += piece.size();
      co_await progress.writer->write(std::move(piece));
    }
    co_await progress.writer->commit();
  } catch (const Error& error) {
    const bool undecided = control::isNotRunning(error) || error.code() == Code::ServiceUnavailable;
    if (!undecided) progress.writer.reset();
    throw;
  }
  progress.writer.reset();
}

Task<> writeOnce(const Call& call, const Batch& batch) {
  const auto attempt = co_await Attempt::begin(call, batch.parsed);
  if (attempt->done() > 0 && attempt->done() >= batch.writes.size()) co_return;
  Progress& progress = attempt->resume();
  const link::Files files = co_await reachFiles(call, batch.user);
  for (; progress.done < batch.writes.size(); ++progress.done) {
    co_await finishWrite(files, batch.writes[progress.done], progress);
  }
}

std::optional<uint32_t> modeInQuery(const Call& call) {
  const auto text = call.exchange.target().parameter("mode");
  if (!text) return std::nullopt;
  if (text->size() < 3 || text->size() > 4 || text->find_first_not_of("01234567") != text->npos) {
    throw badParameter(
        "mode",
        fmt::format("is {}, and must be 3 or 4 octal digits, such as 644 or 0755", quote(*text)));
  }
  return std::stoul(std::string(*text), nullptr, 8);
}

}  // namespace

Task<Reply> writeOneFile(const Call& call) {
  json::value body = co_await call.readJson(kMaxWriteBody);
  const std::vector<Field> entries{Field(body)};
  const Batch batch =
      co_await offload([&] { return readBatch(Field(body), entries, kMaxWriteBytes); });
  body = nullptr;
  co_await writeOnce(call, batch);
  co_return replyWith("bytes_written", batch.writes.front().bytes.size());
}

Task<Reply> writeFiles(const Call& call) {
  const json::value body = co_await call.readJson(kMaxBatchBody);
  const std::vector<Field> entries = Field(body)["entries"].items(0, kMaxBatchEntries);
  const Batch batch =
      co_await offload([&] { return readBatch(Field(body), entries, kMaxBatchBytes); });
  co_await writeOnce(call, batch);
  co_return replyWith("files_written", batch.writes.size());
}

Task<Reply> uploadFile(const Call& call) {
  const Place place = placeInQuery(call);
  const link::WriteOptions options{.parents = true, .attributes = {.mode = modeInQuery(call)}};
  if (place.path.ends_with('/')) throw badParameter("path", "must name a file, not a folder");
  requirePlainBody(call);
  const link::Files files = co_await reachFiles(call, place.user);
  const auto writer = files.write(place.path, options);
  const tar::Source body = bodyOf(call);
  uint64_t total = 0;
  for (bool more = true; more;) {
    std::string piece(link::kPieceSize, '\0');
    const size_t filled = co_await tar::fill(body, piece);
    piece.resize(filled);
    more = piece.size() == link::kPieceSize;
    total += piece.size();
    co_await writer->write(std::move(piece));
  }
  co_await writer->commit();
  co_return replyWith("bytes_written", total);
}

}  // namespace sandlot::api::native
