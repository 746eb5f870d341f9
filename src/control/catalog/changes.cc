// The members of Templates that change records.

#include <fmt/format.h>

#include "base/text.h"
#include "control/catalog/lookup.h"
#include "control/templates.h"
#include "store/depot/files.h"

namespace sandlot::control {
namespace {

constexpr int64_t kMaxTemplates = 10000;
constexpr int64_t kMaxTags = 1000;

void apply(const TemplateSettings& settings, store::Template& record) {
  record.description = settings.description.value_or(record.description);
  record.network = settings.network.value_or(record.network);
  record.autoLifecycle = settings.autoLifecycle.value_or(record.autoLifecycle);
  record.updatedAt = now();
}

void addTemplate(store::Transaction& transaction, const store::TemplateKey& key,
                 const TemplateSettings& settings) {
  if (isBuiltInTemplate(key.name) || store::findTemplate(transaction, key)) {
    throw Error(Code::Conflict,
                fmt::format("there is a template named {} already", quote(key.name)));
  }
  if (store::countTemplates(transaction, key.organizationId) >= kMaxTemplates) {
    throw Error(Code::QuotaExceeded,
                fmt::format("an organization may have {} templates; delete some", kMaxTemplates));
  }
  store::Template record{.key = key, .createdAt = now()};
  apply(settings, record);
  store::saveTemplate(transaction, record);
}

void setTags(store::Transaction& transaction, const store::TemplateKey& key,
             const std::vector<std::string>& tags, const std::string& releaseId) {
  for (const std::string& tag : checkedTags(tags)) store::setTag(transaction, key, tag, releaseId);
  if (store::countTags(transaction, key) > kMaxTags) {
    throw Error(Code::QuotaExceeded,
                fmt::format("a template may have {} tags; remove some", kMaxTags));
  }
}

}  // namespace

Task<> Templates::create(std::string organizationId, std::string name, TemplateSettings settings) {
  const store::TemplateKey key{organizationId, checkedTemplateName(name)};
  co_await database_.write(
      [&](store::Transaction& transaction) { addTemplate(transaction, key, settings); });
}

Task<> Templates::update(std::string organizationId, std::string name, TemplateSettings settings) {
  const auto reference = TemplateReference::parse(name);
  co_await database_.write([&](store::Transaction& transaction) {
    store::Template record = requireOwnTemplate(transaction, organizationId, reference);
    apply(settings, record);
    store::saveTemplate(transaction, record);
    tellOthers(transaction, record.key);
  });
  announce(organizationId, reference.name);
}

Task<> Templates::remove(std::string organizationId, std::string name) {
  const auto reference = TemplateReference::parse(name);
  co_await database_.write(
      [&](store::Transaction& transaction) {
        const store::Template record = requireOwnTemplate(transaction, organizationId, reference);
        store::deleteTemplate(transaction, record.key);
        tellOthers(transaction, record.key);
      },
      Durability::PowerCut, store::Need::Essential);
  announce(organizationId, reference.name);
}

Task<> Templates::publish(std::string organizationId, image::Release release,
                          std::vector<std::string> tags, std::string buildId,
                          std::function<void(store::Transaction&)> also) {
  const store::TemplateKey key{organizationId, release.name};
  usedAt_[release.digest] = Deadline::clock::now();
  co_await secure(release);
  co_await database_.write([&](store::Transaction& transaction) {
    if (!store::findTemplate(transaction, key)) addTemplate(transaction, key, TemplateSettings());
    setTags(transaction, key, tags,
            store::addRelease(transaction, key, release.digest, release.toJson(), buildId));
    if (!nodeId_.empty()) store::settleFiles(transaction, release.digest, release.layers);
    also(transaction);
    tellOthers(transaction, key);
  });
  announce(organizationId, key.name);
}

Task<store::Release> Templates::tag(std::string organizationId, std::string reference,
                                    std::vector<std::string> tags) {
  const auto target = TemplateReference::parse(reference);
  auto tagged = co_await database_.write([&](store::Transaction& transaction) {
    const store::Template record = requireOwnTemplate(transaction, organizationId, target);
    store::Release release = requireRelease(transaction, record.key, target);
    setTags(transaction, record.key, tags, release.id);
    tellOthers(transaction, record.key);
    return release;
  });
  announce(organizationId, target.name);
  co_return tagged;
}

Task<size_t> Templates::untag(std::string organizationId, std::string name,
                              std::vector<std::string> tags) {
  const auto reference = TemplateReference::parse(name);
  const size_t removed = co_await database_.write(
      [&](store::Transaction& transaction) {
        const store::Template record = requireOwnTemplate(transaction, organizationId, reference);
        size_t count = 0;
        for (const std::string& tag : checkedTags(tags)) {
          if (store::deleteTag(transaction, record.key, tag)) ++count;
        }
        tellOthers(transaction, record.key);
        return count;
      },
      Durability::PowerCut, store::Need::Essential);
  announce(organizationId, reference.name);
  co_return removed;
}

}  // namespace sandlot::control
