// Dockerfiles, with their words and the names of their images, and .dockerignore.

#include "image/dockerfile/dockerfile.h"

#include "base/text.h"
#include "image/dockerfile/ignore.h"
#include "image/dockerfile/words.h"
#include "image/oci/reference.h"
#include "target.h"

namespace sandlot::fuzz {
namespace {

void checkAsImageName(std::string_view text) {
  image::Reference reference;
  if (refusalOf([&] { reference = image::Reference::parse(text); })) return;
  require((reference.registry + reference.repository + reference.tag).find_first_of("?#@% \\") ==
                  std::string::npos &&
              ("/" + reference.repository + "/").find("/../") == std::string::npos,
          "an image's name cannot change a URL");
  image::Reference shown;
  refusalOf([&] { shown = image::Reference::parse(reference.text()); });
  require(shown == reference, "the name that is shown means the same image");
}

// As the builder expands it.
std::string expanded(std::string_view word, char escape) {
  static const image::Variables variables{{"A", "one/two.tar.gz"}, {"EMPTY", ""}};
  image::ExpansionBudget budget;
  std::string result;
  return refusalOf([&] { result = image::expandWord(word, variables, budget, escape); })
      .value_or(result);
}

std::string describe(const image::Step& step, size_t stage, char escape) {
  require(validUtf8(step.title) == step.title, "a title can go into JSON");
  std::string text = step.title;
  if (const auto* run = std::get_if<image::RunStep>(&step.action)) {
    require(!run->arguments.empty(), "a command has a program");
    for (const std::string& argument : run->arguments) text += "\n" + argument;
    require(text.find('\0') == std::string::npos, "no argument holds a NUL");
  } else if (const auto* copy = std::get_if<image::CopyStep>(&step.action)) {
    const auto* from = std::get_if<image::FromStage>(&copy->from);
    require(from == nullptr || from->index < stage, "a copy is from an earlier stage");
    text += expanded(copy->destination, escape);
    if (const auto* file = std::get_if<image::InlineFile>(&copy->from)) {
      image::ExpansionBudget budget;
      refusalOf([&] { text += image::expandHeredoc(file->content, {{"A", "a"}}, budget); });
    }
  } else if (const auto* environment = std::get_if<image::EnvStep>(&step.action)) {
    for (const auto& [name, word] : environment->variables) text += name + expanded(word, escape);
  }
  return text;
}

// The plan, or the refusal.
std::string outcomeOf(std::string_view dockerfile) {
  static const image::DockerfileOptions options{
      .arguments = {{"GIVEN", "x y"}, {"http_proxy", "p"}}, .context = "upload"};
  image::BuildPlan plan;
  if (const auto refusal = refusalOf([&] { plan = image::planDockerfile(dockerfile, options); })) {
    return *refusal;
  }
  require(!plan.stages.empty(), "a plan has a stage");
  std::string text;
  for (size_t index = 0; index < plan.stages.size(); ++index) {
    const image::Stage& stage = plan.stages[index];
    const auto* parent = std::get_if<image::FromStage>(&stage.origin);
    require(parent == nullptr || parent->index < index, "a stage is built on an earlier one");
    for (const image::Step& step : stage.steps) text += describe(step, index, plan.escape);
  }
  return text;
}

std::string savedOnWindows(std::string_view text) {
  std::string saved = "\xEF\xBB\xBF";
  for (const char letter : text) saved.append(letter == '\n' ? "\r" : "").push_back(letter);
  return saved;
}

void checkAsIgnoreFile(std::string_view text) {
  refusalOf([&] {
    const image::IgnoreRules rules(text);
    require(!rules.ignores("src") || rules.ignores("src/a/b.log") || rules.mayKeepInside("src"),
            "a folder that is skipped holds nothing that is kept");
  });
}

void checkDockerfile(std::string_view input) {
  const std::string outcome = outcomeOf(input);
  if (!input.starts_with("\xEF") && input.find('\r') == std::string_view::npos) {
    require(outcome == outcomeOf(savedOnWindows(input)), "CRLF and a BOM make no difference");
  }
  checkAsImageName(input);
  checkAsIgnoreFile(input);
}

Inputs dockerfileSeeds() {
  return {R"(# syntax=docker/dockerfile:1
ARG BASE=debian GIVEN
FROM --platform=$BUILDPLATFORM ${BASE:-x}:12 AS build
ENV B="${A%%.*} \"q\"" C=${A//o/0}${EMPTY:+x}${A##*/} D='$A'${A?unset}
RUN --network=default make \
  # a comment
  all
SHELL ["/bin/bash", "-c"]
FROM build
COPY --from=0 --chown=1:2 --chmod=755 a* ["b"] /c/
COPY --from=other.test/image:1 ["a b", "$A"]
WORKDIR /w
USER me
CMD ["x"]
)",
          "# escape=`\nFROM scratch\nADD a `\n b\nENV A b c\nRUN [\"a\"]\n",
          "FROM a\nRUN <<-'END'\n\t#!/bin/sh\n\tEND\nCOPY <<A <<\"B\" /d/\n$A\\$\nA\nb\nB\n",
          "# ignored\nsrc\n!**/*.log\n/a/../[a-c]?/**\n",
          "docker.io/library/python:3",
          "[::1]:5000/team/app@sha256:" + std::string(64, 'a')};
}

}  // namespace

const Target targets::dockerfile{checkDockerfile, dockerfileSeeds};

}  // namespace sandlot::fuzz
