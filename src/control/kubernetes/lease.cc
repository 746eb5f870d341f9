#include "control/kubernetes/lease.h"

#include <fmt/format.h>

#include "control/kubernetes/backoff.h"

namespace sandlot::control::kubernetes {
namespace {

constexpr const char* kLeaseName = "sandlot-controller";
constexpr Duration kLeaseDuration = 15s;
constexpr Duration kRenewWithin = 10s;
constexpr Duration kLeasePoll = 2s;

Duration timeUntil(Deadline deadline) {
  return std::chrono::duration_cast<Duration>(deadline - Deadline::clock::now());
}

json::object& specOf(json::value& lease) {
  json::value& spec = lease.as_object()["spec"];
  return spec.is_object() ? spec.get_object() : spec.emplace_object();
}

}  // namespace

Lease::Lease(Peer& server, const std::string& namespaceName, std::string holder)
    : server_(server),
      collection_(fmt::format("/apis/coordination.k8s.io/v1/namespaces/{}/leases",
                              http::percentEncode(namespaceName))),
      path_(collection_ + "/" + kLeaseName),
      holder_(std::move(holder)) {}

Task<> Lease::acquire(std::stop_token stop) {
  Backoff failures("take the Kubernetes Lease");
  while (!stop.stop_requested()) {
    try {
      const bool isOurs = co_await claim(after(kRenewWithin), stop);
      if (isOurs) co_return;
      failures.reset();
    } catch (const std::exception&) {
      if (!stop.stop_requested()) failures.complain(Error::current());
    }
    co_await rest(kLeasePoll, stop);
  }
}

Task<> Lease::hold(std::stop_token stop) {
  Backoff failures("renew the Kubernetes Lease");
  while (true) {
    co_await rest(std::min(kLeasePoll, timeUntil(renewedAt_ + kRenewWithin)), stop);
    const Deadline deadline = renewedAt_ + kRenewWithin;
    if (stop.stop_requested() || Deadline::clock::now() >= deadline) co_return;
    try {
      // Half the time, so that a dead connection leaves enough for a new one.
      const bool isOurs = co_await claim(std::min(deadline, after(kRenewWithin / 2)), stop);
      if (!isOurs) co_return;
      failures.reset();
    } catch (const std::exception&) {
      if (!stop.stop_requested()) failures.complain(Error::current());
    }
  }
}

Task<> Lease::release(std::stop_token stop) {
  Request request{.method = "PUT", .target = path_};
  request.body = co_await read(after(kRenewWithin), stop);
  if (textAt(request.body, "/spec/holderIdentity") != holder_) co_return;
  specOf(request.body)["holderIdentity"] = "";
  co_await server_.send(request, stop);
}

Task<bool> Lease::claim(Deadline deadline, std::stop_token stop) {
  const Deadline began = Deadline::clock::now();
  Request request{.method = "PUT", .target = path_};
  request.body = co_await read(deadline, stop);
  if (isAnothers(request.body)) co_return false;
  const bool isNew = request.body.is_null();
  if (isNew) {
    request = {.method = "POST", .target = collection_};
    request.body.emplace_object()["metadata"].emplace_object()["name"] = kLeaseName;
  }
  const int64_t transitions = numberAt(request.body, "/spec/leaseTransitions");
  json::object& spec = specOf(request.body);
  if (textAt(request.body, "/spec/holderIdentity") != holder_) {
    spec["holderIdentity"] = holder_;
    spec["acquireTime"] = formatTime(now());
    spec["leaseTransitions"] = isNew ? 0 : transitions + 1;
  }
  spec["leaseDurationSeconds"] = wholeSeconds(kLeaseDuration);
  spec["renewTime"] = formatTime(now());
  request.patience = timeUntil(deadline);
  try {
    co_await server_.send(request, stop);
  } catch (const Error& error) {
    if (error.code() != Code::Conflict) throw;
    co_return false;
  }
  renewedAt_ = began;
  co_return true;
}

// Null if there is none.
Task<json::value> Lease::read(Deadline deadline, std::stop_token stop) {
  const Request request{.target = path_, .patience = timeUntil(deadline)};
  try {
    co_return co_await server_.send(request, stop);
  } catch (const Error& error) {
    if (error.code() != Code::NotFound) throw;
  }
  co_return json::value();
}

bool Lease::isAnothers(const json::value& lease) {
  const std::string version = textAt(lease, "/metadata/resourceVersion");
  if (std::exchange(seenVersion_, version) != version) seenSince_ = Deadline::clock::now();
  const std::string holder = textAt(lease, "/spec/holderIdentity");
  const Duration duration = 1s * numberAt(lease, "/spec/leaseDurationSeconds");
  return !holder.empty() && holder != holder_ && Deadline::clock::now() < seenSince_ + duration;
}

}  // namespace sandlot::control::kubernetes
