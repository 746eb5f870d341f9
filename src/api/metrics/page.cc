// The page that Prometheus scrapes.

#include "api/metrics/metrics.h"
#include "api/metrics/routes.h"
#include "api/native/handlers.h"
#include "base/metrics.h"
#include "node/node.h"
#include "store/census.h"
#include "store/nodes.h"

namespace sandlot::api {
namespace {

using metrics::Readings;
using metrics::renderGauge;

constexpr std::string_view kPrometheusText = "text/plain; version=0.0.4; charset=utf-8";
constexpr int64_t kBytesInMib = 1 << 20;

std::string renderOne(std::string_view name, std::string_view help, int64_t value) {
  return renderGauge(name, help, {{metrics::Labels(), value}});
}

std::string renderNode(const store::NodeReport& report) {
  Readings pooled;
  Readings wanted;
  for (const store::PoolReport& pool : report.pools) {
    pooled[{{"pool", pool.id}, {"state", "ready"}}] = pool.ready;
    pooled[{{"pool", pool.id}, {"state", "warming"}}] = pool.warming;
    wanted[{{"pool", pool.id}}] = pool.target;
  }
  return renderOne("sandlot_node_memory_bytes", "The memory that this node may promise in all.",
                   report.memoryMib * kBytesInMib) +
         renderOne("sandlot_node_free_memory_bytes", "What is left of that for new sandboxes.",
                   report.freeMemoryMib * kBytesInMib) +
         renderOne("sandlot_node_vms", "The VMs of sandboxes on this node.", report.vms) +
         renderGauge("sandlot_pool_vms", "The VMs in this node's warm pools.", pooled) +
         renderGauge("sandlot_pool_target_vms", "How many each pool should have.", wanted);
}

std::string renderNodeCounts(const std::vector<store::Node>& nodes) {
  Readings counts;
  for (const char* state : {"ready", "cordoned", "draining", "stopping", "lost", "terminated"}) {
    counts[{{"state", state}}] = 0;
  }
  for (const store::Node& node : nodes) {
    ++counts[{{"state", std::string(node.state() == "stopped" ? "stopping" : node.state())}}];
  }
  return renderGauge("sandlot_nodes", "The fleet's nodes.", counts);
}

std::string renderRecords(store::Transaction& transaction, bool isFleet) {
  Readings sandboxes;
  for (const auto& [state, count] : store::countSandboxesByState(transaction)) {
    sandboxes[{{"state", std::string(store::kStateNames[state])}}] = count;
  }
  return renderGauge("sandlot_sandboxes", "The sandboxes of all organizations.", sandboxes) +
         renderOne("sandlot_operations_unfinished", "Operations that are queued or running.",
                   store::countUnfinishedOperations(transaction)) +
         (isFleet ? renderNodeCounts(store::listNodes(transaction)) : "");
}

// The rest of the page matters most just when the database is down.
Task<std::string> recordsIfReadable(const Services& services) {
  try {
    co_return co_await services.database->read([&](store::Transaction& transaction) {
      return renderRecords(transaction, services.fleet != nullptr);
    });
  } catch (const Error& error) {
    if (error.code() != Code::ServiceUnavailable) throw;
  }
  co_return "";
}

Task<Reply> renderPage(const Services& services, bool withRecords) {
  Reply reply{200, std::string(kPrometheusText)};
  if (withRecords) reply.body = co_await recordsIfReadable(services);
  if (services.node != nullptr) reply.body += renderNode(services.node->report());
  reply.body +=
      renderGauge("sandlot_build_info", "Always 1.", {{{{"version", SANDLOT_VERSION}}, 1}});
  reply.body += metrics::Family::renderAll();
  co_return reply;
}

Task<Reply> getMetricsPage(const Call& call) { return renderPage(call.services, true); }

Task<> serveMetrics(std::shared_ptr<const Services> services, bool servesClients,
                    http::Exchange& exchange) {
  const std::string& path = exchange.target().path;
  const Call call{*services, exchange};
  Reply reply = textReply(404, "this listener has only /metrics, /healthz and /readyz");
  if (exchange.method() != "GET" && exchange.method() != "HEAD") {
    exchange.responseHeaders().set("Allow", "GET, HEAD");
    reply = textReply(405, "this listener takes only GET and HEAD");
  } else if (path == "/metrics") {
    reply = co_await renderPage(*services, servesClients);
  } else if (path == "/healthz") {
    reply = co_await native::getHealth(call);
  } else if (path == "/readyz") {
    reply = co_await native::getReadiness(call);
  }
  co_await send(exchange, std::move(reply));
}

}  // namespace

void addMetricsRoutes(Router& router) {
  static constexpr Route kRoutes[] = {
      {"GET", "/metrics", Needs::Operator, IdempotencyKey::Unused, getMetricsPage}};
  addRoutes(router, kRoutes);
}

http::Handler metricsHandler(Services services, bool servesClients) {
  return [shared = std::make_shared<const Services>(std::move(services)), servesClients](
             http::Exchange& exchange) { return serveMetrics(shared, servesClients, exchange); };
}

}  // namespace sandlot::api
