// Against a real S3 server, which SANDLOT_TEST_S3_ENDPOINT, _BUCKET and _CREDENTIALS_FILE name.

#include <gmock/gmock.h>

#include <set>

#include "base/crypto.h"
#include "base/ids.h"
#include "base/scratch_folder.h"
#include "store/objects/connection.h"
#include "store/objects/test_proxy.h"
#include "store/objects/xml.h"

namespace sandlot::store {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

template <typename Result>
Task<> keepResult(Task<Result> task, std::optional<Result>& result) {
  result.emplace(co_await std::move(task));
}

template <typename Result>
Result resultOf(Task<Result> task) {
  std::optional<Result> result;
  runLoop(keepResult(std::move(task), result));
  return std::move(result).value();
}

Error failureOf(Task<> task) { return resultOf(attempt(std::move(task))).value(); }

Task<> expectUnavailable(Task<> task) {
  const auto failure = co_await attempt(std::move(task));
  EXPECT_EQ(failure.value().code(), Code::ServiceUnavailable);
}

class S3Test : public testing::Test {
 protected:
  void SetUp() override {
    const char* endpoint = getenv("SANDLOT_TEST_S3_ENDPOINT");
    const char* bucket = getenv("SANDLOT_TEST_S3_BUCKET");
    const char* credentials = getenv("SANDLOT_TEST_S3_CREDENTIALS_FILE");
    if (endpoint == nullptr || bucket == nullptr || credentials == nullptr) {
      GTEST_SKIP() << "SANDLOT_TEST_S3_* name no server; ./dev test cluster runs this";
    }
    options_ = {.endpoint = endpoint,
                .bucket = bucket,
                .prefix = newId("test_"),
                .credentialsFile = credentials};
    objects_ = openS3(options_);
  }

  std::unique_ptr<Objects> through(const std::string& url) const {
    S3Options options = options_;
    options.endpoint = url;
    return openS3(options);
  }

  S3Response sendRaw(std::string method, std::string_view key, S3Request::Fields query,
                     std::string_view body = "") const {
    const Bucket bucket(options_);
    S3Connection connection(bucket);
    S3Request request = connection.request(std::move(method), key);
    request.query = std::move(query);
    request.body = body;
    return connection.send(request);
  }

  size_t unfinishedUploads() const {
    const S3Response listing = sendRaw("GET", "", {{"uploads", ""}, {"prefix", options_.prefix}});
    return xmlElements(listing.body, "Upload").size();
  }

