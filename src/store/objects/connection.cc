#include "store/objects/connection.h"

#include <curl/curl.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <thread>

#include "base/crypto.h"
#include "base/text.h"
#include "store/objects/xml.h"

namespace sandlot::store {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Duration kConnectWithin = 4s;
constexpr Duration kQuickSilence = 2s;
// No try begins later than this after the store fell silent or began to fail.
constexpr Duration kKeepTryingFor = 5s;
constexpr Duration kFirstPause = 100ms;
constexpr size_t kLargestAnswer = 16 << 20;

void* newCurlHandle() {
  [[maybe_unused]] static const CURLcode initialized = curl_global_init(CURL_GLOBAL_DEFAULT);
  return curl_easy_init();
}

// Between half of it and all, so that nodes do not come back in step.
Duration jittered(Duration pause) {
  return pause / 2 + pause * static_cast<unsigned char>(randomBytes(1)[0]) / 512;
}

bool mayPass(long status, std::string_view code) {
  return status / 100 == 2 || status >= 500 || status == 408 || status == 429 ||
         code == "RequestTimeout" || code == "IncompleteBody" || code == "OperationAborted";
}

std::string_view remedyFor(long status, std::string_view code) {
  if (code == "NoSuchBucket") return "make the bucket, or mend [s3] bucket";
  if (code == "RequestTimeTooSkewed") return "set this machine's clock";
  if (status / 100 == 3 || code == "AuthorizationHeaderMalformed") {
    return "check [s3] region and endpoint";
  }
  if (code == "AccessDenied") {
    return "check that the bucket exists, and that the key may list, read, write and delete in it";
  }
  if (status == 401 || status == 403 || code == "ExpiredToken") {
    return "check the key in [s3] credentials_file, or in the AWS_* variables";
  }
  return "check [s3] endpoint";
}

}  // namespace

// What libcurl's callbacks share. No exception may pass through libcurl.
struct S3Connection::Transfer {
  const ByteSink& sink;
  Duration patience{};
  uint64_t resumesAt = 0;
  std::string expectedEtag;

  S3Response response;
  uint64_t received = 0;  // By the sink.
  CURLcode result = CURLE_OK;
  std::array<char, CURL_ERROR_SIZE> detail{};
  std::exception_ptr failure;
  curl_off_t moved = 0;
  Deadline movedAt = Clock::now();

  static size_t takeHeader(char* bytes, size_t, size_t size, Transfer* self) {
    const std::string_view line(bytes, size);
    if (line.starts_with("HTTP/")) {
      self->response.status = parseNumber<long>(line.substr(line.find(' ') + 1, 3)).value_or(0);
    } else if (lowerCase(line.substr(0, 5)) == "etag:") {
      self->response.etag = trim(line.substr(5));
    }
    return size;
  }

  static size_t takeBody(char* bytes, size_t, size_t size, Transfer* self) {
    S3Response& response = self->response;
    if (!self->sink || response.status / 100 != 2) {
      response.body.append(bytes, size);
      return response.body.size() > kLargestAnswer ? 0 : size;
    }
    try {
      if (self->resumesAt > 0 && (response.status != 206 || response.etag != self->expectedEtag)) {
        throw Error(Code::ServiceUnavailable, "a download from the object store was cut short");
      }
      self->sink({bytes, size});
      self->received += size;
      return size;
    } catch (...) {
      self->failure = std::current_exception();
      return 0;
    }
  }

  static int hasStalled(Transfer* self, curl_off_t, curl_off_t down, curl_off_t, curl_off_t up) {
    if (std::exchange(self->moved, down + up) != down + up) self->movedAt = Clock::now();
    return Clock::now() - self->movedAt > self->patience ? 1 : 0;
  }
};

S3Connection::S3Connection(const Bucket& bucket)
    : bucket_(bucket), handle_(newCurlHandle(), curl_easy_cleanup) {}

S3Request S3Connection::request(std::string method, std::string_view key) const {
  S3Request request{.method = std::move(method), .path = bucket_.path};
  if (!key.empty()) request.path += bucket_.options.prefix + std::string(key);
  request.headers["host"] = bucket_.host;
  return request;
}

S3Response S3Connection::send(const S3Request& request, const ByteSink& sink) {
  uint64_t received = 0;
  std::string etag;
  Deadline lastTry = kNever;
  bool hasStalled = false;
  for (Duration pause = kFirstPause;; pause = std::min<Duration>(pause * 2, 1s)) {
    Transfer transfer{.sink = sink,
                      .patience = request.longestSilence,
                      .resumesAt = received,
                      .expectedEtag = etag};
    perform(request, transfer);
    if (transfer.failure) std::rethrow_exception(transfer.failure);
    const auto failure = failureOf(request, transfer);
    if (!failure) return std::move(transfer.response);
    if (received == 0) etag = transfer.response.etag;
    received += transfer.received;
    if (lastTry == kNever || transfer.received > 0) lastTry = transfer.movedAt + kKeepTryingFor;
    const Duration wait = jittered(pause);
    // One connection that stalls after it was under way is no outage.
    const bool getsAnotherTry = transfer.moved > 0 && !std::exchange(hasStalled, true);
    if (failure->code() != Code::ServiceUnavailable ||
        (Clock::now() + wait > lastTry && !getsAnotherTry)) {
      throw Error(*failure);
    }
    std::this_thread::sleep_for(wait);
  }
}

