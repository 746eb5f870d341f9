// What envd's /files reads: multipart bodies, and the Range header.

#include "api/e2b/envd/multipart.h"

#include "api/range.h"
#include "target.h"

namespace sandlot::fuzz {
namespace {

namespace envd = api::e2b::envd;

struct FormPart {
  std::string name;
  std::string filename;
  std::string content;

  bool operator==(const FormPart&) const = default;
};

struct Form {
  std::vector<FormPart> wholeParts;
  std::optional<std::string> refusal;

  bool operator==(const Form&) const = default;
};

Form readForm(std::string_view contentType, const std::vector<std::string_view>& pieces) {
  Form form;
  std::optional<FormPart> open;
  form.refusal = refusalOf([&] {
    envd::MultipartParser parser(contentType);
    for (const std::string_view piece : pieces) {
      parser.feed(piece);
      while (const auto event = parser.next()) {
        const auto* begin = std::get_if<envd::PartBegin>(&*event);
        require(open.has_value() == (begin == nullptr), "each part ends before the next begins");
        if (begin != nullptr) {
          open = FormPart{begin->name, begin->filename};
        } else if (const auto* data = std::get_if<envd::PartData>(&*event)) {
          open->content += data->bytes;
        } else {
          form.wholeParts.push_back(*std::exchange(open, std::nullopt));
        }
      }
    }
    parser.finish();
    require(!open, "a whole body leaves no part open");
  });
  return form;
}

void checkAsUploadedFile(std::string_view content) {
  if (content.find("--edge") != std::string_view::npos) return;
  const std::string body = "--edge\r\nContent-Disposition: form-data; name=n; filename=f\r\n\r\n" +
                           std::string(content) + "\r\n--edge--\r\n";
  const Form expected{{{"n", "f", std::string(content)}}};
  require(readForm("multipart/form-data; boundary=edge", cutUp(body)) == expected,
          "a file arrives as it was sent");
}

void checkAsRange(std::string_view header) {
  for (const uint64_t size : {uint64_t{0}, uint64_t{1000}, UINT64_MAX}) {
    const auto range = api::parseRange(header, size);
    require(!range || (range->offset <= size && range->length <= size - range->offset),
            "a range lies within its file");
  }
}

// A header's value, a line feed and a body.
void checkMultipart(std::string_view input) {
  const std::string_view header = input.substr(0, input.find('\n'));
  const std::string_view body = input.substr(std::min(header.size() + 1, input.size()));
  require(readForm(header, {body}) == readForm(header, cutUp(body)), "cuts make no difference");
  checkAsUploadedFile(body);
  checkAsRange(header);
}

Inputs multipartSeeds() {
  return {
      "multipart/form-data; charset=utf-8; boundary=\"b\"\npreamble\r\n--b \t\r\n"
      "Content-Type: text/plain\r\n"
      "Content-Disposition: form-data; name=\"file\"; filename=\"a/%22b\\\"%0A\"\r\n\r\n"
      "one\r\n--bx\r\n--edg\r\n--b\r\ncontent-disposition: form-data; "
      "name=x\r\n\r\n\r\n--b--\r\nend",
      "bytes=10-2000", "bytes=-18446744073709551615"};
}

}  // namespace

const Target targets::multipart{checkMultipart, multipartSeeds};

}  // namespace sandlot::fuzz
