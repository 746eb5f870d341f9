#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

// The words of a Dockerfile. A word that is malformed throws Code::InvalidRequest.
namespace sandlot::image {

using Variables = std::map<std::string, std::string>;

// Removes quotes and escapes, and replaces $NAME, ${NAME} and ${NAME OPERATOR WORD}. The operators
// are the shell's: - + ? (each with or without a colon), # ## % %% / //. Spaces do not split it.
std::string expandWord(std::string_view word, const Variables& variables, char escape = '\\');

// Likewise for a here-document, where quotes are ordinary characters.
std::string expandHeredoc(std::string_view text, const Variables& variables);

// Throws if the word is malformed, whatever the variables hold.
void checkWord(std::string_view word, char escape);

// Splits at spaces that are not quoted or escaped. The words keep their quotes and escapes.
std::vector<std::string_view> splitWords(std::string_view text, char escape);

}  // namespace sandlot::image
