#include "store/templates.h"

#include "store/rows.h"

namespace sandlot::store {
namespace {

const std::string kKey = " WHERE organization_id = $1 AND name = $2";

std::optional<json::object> objectAt(const json::value& document, std::string_view key) {
  const json::object* object = document.at(key).if_object();
  return object != nullptr ? std::optional(*object) : std::nullopt;
}

void noteChange(Transaction& transaction, const TemplateKey& key) {
  transaction.run("UPDATE templates SET updated_at = $3" + kKey,
                  {key.organizationId, key.name, now()});
}

}  // namespace

void saveTemplate(Transaction& transaction, const Template& record) {
  json::object document{
      {"description", record.description}, {"network", nullptr}, {"auto_lifecycle", nullptr}};
  if (record.network) document["network"] = *record.network;
  if (record.autoLifecycle) document["auto_lifecycle"] = *record.autoLifecycle;
  transaction.run(
      "INSERT INTO templates VALUES ($1, $2, $3, $4, $5) ON CONFLICT (organization_id, name) "
      "DO UPDATE SET updated_at = $4, document = $5",
      {record.key.organizationId, record.key.name, record.createdAt, record.updatedAt,
       json::serialize(document)});
}

std::optional<Template> findTemplate(Transaction& transaction, const TemplateKey& key) {
  const auto rows = transaction.run("SELECT created_at, updated_at, document FROM templates" + kKey,
                                    {key.organizationId, key.name});
  if (rows.empty()) return std::nullopt;
  const json::value document = json::parse(rows[0][2].text());
  return Template{.key = key,
                  .description = getText(document, "description"),
                  .network = objectAt(document, "network"),
                  .autoLifecycle = objectAt(document, "auto_lifecycle"),
                  .createdAt = rows[0][0].time(),
                  .updatedAt = rows[0][1].time()};
}

std::vector<std::string> templateNames(Transaction& transaction, const std::string& organizationId,
                                       const std::string& after, size_t limit) {
  return firstColumn(
      transaction.run("SELECT DISTINCT name FROM templates WHERE organization_id IN ('', $1) "
                      "AND name > $2 ORDER BY name LIMIT $3",
                      {organizationId, after, static_cast<int64_t>(limit)}));
}

int64_t countTemplates(Transaction& transaction, const std::string& organizationId) {
  const auto rows = transaction.run("SELECT COUNT(*) FROM templates WHERE organization_id = $1",
                                    {organizationId});
  return rows[0][0].number();
}

void deleteTemplate(Transaction& transaction, const TemplateKey& key) {
  transaction.run("DELETE FROM templates" + kKey, {key.organizationId, key.name});
}

void setTag(Transaction& transaction, const TemplateKey& key, const std::string& tag,
            const std::string& releaseId) {
  const auto same =
      transaction.run("SELECT 1 FROM template_tags" + kKey + " AND tag = $3 AND release_id = $4",
                      {key.organizationId, key.name, tag, releaseId});
  if (!same.empty()) return;
  deleteTag(transaction, key, tag);
  transaction.run("INSERT INTO template_tags VALUES ($1, $2, $3, $4, $5)",
                  {key.organizationId, key.name, tag, releaseId, now()});
  noteChange(transaction, key);
}

bool deleteTag(Transaction& transaction, const TemplateKey& key, const std::string& tag) {
  const auto rows =
      transaction.run("DELETE FROM template_tags" + kKey + " AND tag = $3 RETURNING release_id",
                      {key.organizationId, key.name, tag});
  if (rows.empty()) return false;
  transaction.run("UPDATE template_releases SET wanted_at = $2 WHERE id = $1", {rows[0][0], now()});
  noteChange(transaction, key);
  return true;
}

int64_t countTags(Transaction& transaction, const TemplateKey& key) {
  const auto rows =
      transaction.run("SELECT COUNT(*) FROM template_tags" + kKey, {key.organizationId, key.name});
  return rows[0][0].number();
}

}  // namespace sandlot::store
