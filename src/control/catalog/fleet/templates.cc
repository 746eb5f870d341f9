// The members of Templates that a fleet needs.

#include "control/templates.h"

#include <algorithm>

#include "base/ids.h"
#include "base/log.h"
#include "base/text.h"
#include "control/catalog/fleet/sweep.h"
#include "control/catalog/names.h"
#include "image/built_in.h"
#include "image/depot.h"
#include "store/builds.h"
#include "store/depot/files.h"
#include "store/depot/release_users.h"
#include "store/nodes.h"

namespace sandlot::control {
namespace {

constexpr std::string_view kTemplatesChannel = "templates";
constexpr Duration kInstallAgainAfter = 2s;

// While nodes of two versions run, the tag stays with the one that has it.
bool isLatestSpokenFor(store::Transaction& transaction, const store::TemplateKey& key) {
  const auto isUp = [&](const std::string& id) {
    const auto node = store::findNode(transaction, id);
    return node && !node->isLost;
  };
  return std::ranges::any_of(store::releasesOf(transaction, key), [&](const auto& release) {
    return release.tags.contains(std::string(kLatestTag)) &&
           std::ranges::any_of(store::ownersOfRelease(transaction, release.digest), isUp);
  });
}

Task<> obtainKernelAndAgent(image::Library& library) { co_await image::obtainBootFiles(library); }

}  // namespace

Templates::Templates(store::Database& database) : database_(database), installed_(true) {
  listenToOthers();
}

void Templates::joinFleet(std::string nodeId) {
  nodeId_ = std::move(nodeId);
  listenToOthers();
}

void Templates::listenToOthers() {
  speaker_ = newId("");
  database_.listen(std::string(kTemplatesChannel), [this](const std::string& payload) {
    const auto words = split(payload, ' ');
    if (words.size() < 3) return announce("", "");
    if (words[0] != speaker_) announce(std::string(words[1]), std::string(words[2]));
  });
}

void Templates::tellOthers(store::Transaction& transaction, const store::TemplateKey& key) const {
  if (speaker_.empty()) return;
  transaction.announce(kTemplatesChannel, speaker_ + " " + key.organizationId + " " + key.name);
}

// A node that starts during an outage waits it out.
Task<> Templates::installInFleet() {
  co_await database_.write([&](store::Transaction& transaction) {
    store::endReleaseUses(transaction, nodeId_, store::ReleaseUse::Own, {});
  });
  // So that a wrong setting shows at the start, and not at the first suspend.
  auto failure = co_await attempt(requireOwnBucket(*library_->depot()));
  for (bool isFirstTry = true;; isFirstTry = false) {
    if (failure && failure->code() != Code::ServiceUnavailable) throw Error(*failure);
    if (failure) log::warning("{}", failure->what());
    if (!isFirstTry) co_await sleepFor(kInstallAgainAfter);
    failure = co_await attempt(obtainKernelAndAgent(*library_));
    if (!failure) failure = co_await attempt(makeBuiltIn("base"));
    if (!failure) co_return;
  }
}

Task<> Templates::offerBuiltIn(image::Release release) {
  co_await secure(release);
  const store::TemplateKey key{"", release.name};
  const bool moved = co_await database_.write([&](store::Transaction& transaction) {
    const std::string id =
        store::addRelease(transaction, key, release.digest, release.toJson(), "");
    store::settleFiles(transaction, release.digest, release.layers);
    store::noteReleaseUse(transaction, nodeId_, release.digest, store::ReleaseUse::Own);
    if (isLatestSpokenFor(transaction, key)) return false;
    store::setTag(transaction, key, std::string(kLatestTag), id);
    tellOthers(transaction, key);
    return true;
  });
  if (moved) announce("", key.name);
}

Task<std::string> Templates::nodeOfBuild(std::string buildId) {
  const auto build = co_await database_.read(
      [&](store::Transaction& transaction) { return store::findBuild(transaction, buildId); });
  co_return build ? build->nodeId : std::string();
}

// Call it with `collecting_` held.
Task<> Templates::noteUse(std::string digest) {
  if (nodeId_.empty() || noted_.contains(digest)) co_return;
  co_await database_.write([&](store::Transaction& transaction) {
    if (!store::findReleaseDocument(transaction, digest)) {
      throw Error(Code::NotFound, "the release " + digest + " has been deleted");
    }
    store::noteReleaseUse(transaction, nodeId_, digest, store::ReleaseUse::Passing);
  });
  noted_.insert(digest);
}

Task<> Templates::secure(image::Release release) {
  if (!nodeId_.empty()) co_await library_->secure(release.digest, release.layers);
}

}  // namespace sandlot::control
