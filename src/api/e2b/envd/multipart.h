#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>

namespace sandlot::api::e2b::envd {

struct PartBegin {
  std::string name;
  std::string filename;  // Whole, with its folders. Empty if it has none.
};
struct PartData {
  std::string bytes;
};
// The part is whole: the boundary after it has arrived.
struct PartEnd {};

// Takes multipart/form-data, cut anywhere. If next() is drained after each feed(), it keeps at most
// one part's headers and one feed. A broken body is Code::InvalidRequest.
class MultipartParser {
 public:
  using Event = std::variant<PartBegin, PartData, PartEnd>;

  static constexpr size_t kHeadersLimit = 32 << 10;

  // From the whole Content-Type header, which names the boundary.
  explicit MultipartParser(std::string_view contentType);

  void feed(std::string_view bytes);
  // Nothing until more has been fed.
  std::optional<Event> next();
  // Call it at the end of the input, once next() is drained.
  void finish() const;

 private:
  enum class State { Preamble, Headers, Content, Epilogue };

  std::string_view rest() const { return std::string_view(buffer_).substr(taken_); }
  std::string_view takeContent();
  bool takeBoundary();
  std::optional<Event> takeHeaders();

  std::string delimiter_;
  std::string buffer_ = "\r\n";  // So that the first boundary looks like any other.
  size_t taken_ = 0;
  State state_ = State::Preamble;
};

}  // namespace sandlot::api::e2b::envd
