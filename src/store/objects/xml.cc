#include "store/objects/xml.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace sandlot::store {

std::vector<std::string_view> xmlElements(std::string_view xml, std::string_view name) {
  const std::string open = fmt::format("<{}>", name);
  const std::string close = fmt::format("</{}>", name);
  std::vector<std::string_view> found;
  for (size_t start = xml.find(open); start != std::string_view::npos; start = xml.find(open)) {
    xml.remove_prefix(start + open.size());
    found.push_back(xml.substr(0, xml.find(close)));
  }
  return found;
}

std::string xmlText(std::string_view xml, std::string_view name) {
  static constexpr std::pair<std::string_view, char> kEntities[] = {
      {"&amp;", '&'}, {"&lt;", '<'},    {"&gt;", '>'},  {"&quot;", '"'},
      {"&#34;", '"'}, {"&apos;", '\''}, {"&#39;", '\''}};
  const auto elements = xmlElements(xml, name);
  std::string text;
  for (std::string_view rest = elements.empty() ? std::string_view() : elements[0];
       !rest.empty();) {
    const auto* entity = std::ranges::find_if(
        kEntities, [&](const auto& known) { return rest.starts_with(known.first); });
    const bool isEntity = entity != std::end(kEntities);
    text += isEntity ? entity->second : rest[0];
    rest.remove_prefix(isEntity ? entity->first.size() : 1);
  }
  return text;
}

}  // namespace sandlot::store