bool S3Connection::sendQuickly(const S3Request& request) {
  const ByteSink none;
  Transfer transfer{.sink = none, .patience = kQuickSilence};
  perform(request, transfer);
  const auto failure = failureOf(request, transfer);
  return !failure || failure->code() != Code::ServiceUnavailable;
}

void S3Connection::perform(S3Request request, Transfer& transfer) {
  if (transfer.resumesAt > 0)
    request.headers["range"] = fmt::format("bytes={}-", transfer.resumesAt);
  const bool hasBody = request.method == "PUT" || request.method == "POST";
  if (hasBody) request.headers["content-type"] = "application/octet-stream";
  // Read each time, so that a key that has been replaced takes effect at once.
  request.sign(S3Credentials::load(bucket_.options.credentialsFile), bucket_.options.region, now());
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(nullptr, curl_slist_free_all);
  for (const auto& [name, value] : request.headers) {
    const std::string line = fmt::format("{}: {}", name, value);
    headers.reset(curl_slist_append(headers.release(), line.c_str()));
  }

  CURL* handle = handle_.get();
  curl_easy_reset(handle);
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(handle, option, value); };
  const std::string url = bucket_.origin + request.target();
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  set(CURLOPT_HTTPHEADER, headers.get());
  if (hasBody) {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  }
  set(CURLOPT_HEADERFUNCTION, Transfer::takeHeader);
  set(CURLOPT_WRITEFUNCTION, Transfer::takeBody);
  set(CURLOPT_XFERINFOFUNCTION, Transfer::hasStalled);
  for (const CURLoption option : {CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_XFERINFODATA}) {
    set(option, &transfer);
  }
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_BUFFERSIZE, 256L << 10);
  set(CURLOPT_USERAGENT, "sandlot");
  set(CURLOPT_ERRORBUFFER, transfer.detail.data());
  set(CURLOPT_PROXY, "");
  set(CURLOPT_CONNECTTIMEOUT, static_cast<long>(wholeSeconds(kConnectWithin)));
  if (!bucket_.options.caFile.empty()) set(CURLOPT_CAINFO, bucket_.options.caFile.c_str());
  transfer.movedAt = Clock::now();
  transfer.result = curl_easy_perform(handle);
}

// Of a refusal only the code is passed on, since the rest may repeat the access key.
std::optional<Error> S3Connection::failureOf(const S3Request& request,
                                             const Transfer& transfer) const {
  const auto unavailable = [&](std::string_view why) {
    return Error(Code::ServiceUnavailable,
                 fmt::format("the object store at {} is unavailable: {}", bucket_.origin, why))
        .with("reason", "object_store_unavailable");
  };
  const std::string detail = validUtf8(
      transfer.detail[0] != 0 ? transfer.detail.data() : curl_easy_strerror(transfer.result));
  switch (transfer.result) {
    case CURLE_OK: break;
    case CURLE_ABORTED_BY_CALLBACK: return unavailable("it does not answer");
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return Error(Code::FailedPrecondition,
                   fmt::format("the object store at {} is not trusted: {}; check [s3] ca_file",
                               bucket_.origin, detail));
    default: return unavailable(detail);
  }
  const long status = transfer.response.status;
  // The end of a multipart upload may fail after its status has been sent.
  const auto complaints = xmlElements(transfer.response.body, "Error");
  if (status / 100 == 2 && complaints.empty()) {
    if (request.proof.empty() || !xmlText(transfer.response.body, request.proof).empty()) {
      return std::nullopt;
    }
    return unavailable(fmt::format("its answer has no {}", request.proof));
  }
  const std::string code = complaints.empty() ? "" : xmlText(complaints[0], "Code");
  const std::string answer = fmt::format("{} {}", status, quote(code, 64));
  if (mayPass(status, code)) return unavailable("it answered " + answer);
  if (code == "NoSuchKey" || code == "NoSuchUpload") {
    return Error(Code::NotFound, "the object store has no object " + request.path);
  }
  return Error(
      Code::FailedPrecondition,
      fmt::format("the object store at {} answered {} for the bucket {}; {}", bucket_.origin,
                  answer, bucket_.options.bucket, remedyFor(status, code)));
}

}  // namespace sandlot::store
