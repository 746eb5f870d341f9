#include "egress/dns_message.h"

#include <algorithm>

#include "base/text.h"
#include "egress/wire_reader.h"

namespace sandlot::egress::dns {
namespace {

constexpr size_t kHeaderSize = 12;
constexpr size_t kMaxLabel = 63;
constexpr size_t kMaxName = 253;
constexpr uint8_t kPointer = 0xC0;
constexpr uint16_t kClassInternet = 1;
constexpr uint16_t kTypeOptions = 41;
constexpr uint32_t kSmallestUdpSize = 512;
constexpr uint16_t kSignaturesWanted = 0x8000;

constexpr uint16_t kIsAnswer = 0x8000;
constexpr uint16_t kOperation = 0x7800;
constexpr uint16_t kTruncated = 0x0200;
constexpr uint16_t kRecursionDesired = 0x0100;
constexpr uint16_t kRecursionAvailable = 0x0080;
constexpr uint16_t kStatus = 0x000F;

struct Header {
  uint16_t id = 0;
  uint16_t flags = 0;
  uint16_t questions = 0;
  uint16_t answers = 0;
  uint16_t authorities = 0;
  uint16_t additions = 0;
};

struct Record {
  uint32_t type;
  uint32_t recordClass;
  uint32_t timeToLive;
  std::string_view data;
};

Header readHeader(WireReader& reader) {
  const auto field = [&] { return static_cast<uint16_t>(reader.number(2)); };
  return {field(), field(), field(), field(), field(), field()};
}

std::string encodeHeader(const Header& header) {
  return twoBytes(header.id) + twoBytes(header.flags) + twoBytes(header.questions) +
         twoBytes(header.answers) + twoBytes(header.authorities) + twoBytes(header.additions);
}

// The first name of a message has nothing before it to point to.
std::optional<Query> readQuestion(WireReader& reader) {
  Query query;
  for (std::string_view label = reader.counted(1); !label.empty(); label = reader.counted(1)) {
    if (label.size() > kMaxLabel || label.find('.') != std::string_view::npos) return std::nullopt;
    query.name.append(query.name.empty() ? "" : ".").append(label);
    if (query.name.size() > kMaxName) return std::nullopt;
  }
  query.type = reader.number(2);
  if (reader.number(2) != kClassInternet) return std::nullopt;
  return query;
}

std::string encodeQuestion(const Query& query) {
  std::string bytes;
  for (const std::string_view label : split(query.name, '.')) {
    if (!label.empty()) bytes.append(1, static_cast<char>(label.size())).append(label);
  }
  return bytes + '\0' + twoBytes(query.type) + twoBytes(kClassInternet);
}

Record readRecord(WireReader& reader) {
  uint32_t length = reader.number(1);
  for (; length != 0 && length < kPointer; length = reader.number(1)) reader.take(length);
  if (length != 0) reader.take(1);
  return {reader.number(2), reader.number(2), reader.number(4), reader.counted(2)};
}

std::string encodeMessage(const Query& query, uint16_t flags) {
  const bool extended = query.udpSize != 0;
  std::string bytes =
      encodeHeader({.id = query.id, .flags = flags, .questions = 1, .additions = extended}) +
      encodeQuestion(query);
  if (!extended) return bytes;
  return bytes + '\0' + twoBytes(kTypeOptions) + twoBytes(query.udpSize) + twoBytes(0) +
         twoBytes(query.wantsSignatures ? kSignaturesWanted : 0) + twoBytes(0);
}

uint16_t answerFlags(Status status) {
  return kIsAnswer | kRecursionDesired | kRecursionAvailable | static_cast<uint16_t>(status);
}

}  // namespace

std::optional<Query> parseQuery(std::string_view bytes) {
  WireReader reader(bytes);
  const Header header = readHeader(reader);
  if ((header.flags & (kIsAnswer | kOperation)) != 0 || header.questions != 1 ||
      header.answers != 0 || header.authorities != 0 || header.additions > 1) {
    return std::nullopt;
  }
  auto query = readQuestion(reader);
  if (!query) return std::nullopt;
  query->id = header.id;
  if (header.additions == 1) {
    const Record options = readRecord(reader);
    if (reader.failed() || options.type != kTypeOptions) return std::nullopt;
    query->udpSize = std::max(options.recordClass, kSmallestUdpSize);
    query->wantsSignatures = (options.timeToLive & kSignaturesWanted) != 0;
  }
  return query;
}

std::string encodeQuery(const Query& query) { return encodeMessage(query, kRecursionDesired); }

std::string emptyAnswer(const Query& query, Status status) {
  return encodeMessage(query, answerFlags(status));
}

std::string complaintAbout(std::string_view bytes) {
  WireReader reader(bytes);
  const Header header = readHeader(reader);
  if (reader.failed() || (header.flags & kIsAnswer) != 0) return {};
  return encodeHeader({.id = header.id, .flags = answerFlags(Status::Malformed)});
}

std::optional<Answer> parseAnswer(std::string_view bytes, const Query& query) {
  WireReader reader(bytes);
  const Header header = readHeader(reader);
  const auto question = readQuestion(reader);
  if (!question || header.id != query.id || (header.flags & kIsAnswer) == 0 ||
      header.questions != 1 || question->type != query.type ||
      lowerCase(question->name) != lowerCase(query.name)) {
    return std::nullopt;
  }
  Answer answer{.status = static_cast<Status>(header.flags & kStatus)};
  for (uint16_t index = 0; index < header.answers && !reader.failed(); ++index) {
    const Record record = readRecord(reader);
    if (record.type != kTypeA && record.type != kTypeAaaa) continue;
    if (const auto address = Address::fromBytes(record.data)) answer.addresses.push_back(*address);
  }
  if (reader.failed() && (header.flags & kTruncated) == 0) return std::nullopt;
  return answer;
}

std::string readdress(std::string answer, const Query& query) {
  const std::string question = encodeQuestion(query);
  answer.replace(0, 2, twoBytes(query.id));
  answer.replace(kHeaderSize, question.size(), question);
  return answer;
}

}  // namespace sandlot::egress::dns
