#include "store/objects/signing.h"

#include <gmock/gmock.h>

#include "store/objects/connection.h"

namespace sandlot::store {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

// The key, the time and the signatures are those of the examples in S3's API reference.
std::string exampleAuthorization(S3Request request) {
  request.headers["host"] = "examplebucket.s3.amazonaws.com";
  request.sign({"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", ""},
               "us-east-1", parseTime("2013-05-24T00:00:00Z").value());
  return request.headers.at("authorization");
}

TEST(Signing, MatchesThePublishedExamples) {
  EXPECT_THAT(exampleAuthorization({"GET", "/test.txt", {}, {{"range", "bytes=0-9"}}}),
              EndsWith("=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"));
  EXPECT_THAT(exampleAuthorization({"GET", "/", {{"prefix", "J"}, {"max-keys", "2"}}}),
              EndsWith("=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
}

TEST(Credentials, AreReadAsPeopleSaveThem) {
  for (const char* text :
       {"aws_access_key_id=id\naws_secret_access_key=a=/b",
        "\xEF\xBB\xBF[Default]\r\n# note\r\nAWS_ACCESS_KEY_ID = \"id\"\r\n"
        "AWS_SECRET_ACCESS_KEY = 'a=/b'\r\n[other]\r\naws_access_key_id = no\r\n",
        "[only]\naws_access_key_id = id\naws_secret_access_key = a=/b\n"}) {
    const auto credentials = S3Credentials::parse(text, "file");
    EXPECT_EQ(credentials.accessKey, "id") << text;
    EXPECT_EQ(credentials.secretKey, "a=/b") << text;
  }
}

TEST(Credentials, AComplaintNamesTheFileAndQuotesNoneOfIt) {
  EXPECT_THAT([] { S3Credentials::parse("aws_secret_access_key = hush", "/etc/key"); },
              ThrowsMessage<Error>(AllOf(HasSubstr("/etc/key"), Not(HasSubstr("hush")))));
}

TEST(Bucket, IsAddressedAsItsStoreExpects) {
  const auto urlOf = [](const S3Options& options) {
    const Bucket bucket(options);
    return bucket.origin + S3Connection(bucket).request("GET", "a/b c").target();
  };
  EXPECT_EQ(urlOf({.bucket = "b", .region = "eu-west-1"}),
            "https://b.s3.eu-west-1.amazonaws.com/a/b%20c");
  EXPECT_EQ(urlOf({.bucket = "b", .region = "cn-north-1"}),
            "https://b.s3.cn-north-1.amazonaws.com.cn/a/b%20c");
  EXPECT_EQ(urlOf({.bucket = "b.c"}), "https://s3.us-east-1.amazonaws.com/b.c/a/b%20c");
  EXPECT_EQ(urlOf({.endpoint = "HTTP://[::1]:9000/", .bucket = "b", .prefix = "/x/y/"}),
            "http://[::1]:9000/b/x/y/a/b%20c");
}

TEST(Bucket, RefusesBadSettingsByName) {
  const auto refuses = [](const S3Options& options, const std::string& name) {
    EXPECT_THAT([&] { const Bucket bucket(options); },
                ThrowsMessage<Error>(AllOf(HasSubstr("[s3] " + name), Not(HasSubstr("hush")))));
  };
  refuses({.bucket = "s3://b"}, "bucket");
  refuses({.bucket = "b", .region = "a/b"}, "region");
  refuses({.bucket = "b", .prefix = "a/../b"}, "prefix");
  refuses({.endpoint = "store:9000", .bucket = "b"}, "endpoint");
  refuses({.endpoint = "http://me:hush@store", .bucket = "b"}, "endpoint");
}

}  // namespace
}  // namespace sandlot::store
