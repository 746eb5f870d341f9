// The tools that read and write a file.

#include <fmt/format.h>

#include "api/mcp/handlers.h"
#include "base/crypto.h"
#include "base/text.h"

namespace sandlot::api::mcp {
namespace {

// A multiple of three, so that the base64 of all parts can be joined.
constexpr size_t kPartBytes = 48 << 10;

bool wantsBase64(const Field& arguments) {
  const Field encoding = arguments["encoding"];
  return encoding && encoding.choice(enumNames<bool>("text", "base64"));
}

Task<std::string> readPart(const Client& client, const Field& arguments, int64_t offset,
                           size_t length) {
  json::object request = pick(arguments, {"path", "user"});
  request["offset"] = offset;
  request["length"] = length;
  const std::string body = json::serialize(request);
  co_return co_await client.use(sandboxPathIn(arguments), "POST", "/files:read", body);
}

Task<Result> readImage(const Client& client, const Field& arguments) {
  const std::string bytes = co_await readPart(client, arguments, 0, kMaxImageBytes + 1);
  if (bytes.size() > kMaxImageBytes || imageTypeOf(bytes).empty()) {
    throw Error(Code::InvalidRequest,
                fmt::format("an image may have {} MiB at most; make a smaller one in the sandbox",
                            kMaxImageBytes >> 20));
  }
  Result result;
  result.addImage(bytes);
  co_return result;
}

}  // namespace

Task<Result> readSandboxFile(const Client& client, const Field& arguments) {
  const bool asBase64 = wantsBase64(arguments);
  const int64_t offset = arguments["offset"] ? arguments["offset"].integer(0, INT64_MAX) : 0;
  const std::string bytes = co_await readPart(client, arguments, offset, kPartBytes + 1);
  if (!asBase64 && offset == 0 && !imageTypeOf(bytes).empty()) {
    co_return co_await readImage(client, arguments);
  }
  if (bytes.empty()) co_return Result::ofText(offset == 0 ? "[it is empty]" : "[nothing follows]");
  if (!asBase64 && bytes.find('\0') != std::string::npos) {
    throw Error(Code::InvalidRequest, "the file is not text; read it with the encoding base64");
  }
  const bool goesOn = bytes.size() > kPartBytes;
  std::string_view part = std::string_view(bytes).substr(0, kPartBytes);
  if (goesOn && !asBase64) part = wholeCharacters(part);
  Result result = Result::ofText(asBase64 ? toBase64(part) : std::string(part));
  if (!asBase64 && validUtf8(part) != part) {
    result.addText("[bytes that are not UTF-8 were replaced; the encoding base64 keeps them]");
  }
  if (goesOn) {
    result.addText(fmt::format("[the file is cut here; read on from offset {}]",
                               offset + static_cast<int64_t>(part.size())));
  }
  co_return result;
}

Task<Result> writeSandboxFile(const Client& client, const Field& arguments) {
  const std::string sandbox = sandboxPathIn(arguments);
  std::string rest = "/files?path=" + http::percentEncode(arguments["path"].nonEmptyText(4095));
  if (const Field user = arguments["user"]) rest += "&user=" + http::percentEncode(user.text(256));
  const Field content = arguments["content"];
  const std::string bytes =
      wantsBase64(arguments) ? content.base64() : std::string(content.anyText());
  co_await client.use(sandbox, "PUT", rest, bytes);
  co_return Result::ofText(fmt::format("Wrote {} bytes.", bytes.size()));
}

}  // namespace sandlot::api::mcp
