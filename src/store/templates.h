#pragma once

#include "base/json.h"
#include "store/database.h"

// Templates and their tags. The organization of a built-in one is empty.
namespace sandlot::store {

struct TemplateKey {
  std::string organizationId;
  std::string name;
};

struct Template {
  TemplateKey key;
  std::string description;
  // For sandboxes that bring none of their own. Neither is read here.
  std::optional<json::object> network;
  std::optional<json::object> autoLifecycle;
  Time createdAt;
  Time updatedAt;
};

// Inserts or replaces.
void saveTemplate(Transaction& transaction, const Template& record);
std::optional<Template> findTemplate(Transaction& transaction, const TemplateKey& key);
// The organization's own and the built-in ones, in order, beginning after `after`.
std::vector<std::string> templateNames(Transaction& transaction, const std::string& organizationId,
                                       const std::string& after, size_t limit);
int64_t countTemplates(Transaction& transaction, const std::string& organizationId);
// With its tags. What its releases' digests stand for stays until it is collected.
void deleteTemplate(Transaction& transaction, const TemplateKey& key);

// Makes the tag, or moves it.
void setTag(Transaction& transaction, const TemplateKey& key, const std::string& tag,
            const std::string& releaseId);
// False if there was none.
bool deleteTag(Transaction& transaction, const TemplateKey& key, const std::string& tag);
int64_t countTags(Transaction& transaction, const TemplateKey& key);

}  // namespace sandlot::store
