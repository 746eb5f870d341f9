#include <fmt/format.h>

#include <atomic>
#include <mutex>

#include "base/defer.h"
#include "base/ids.h"
#include "base/metrics.h"
#include "base/text.h"
#include "store/objects/connection.h"
#include "store/objects/objects.h"
#include "store/objects/xml.h"

namespace sandlot::store {
namespace {

constexpr size_t kThreadsEach = 4;
constexpr uint64_t kLeastPartBytes = 16 << 20;
// S3 takes 10,000, and what does not compress grows a little.
constexpr uint64_t kMostParts = 9000;
constexpr uint64_t kLargestInMemory = 1 << 30;
// S3 may take minutes to join an object's parts, and sends only a space now and then.
constexpr Duration kJoiningSilence = 60s;

metrics::Counter objectFailures("sandlot_object_store_failures_total",
                                "Calls to the object store that failed after their retries.");

// The requests that end multipart uploads which failed. Such a failure is most often an outage, so
// they wait for one that succeeds.
class Abortions {
 public:
  void add(S3Request request) {
    const std::lock_guard lock(mutex_);
    waiting_.push_back(std::move(request));
  }

  void send(S3Connection& connection) {
    std::vector<S3Request> requests;
    {
      const std::lock_guard lock(mutex_);
      requests.swap(waiting_);
    }
    bool isUp = true;
    for (S3Request& request : requests) {
      isUp = isUp && connection.sendQuickly(request);
      if (!isUp) add(std::move(request));
    }
  }

 private:
  std::mutex mutex_;
  std::vector<S3Request> waiting_;
};

// Sends an object whole if it fits in one part, and holds no more than that in memory.
class PartWriter {
 public:
  PartWriter(S3Connection& connection, std::string key, uint64_t partBytes)
      : connection_(connection), key_(std::move(key)), partBytes_(partBytes) {}

  void write(std::string_view bytes) {
    while (!bytes.empty()) {
      if (part_.size() == partBytes_) sendPart();
      const std::string_view piece = bytes.substr(0, partBytes_ - part_.size());
      part_ += piece;
      bytes.remove_prefix(piece.size());
    }
  }

  void finish() {
    if (uploadId_.empty()) {
      S3Request whole = connection_.request("PUT", key_);
      whole.body = part_;
      connection_.send(whole);
      return;
    }
    sendPart();
    const std::string list = "<CompleteMultipartUpload>" + sent_ + "</CompleteMultipartUpload>";
    S3Request completion = request("POST");
    completion.body = list;
    completion.proof = "ETag";
    completion.longestSilence = kJoiningSilence;
    try {
      connection_.send(completion);
    } catch (const Error& error) {
      if (error.code() != Code::NotFound) throw;
      throw Error(Code::ServiceUnavailable, "the object store lost track of the upload of " + key_);
    }
  }

  bool isMultipart() const { return !uploadId_.empty(); }

  S3Request request(std::string method) const {
    S3Request made = connection_.request(std::move(method), key_);
    made.query["uploadId"] = uploadId_;
    return made;
  }

 private:
  void sendPart() {
    if (uploadId_.empty()) {
      S3Request start = connection_.request("POST", key_);
      start.query["uploads"] = "";
      uploadId_ = xmlText(connection_.send(start).body, "UploadId");
      if (uploadId_.empty()) {
        throw Error(Code::FailedPrecondition, "the object store takes no multipart uploads");
      }
    }
    S3Request put = request("PUT");
    put.query["partNumber"] = std::to_string(++parts_);
    put.body = part_;
    sent_ += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", parts_,
                         connection_.send(put).etag);
    part_.clear();
  }

  S3Connection& connection_;
  std::string key_;
  uint64_t partBytes_;
  std::string part_;
  std::string uploadId_;
  size_t parts_ = 0;
  std::string sent_;
};

class S3Objects final : public Objects {
 public:
  explicit S3Objects(const S3Options& options) : bucket_(options) {}

  Task<> upload(std::string key, fs::path file) override {
    co_await run(transfers_, [&](S3Connection& connection) {
      const Fd source = openFile(file);
      const Extents extents = dataExtents(source);
      uint64_t dataBytes = 0;
      for (const Extent& extent : extents) dataBytes += extent.length;
      put(connection, key, source.size(), dataBytes,
          [&](const PieceVisitor& visit) { readExtents(source, extents, skippingZeros(visit)); });
    });
  }

  Task<> write(std::string key, std::string bytes) override {
    co_await run(errands_, [&](S3Connection& connection) {
      put(connection, key, bytes.size(), bytes.size(),
          [&](const PieceVisitor& visit) { visit(0, bytes); });
    });
  }

  Task<> download(std::string key, fs::path file) override {
    co_await run(transfers_, [&](S3Connection& connection) {
      const fs::path draft = file.string() + newId(".") + ".draft";
      const Defer cleanUp([&] { removeQuietly(draft); });
      const Fd target = createSparseFile(draft, 0);
      target.resize(get(connection, key, [&](uint64_t offset, std::string_view bytes) {
        target.writeAt(offset, bytes);
      }));
      target.sync();
      commitRename(draft, file);
    });
  }

