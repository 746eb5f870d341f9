// Answers that S3's documents allow, and that the store used in other tests never gives.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/crypto.h"
#include "base/scratch_folder.h"
#include "base/text.h"
#include "store/objects/objects.h"
#include "store/objects/test_proxy.h"

namespace sandlot::store {
namespace {

// Gives its answers in turn, one on each connection.
class ScriptedStore {
 public:
  using Answer = std::pair<int, std::string>;

  explicit ScriptedStore(std::vector<Answer> answers) : answers_(std::move(answers)) {
    const fs::path key = scratch_.path() / "key";
    writeFile(key, "aws_access_key_id = a\naws_secret_access_key = b\n");
    objects_ = openS3({.endpoint = port_.url, .bucket = "b", .credentialsFile = key});
    thread_ = std::jthread([this] {
      for (const Answer& answer : answers_) {
        const Fd client(accept4(port_.socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
        if (client) serve(client, answer);
      }
    });
  }
  ~ScriptedStore() { shutdown(port_.socket.get(), SHUT_RDWR); }

  Objects& objects() { return *objects_; }
  size_t unused() const { return answers_.size() - asked_; }

 private:
  void serve(const Fd& client, const Answer& answer) {
    std::string head;
    for (char letter = 0; !head.ends_with("\r\n\r\n"); head += letter) {
      if (recv(client.get(), &letter, 1, 0) != 1) return;
    }
    if (head.find("100-continue") != std::string::npos) client.write("HTTP/1.1 100 Go\r\n\r\n");
    for (const std::string_view line : split(head, '\n')) {
      if (!line.starts_with("Content-Length:")) continue;
      std::string body(parseNumber<size_t>(trim(line.substr(line.find(' ')))).value(), '\0');
      if (!body.empty()) recv(client.get(), body.data(), body.size(), MSG_WAITALL);
    }
    ++asked_;
    client.write(fmt::format("HTTP/1.1 {} X\r\nETag: e\r\nConnection: close\r\n\r\n{}",
                             answer.first, answer.second));
  }

  ScratchFolder scratch_;
  TestPort port_;
  std::vector<Answer> answers_;
  std::atomic<size_t> asked_ = 0;
  std::unique_ptr<Objects> objects_;
  std::jthread thread_;
};

Task<> expectListing(Objects& objects, size_t count) {
  const std::vector<ObjectInfo> found = co_await objects.list("");
  EXPECT_EQ(found.size(), count);
}

TEST(S3Answers, AnUploadIsNotDoneUntilItsResultHasCome) {
  ScriptedStore store({{200, "<UploadId>u</UploadId>"},
                       {200, ""},
                       {200, ""},
                       {200, "    "},
                       {200, "  <Error><Code>InternalError</Code></Error>"},
                       {200, "  <ETag>e</ETag>"}});
  runLoop(store.objects().write("large", randomBytes(17 << 20)));
  EXPECT_EQ(store.unused(), 0);
}

TEST(S3Answers, RefusalsThatPassAreTriedAgain) {
  ScriptedStore store({{409, "<Error><Code>OperationAborted</Code></Error>"},
                       {400, "<Error><Code>IncompleteBody</Code></Error>"},
                       {200, ""}});
  runLoop(store.objects().write("small", "bytes"));
  EXPECT_EQ(store.unused(), 0);
}

TEST(S3Answers, OnlyAWholeListingIsTakenForOne) {
  const std::string entry = "<Contents><Key>k</Key></Contents>";
  ScriptedStore store({{200, "<html>Welcome</html>"},
                       {200, "<IsTruncated>false</IsTruncated>" + entry},
                       {200, "<IsTruncated>true</IsTruncated>" + entry}});
  runLoop(expectListing(store.objects(), 1));
  EXPECT_THAT([&] { runLoop(expectListing(store.objects(), 1)); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("ListObjectsV2")));
}

}  // namespace
}  // namespace sandlot::store
