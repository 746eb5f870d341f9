#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

// The words of a Dockerfile. A word that is malformed throws Code::InvalidRequest.
namespace sandlot::image {

using Variables = std::map<std::string, std::string>;

// Bounds the memory and time that one plan's variables cost, however often they are used.
class ExpansionBudget {
 public:
  // Throws once 64 MiB have been spent.
  void spend(size_t bytes);
  // For a text that is kept by itself, which takes room even if it is empty.
  void keep(std::string_view text) { spend(sizeof(std::string) + text.size()); }

 private:
  size_t spent_ = 0;
};

// Removes quotes and escapes, and replaces $NAME, ${NAME} and ${NAME OPERATOR WORD}. The operators
// are the shell's: - + ? (each with or without a colon), # ## % %% / //. Spaces do not split it.
std::string expandWord(std::string_view word, const Variables& variables, ExpansionBudget& budget,
                       char escape = '\\');

// For a word that has no variables.
std::string unquoteWord(std::string_view word, char escape);

// As expandWord(), for a here-document, where quotes are ordinary characters.
std::string expandHeredoc(std::string_view text, const Variables& variables,
                          ExpansionBudget& budget);

// Throws if the word is malformed, whatever the variables hold.
void checkWord(std::string_view word, char escape);

// Splits at spaces that are not quoted or escaped. The words keep their quotes and escapes.
std::vector<std::string_view> splitWords(std::string_view text, char escape);

}  // namespace sandlot::image
