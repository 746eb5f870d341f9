#include "link/host/export.h"

#include "link/host/caller.h"

namespace sandlot::link {
namespace {

constexpr size_t kBatchBytes = 1 << 20;
constexpr size_t kBatchPieces = 4096;

Task<> receivePieces(Call call, PieceSink sink) {
  const auto channel = co_await begin(call);
  channel->finish();
  for (bool more = true; more;) {
    std::vector<std::string> pieces;
    for (size_t size = 0; more && size < kBatchBytes && pieces.size() < kBatchPieces;) {
      auto piece = co_await nextResult(*channel, kNever);
      more = piece.has_value();
      if (more) size += pieces.emplace_back(std::move(*piece)).size();
    }
    if (!pieces.empty()) co_await sink(std::move(pieces));
  }
}

}  // namespace

Task<> exportChanges(Agent agent, ExportScope scope, PieceSink sink) {
  return receivePieces(makeCall(agent, Method::ExportChanges, ExportChangesRequest{scope}),
                       std::move(sink));
}

Task<> exportPaths(Agent agent, std::vector<std::string> patterns, PieceSink sink) {
  return receivePieces(
      makeCall(agent, Method::ExportPaths, ExportPathsRequest{std::move(patterns)}),
      std::move(sink));
}

Task<> importTree(Agent agent, ImportRequest request, PieceSource source) {
  const Call call = makeCall(agent, Method::ImportArchive, request);
  const auto channel = co_await begin(call);
  while (true) {
    std::vector<std::string> pieces = co_await source();
    if (pieces.empty()) break;
    for (std::string& piece : pieces) co_await channel->send(std::move(piece));
  }
  channel->finish();
  const auto result = co_await nextResult(*channel, kNever);
  if (!result) throwMalformed();
}

}  // namespace sandlot::link