  Task<std::optional<std::string>> read(std::string key) override {
    std::string content;
    const auto growTo = [&](uint64_t size) {
      if (size > kLargestInMemory) throw Error(Code::FailedPrecondition, key + " is too large");
      content.resize(size);
    };
    try {
      co_await run(errands_, [&](S3Connection& connection) {
        growTo(get(connection, key, [&](uint64_t offset, std::string_view bytes) {
          growTo(offset);
          content += bytes;
        }));
      });
    } catch (const Error& error) {
      if (error.code() != Code::NotFound) throw;
      co_return std::nullopt;
    }
    co_return content;
  }

  // Not by HEAD, whose answer cannot tell a missing bucket from a missing object.
  Task<std::optional<ObjectInfo>> find(std::string key) override {
    const std::vector<ObjectInfo> found = co_await list(key);
    for (const ObjectInfo& object : found) {
      if (object.key == key) co_return object;
    }
    co_return std::nullopt;
  }

  Task<std::vector<ObjectInfo>> list(std::string prefix) override {
    std::vector<ObjectInfo> found;
    co_await run(errands_, [&](S3Connection& connection) {
      S3Request request = connection.request("GET", "");
      request.query = {{"list-type", "2"}, {"prefix", bucket_.options.prefix + prefix}};
      request.proof = "IsTruncated";
      while (true) {
        const std::string page = connection.send(request).body;
        for (const std::string_view entry : xmlElements(page, "Contents")) {
          found.push_back({xmlText(entry, "Key").erase(0, bucket_.options.prefix.size()),
                           parseNumber<uint64_t>(xmlText(entry, "Size")).value_or(0),
                           parseTime(xmlText(entry, "LastModified")).value_or(now())});
        }
        if (xmlText(page, "IsTruncated") != "true") return;
        const std::string next = xmlText(page, "NextContinuationToken");
        if (next.empty()) {
          throw Error(Code::FailedPrecondition,
                      "the object store gives only a part of a listing; it needs ListObjectsV2");
        }
        request.query["continuation-token"] = next;
      }
    });
    co_return found;
  }

  Task<> remove(std::string key) override {
    const auto work = [&](S3Connection& connection) {
      connection.send(connection.request("DELETE", key));
    };
    const auto failure = co_await attempt(run(errands_, work));
    if (failure && failure->code() != Code::NotFound) throw Error(*failure);
  }

 private:
  // Those that waited for a thread while another gave up share its fate, or a queue would multiply
  // the time that an outage costs.
  template <typename Work>
  Task<> run(Workers& workers, Work work) {
    const uint64_t outagesBefore = outages_;
    const auto failure = co_await attempt(workers.run([&] {
      if (outages_ != outagesBefore) {
        throw Error(Code::ServiceUnavailable,
                    fmt::format("the object store at {} is unavailable", bucket_.origin))
            .with("reason", "object_store_unavailable");
      }
      S3Connection connection(bucket_);
      try {
        work(connection);
      } catch (const Error& error) {
        if (error.detail("reason") == "object_store_unavailable") ++outages_;
        throw;
      }
      abortions_.send(connection);
    }));
    if (!failure) co_return;
    if (failure->code() != Code::NotFound) objectFailures.add();
    throw Error(*failure);
  }

  void put(S3Connection& connection, const std::string& key, uint64_t size, uint64_t dataBytes,
           const std::function<void(const PieceVisitor&)>& produce) {
    PartWriter writer(connection, key, std::max(kLeastPartBytes, dataBytes / kMostParts));
    try {
      ObjectEncoder encoder(size, [&](std::string_view bytes) { writer.write(bytes); });
      produce([&](uint64_t offset, std::string_view bytes) { encoder.add(offset, bytes); });
      encoder.finish();
      writer.finish();
    } catch (const std::exception&) {
      if (!writer.isMultipart()) throw;
      abortions_.add(writer.request("DELETE"));
      abortions_.send(connection);
      throw;
    }
  }

  // Returns the file's size.
  static uint64_t get(S3Connection& connection, const std::string& key, PieceVisitor visit) {
    ObjectDecoder decoder(key, std::move(visit));
    connection.send(connection.request("GET", key),
                    [&](std::string_view bytes) { decoder.feed(bytes); });
    return decoder.finish();
  }

  Bucket bucket_;
  Abortions abortions_;
  std::atomic<uint64_t> outages_ = 0;
  // Apart, so that a small request never waits behind large files.
  Workers transfers_{kThreadsEach};
  Workers errands_{kThreadsEach};
};

}  // namespace

std::unique_ptr<Objects> openS3(const S3Options& options) {
  auto objects = std::make_unique<S3Objects>(options);
  S3Credentials::load(options.credentialsFile);
  return objects;
}

}  // namespace sandlot::store
