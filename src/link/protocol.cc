#include "link/protocol.h"

#include "base/text.h"

namespace sandlot::link {
namespace {

constexpr char kResult = 0;
constexpr char kFailure = 1;
constexpr size_t kMaxFailureText = 1024;
constexpr int kMaxSystemError = 4095;

struct Failure {
  std::string_view code;
  std::string_view message;
  int systemError = 0;
  std::string_view field;
};
SANDLOT_MESSAGE(Failure, m.code, m.message, m.systemError, m.field)

// A guest must not be able to tell a client that, say, its key or its quota is at fault.
Code permittedCode(std::string_view name) {
  for (const Code code : {Code::InvalidRequest, Code::Forbidden, Code::NotFound, Code::Conflict,
                          Code::FailedPrecondition, Code::RateLimited, Code::CapacityUnavailable,
                          Code::ServiceUnavailable}) {
    if (kCodeNames[code] == name) return code;
  }
  return Code::Internal;
}

std::string printable(std::string_view bytes) {
  std::string text = validUtf8(bytes.substr(0, kMaxFailureText));
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter < 0x20 || letter == 0x7F; }, ' ');
  return text;
}

}  // namespace

void throwMalformed() {
  throw Error(Code::Internal, "a message on the sandbox's link is malformed");
}

std::string packResult(std::string body) {
  body += kResult;
  return body;
}

std::array<SharedBytes, 3> packOutput(uint64_t sequence, OutputKind kind, SharedBytes bytes) {
  // The bytes are the last field, so this ends in their length.
  std::string head = encode(OutputMessage{.sequence = sequence, .kind = kind});
  head.pop_back();
  protozero::write_varint(std::back_inserter(head), bytes.view.size());
  return {SharedBytes::of(std::move(head)), std::move(bytes), {nullptr, {&kResult, 1}}};
}

std::string packFailure(const Error& error) {
  const Failure failure{kCodeNames[error.code()], error.what(), error.systemError(),
                        error.detail("field")};
  return encode(failure) + kFailure;
}

std::string unpackReply(std::string reply) {
  if (reply.empty()) throwMalformed();
  const char kind = reply.back();
  reply.pop_back();
  if (kind == kResult) return reply;
  const auto failure = decode<Failure>(reply);
  const Error error(permittedCode(failure.code), printable(failure.message),
                    std::clamp(failure.systemError, 0, kMaxSystemError));
  throw failure.field.empty() ? error : error.with("field", printable(failure.field));
}

}  // namespace sandlot::link
