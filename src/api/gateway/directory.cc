#include "api/gateway/directory.h"

#include <algorithm>

#include "api/e2b/destination.h"
#include "api/e2b/envd/signature.h"
#include "base/defer.h"
#include "control/fleet/fleet.h"
#include "store/sandbox_ids.h"

namespace sandlot::api::gateway {
namespace {

constexpr size_t kMaxRemembered = 65536;
constexpr size_t kSignersPerPage = 2048;
constexpr size_t kMaxSearchers = 256;

Task<std::string> signerAmong(const Services& services, const e2b::envd::Signature& signature,
                              const std::vector<std::string>& ids) {
  co_return co_await offload([&] {
    const auto found = std::ranges::find_if(ids, [&](const std::string& id) {
      return signature.isMadeWith(e2b::envdToken(services, id));
    });
    return found == ids.end() ? std::string() : *found;
  });
}

}  // namespace

Directory::Directory(const Services& services)
    : services_(services),
      database_(*services.database),
      places_(kMaxRemembered),
      sandboxIds_(kMaxRemembered) {}

Task<std::string> Directory::sandboxOf(const Subject& subject, const http::Exchange& exchange) {
  if (subject.kind == Subject::Kind::Sandbox) co_return subject.id;
  if (subject.kind == Subject::Kind::SignedUrl) co_return co_await signerOf(exchange);
  if (const auto known = sandboxIds_.find(subject.id)) co_return *known;
  std::string id = co_await readSandboxOf(subject);
  if (!id.empty()) sandboxIds_.put(subject.id, id);
  co_return id;
}

Task<std::optional<Place>> Directory::locate(std::string sandboxId) {
  const auto found = co_await services_.fleet->locate(sandboxId);
  if (!found) {
    places_.erase(sandboxId);
    co_return std::nullopt;
  }
  Place place{found->node.id, found->node.url, found->epoch, found->node.isLost};
  places_.put(std::move(sandboxId), place);
  co_return place;
}

Task<std::string> Directory::readSandboxOf(const Subject& subject) {
  co_return co_await database_.read([&](store::Transaction& transaction) {
    if (subject.kind == Subject::Kind::Operation) {
      const auto operation = store::findOperation(transaction, subject.id);
      return operation ? operation->sandboxId : std::string();
    }
    const auto session = store::findSession(transaction, subject.id);
    return session ? session->sandboxId : std::string();
  });
}

// Only trying each sandbox's token tells whose a signature is. Anybody can ask for that, so
// searches of the whole fleet take turns.
Task<std::string> Directory::signerOf(const http::Exchange& exchange) {
  const auto signature = e2b::envd::Signature::of(exchange.method(), exchange.target()).value();
  if (searchers_ >= kMaxSearchers) {
    throw Error(Code::RateLimited,
                "too many signed URLs are being checked; try again, or name the sandbox in the "
                "URL's host");
  }
  ++searchers_;
  const Defer leave([this] { --searchers_; });
  std::vector<std::string> ids = places_.newestKeys(kSignersPerPage);
  std::string signer = co_await signerAmong(services_, signature, ids);
  if (!signer.empty()) co_return signer;
  const auto turn = co_await searching_.lock();
  for (std::string last; signer.empty(); last = ids.back()) {
    ids = co_await database_.read([&](store::Transaction& transaction) {
      return store::undeletedSandboxIds(transaction, last, kSignersPerPage);
    });
    if (ids.empty()) break;
    signer = co_await signerAmong(services_, signature, ids);
  }
  co_return signer;
}

}  // namespace sandlot::api::gateway
