// The cursors of lists, and the base64 beneath them.

#include "api/cursor.h"
#include "base/crypto.h"
#include "target.h"

namespace sandlot::fuzz {
namespace {

constexpr size_t kLongestPosition = 1024;
constexpr std::string_view kIssuedPosition = "2030-01-01T00:00:00Z/sbx_1";

const api::Cursors& ourCursors() {
  static const api::Cursors cursors("secret", "org_1", "sandboxes");
  return cursors;
}

void checkAsCursor(std::string_view text) {
  static const std::string issued = ourCursors().encode(kIssuedPosition);
  std::string position;
  const auto refusal = refusalOf([&] { position = ourCursors().decode(text); });
  // The fuzzer sees what is compared inside the process, so it may learn a signature.
  require(refusal || ourCursors().encode(position) == text, "a position has one cursor");
  require(text != issued || position == kIssuedPosition, "an issued cursor is taken");
}

void checkAsPosition(std::string_view position) {
  static const api::Cursors otherTenant("secret", "org_2", "sandboxes");
  static const api::Cursors otherList("secret", "org_1", "templates");
  const std::string cursor = ourCursors().encode(position);
  require(ourCursors().decode(cursor) == position, "a position comes back");
  const api::Cursors& other = position.size() % 2 == 0 ? otherTenant : otherList;
  require(refusalOf([&] { other.decode(cursor); }).has_value(), "a cursor is for one list");
}

void checkAsBase64(std::string_view text) {
  require(fromBase64(toBase64(text)) == text, "bytes come back from base64");
  const auto bytes = fromBase64(text);
  if (!bytes) return;
  std::string plain(text.substr(0, text.find('=')));
  for (char& letter : plain) letter = letter == '+' ? '-' : letter == '/' ? '_' : letter;
  std::string again = toBase64Url(*bytes);
  // The last letter may have bits to spare.
  if (!again.empty() && again.size() % 4 != 0) again.back() = plain.back();
  require(again == plain, "no letter of base64 is passed over");
}

void checkCursors(std::string_view input) {
  checkAsCursor(input);
  checkAsPosition(input.substr(0, kLongestPosition));
  checkAsBase64(input);
}

Inputs cursorSeeds() { return {ourCursors().encode(kIssuedPosition), "+/-_QQ=="}; }

}  // namespace

const Target targets::cursors{checkCursors, cursorSeeds};

}  // namespace sandlot::fuzz
