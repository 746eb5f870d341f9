#include "vmm/firecracker/api.h"

#include <fmt/format.h>

#include "base/text.h"
#include "base/unix_socket.h"
#include "base/watchdog.h"
#include "http/client.h"

namespace sandlot::vmm::firecracker {
namespace {

constexpr size_t kAnswerLimit = 64 << 10;

Task<std::shared_ptr<Stream>> alreadyDialled(std::shared_ptr<Stream> stream) { co_return stream; }

std::string faultIn(const std::string& body) {
  json::error_code error;
  const json::value answer = json::parse(body, error);
  const json::value* fault = answer.find_pointer("/fault_message", error);
  return fault != nullptr && fault->is_string() ? std::string(fault->get_string()) : body;
}

}  // namespace

Task<std::string> call(fs::path socket, Request request) {
  const auto stream = std::make_shared<FdStream>(connectUnix(socket));
  const Watchdog watchdog(after(request.patience), [&] { stream->close(); });
  http::Client client([&] { return alreadyDialled(stream); }, "localhost");
  http::RequestHead head{request.method, request.path};
  head.headers.set("Content-Type", "application/json");
  const std::string body = request.method == "GET" ? "" : json::serialize(request.body);
  const std::string name = request.method + " " + request.path;

  http::Response response;
  try {
    response = co_await client.fetch(head, body, kAnswerLimit);
  } catch (const Error& error) {
    const std::string why = watchdog.fired()
                                ? fmt::format(" for {} seconds", wholeSeconds(request.patience))
                                : fmt::format(": {}", error.what());
    throw Error(Code::Internal, fmt::format("Firecracker did not answer {}{}", name, why));
  }
  if (response.status / 100 == 2) co_return response.body;
  const std::string fault = faultIn(response.body);
  const bool diskFull = fault.find(fmt::format("os error {})", ENOSPC)) != std::string::npos;
  throw Error(diskFull ? Code::CapacityUnavailable : Code::Internal,
              fmt::format("Firecracker refused {}: {}", name, quote(fault, 512)))
      .with("refused_by", "firecracker");
}

bool isRefusal(const Error& error) { return !error.detail("refused_by").empty(); }

}  // namespace sandlot::vmm::firecracker