  S3Options options_;
  std::unique_ptr<Objects> objects_;
  ScratchFolder scratch_;
  fs::path source_ = scratch_.path() / "source";
  fs::path copy_ = scratch_.path() / "copy";
};

using S3SlowTest = S3Test;

TEST_F(S3Test, WritesFindsReadsAndRemoves) {
  const std::string key = "odd/a b&c+d";
  EXPECT_FALSE(resultOf(objects_->read(key)));
  runLoop(objects_->write(key + "e", ""));
  EXPECT_FALSE(resultOf(objects_->find(key)));
  runLoop(objects_->write(key, "content"));
  EXPECT_EQ(resultOf(objects_->read(key)), "content");
  EXPECT_EQ(resultOf(objects_->read(key + "e")), "");
  EXPECT_GT(resultOf(objects_->find(key)).value().storedBytes, 0);
  runLoop(objects_->remove(key));
  runLoop(objects_->remove(key));
  EXPECT_EQ(failureOf(objects_->download(key, copy_)).code(), Code::NotFound);
  EXPECT_TRUE(fs::is_empty(scratch_.path()));
}

TEST_F(S3Test, HolesAndZerosAreNeitherStoredNorFilledIn) {
  const Fd file = createSparseFile(source_, uint64_t{64} << 30);
  file.writeAt(0, std::string(8 << 20, '\0'));
  file.writeAt(uint64_t{5} << 30, "far");
  runLoop(objects_->upload("disk", source_));
  EXPECT_LT(resultOf(objects_->find("disk")).value().storedBytes, 1024);
  runLoop(objects_->download("disk", copy_));
  EXPECT_EQ(fs::file_size(copy_), file.size());
  EXPECT_LT(allocatedBytes(copy_), 1 << 20);
  std::string found(3, '\0');
  openFile(copy_).readAt(uint64_t{5} << 30, found);
  EXPECT_EQ(found, "far");
}

TEST_F(S3Test, ALargeFileGoesInPartsAndSurvivesCutConnections) {
  const std::string content = randomBytes(37 << 20);
  writeFile(source_, content);
  const TestProxy cutsParts(options_.endpoint, 20 << 20);
  runLoop(through(cutsParts.url())->upload("large", source_));
  EXPECT_GT(cutsParts.cuts(), 0);

  // No connection lasts long enough for all of it.
  const TestProxy cutsDownloads(options_.endpoint, 15 << 20);
  runLoop(through(cutsDownloads.url())->download("large", copy_));
  EXPECT_EQ(cutsDownloads.cuts(), 2);
  EXPECT_TRUE(readFile(copy_) == content);
}

TEST_F(S3Test, ADamagedObjectLeavesNoFile) {
  runLoop(objects_->write("key", randomBytes(1000)));
  std::string stored = sendRaw("GET", "key", {}).body;
  stored[500] = static_cast<char>(~stored[500]);
  sendRaw("PUT", "key", {}, stored);
  EXPECT_THAT(failureOf(objects_->download("key", copy_)).what(), HasSubstr("key is damaged"));
  EXPECT_TRUE(fs::is_empty(scratch_.path()));
}

TEST_F(S3Test, AWrongKeyIsNamedAndAMendedOneTakesEffect) {
  const std::string good = readFile(options_.credentialsFile);
  const std::string id = S3Credentials::parse(good, "").accessKey;
  options_.credentialsFile = scratch_.path() / "credentials";
  writeFile(options_.credentialsFile, "aws_access_key_id=" + id + "\naws_secret_access_key=hush");
  const auto objects = openS3(options_);
  const Error refusal = failureOf(objects->write("key", "content"));
  EXPECT_EQ(refusal.code(), Code::FailedPrecondition);
  EXPECT_THAT(refusal.what(),
              AllOf(HasSubstr("credentials_file"), Not(HasSubstr("hush")), Not(HasSubstr(id))));
  replaceFile(options_.credentialsFile, good);
  runLoop(objects->write("key", "content"));
}

TEST_F(S3Test, AMissingBucketIsNotAMissingObject) {
  options_.bucket = "no-such-bucket";
  const Error refusal = failureOf(openS3(options_)->download("key", copy_));
  EXPECT_EQ(refusal.code(), Code::FailedPrecondition);
  EXPECT_THAT(refusal.what(), AllOf(HasSubstr("no-such-bucket"), HasSubstr("make the bucket")));
}

TEST_F(S3SlowTest, ListsBeyondOnePage) {
  std::vector<Task<>> writes;
  for (int number = 0; number < 1010; ++number) {
    writes.push_back(objects_->write("many/" + std::to_string(number), ""));
  }
  writes.push_back(objects_->write("other", ""));
  runLoop(allOf(std::move(writes)));
  const Time listedAt = now();
  std::set<std::string> keys;
  for (const ObjectInfo& object : resultOf(objects_->list("many/"))) {
    EXPECT_LT(object.writtenAt, listedAt);
    keys.insert(object.key);
  }
  EXPECT_EQ(keys.size(), 1010);
  EXPECT_TRUE(keys.contains("many/999"));
}

TEST_F(S3SlowTest, AnUploadThatFailsIsAborted) {
  writeFile(source_, randomBytes(20 << 20));
  const TestProxy proxy(options_.endpoint, 1 << 20);
  runLoop(expectUnavailable(through(proxy.url())->upload("large", source_)));
  EXPECT_GT(proxy.cuts(), 1);
  EXPECT_EQ(unfinishedUploads(), 0);
  EXPECT_THAT(resultOf(objects_->list("")), IsEmpty());

  sendRaw("POST", "left", {{"uploads", ""}});
  EXPECT_EQ(unfinishedUploads(), 1) << "this store does not list them";
}

// If each waited in its turn, this would take most of an hour.
TEST_F(S3SlowTest, AllWhoWaitGiveUpTogetherOnAStoreThatIsDownOrSilent) {
  const TestPort silent;
  const auto blackHole = through(silent.url);
  const auto down = through(TestPort().url);
  std::vector<Task<>> calls;
  for (int count = 0; count < 1000; ++count) {
    calls.push_back(expectUnavailable(blackHole->write("key", "")));
    calls.push_back(expectUnavailable(down->remove("key")));
  }
  runLoop(allOf(std::move(calls)));
}

}  // namespace
}  // namespace sandlot::store
