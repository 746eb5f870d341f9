#include "image/dockerfile/dockerfile.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/error.h"
#include "image/dockerfile/ignore.h"
#include "image/dockerfile/words.h"

namespace sandlot::image {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Lines = std::vector<std::string>;

struct Describe {
  std::string operator()(const FromScratch&) const { return "scratch"; }
  std::string operator()(const FromImage& from) const { return "image " + from.reference; }
  std::string operator()(const FromStage& from) const { return fmt::format("#{}", from.index); }
  std::string operator()(const UploadedFiles& from) const { return from.upload; }
  std::string operator()(const InlineFile& from) const {
    return fmt::format("{}{}={}", from.expands ? "$" : "", from.name, from.content);
  }
  std::string operator()(const RunStep& step) const {
    return fmt::format("run {}", fmt::join(step.arguments, "|"));
  }
  std::string operator()(const CopyStep& step) const {
    return fmt::format("{} {} [{}] {} {}/{}", step.unpacks ? "add" : "copy",
                       std::visit(*this, step.from), fmt::join(step.sources, "|"), step.destination,
                       step.owner, step.mode);
  }
  std::string operator()(const EnvStep& step) const {
    std::string text = "env";
    for (const auto& [name, word] : step.variables) text += fmt::format(" {}=<{}>", name, word);
    return text;
  }
  std::string operator()(const ArgStep& step) const {
    return fmt::format("arg {} {} {}", step.name, step.value.value_or("-"),
                       step.fallback.value_or("-"));
  }
  std::string operator()(const WorkdirStep& step) const { return "workdir " + step.path; }
  std::string operator()(const UserStep& step) const { return "user " + step.name; }
  std::string operator()(const auto&) const { return "unexpected"; }
};

Lines planOf(std::string_view text, DockerfileOptions options = {.context = "context"}) {
  Lines lines;
  for (const Stage& stage : planDockerfile(text, options).stages) {
    lines.push_back(std::visit(Describe(), stage.origin));
    for (const Step& step : stage.steps) lines.push_back(std::visit(Describe(), step.action));
  }
  return lines;
}

std::string refusalOf(std::string_view text, DockerfileOptions options = {.context = "context"}) {
  try {
    planDockerfile(text, options);
  } catch (const Error& error) {
    return error.what();
  }
  return "planned";
}

TEST(Dockerfile, ReadsEachForm) {
  EXPECT_THAT(planOf(R"(FROM debian:12
ENV A=1 "B"="two words" C=
ENV OLD  a  b
WORKDIR /my app
USER app:staff
RUN echo "a # b"
RUN ["a", "b c"]
RUN [ -d /x ] || true
SHELL ["bash", "-ec"]
RUN x
COPY --chown=1:2 --chmod=755 --link a b* /c/
ADD ["a b.tar", "."]
)"),
              ElementsAre("image debian:12", "env A=<1> B=<\"two words\"> C=<>", "env OLD=<a  b>",
                          "workdir /my app", "user app:staff", "run /bin/sh|-c|echo \"a # b\"",
                          "run a|b c", "run /bin/sh|-c|[ -d /x ] || true", "run bash|-ec|x",
                          "copy context [a|b*] /c/ 1:2/755", "add context [a b.tar] . /"));
}

TEST(Dockerfile, IsTheSameHoweverItWasSaved) {
  const Lines plain = planOf("FROM a AS b\nRUN x &&  y\nCOPY <<E /f\n#z\nE\nFROM b\n");
  for (const char* text : {
           "FROM a AS b\r\nRUN x && \\\r\n y\r\nCOPY <<E /f\r\n#z\r\nE\r\nFROM b\r\n",
           "FROM a AS b\rRUN x && \\\r y\rCOPY <<E /f\r#z\rE\rFROM b",
           "\xEF\xBB\xBF# escape=`\nFROM a AS b\nRUN x && `\n y\nCOPY <<E /f\n#z\nE\nFROM b",
           "from a as B\n\n  run\tx &&  y \ncopy <<E /f\n#z\nE\nFrom b \\\n",
           "# c\nFROM a AS b\nRUN x && \\ \t\n  # why \\\n\n y\nCOPY <<E /f\n#z\nE\nFROM b\n",
       }) {
    EXPECT_EQ(planOf(text), plain) << text;
  }
}

TEST(Dockerfile, ArgumentsReachWhereDockerLetsThem) {
  const char* text = R"(ARG V=1 W=w
ARG IMAGE=python:${V}-$TARGETARCH
FROM --platform=$BUILDPLATFORM $IMAGE
ARG V W=own TARGETOS UNSET
)";
  const DockerfileOptions options{.arguments = {{"V", "3"}, {"no_proxy", "x"}, {"TYPO", ""}}};
  EXPECT_THAT(planOf(text, options),
              ElementsAre("image python:3-amd64", "arg no_proxy x -", "arg V 3 -", "arg W - own",
                          "arg TARGETOS linux -", "arg UNSET - -"));
  EXPECT_THAT(planDockerfile(text, options).warnings, ElementsAre(HasSubstr("TYPO")));
}

TEST(Dockerfile, StagesAreFoundByNameOrNumber) {
  const char* text = R"(FROM a AS Build
SHELL ["bash", "-c"]
COPY --from=tools /x /x
FROM scratch AS slim
COPY --from=0 /y /y
FROM build
COPY --from=SLIM /z /z
RUN z
)";
  EXPECT_THAT(planOf(text),
              ElementsAre("image tools", "image a", "copy #0 [/x] /x /", "scratch",
                          "copy #1 [/y] /y /", "#1", "copy #2 [/z] /z /", "run bash|-c|z"));
  EXPECT_EQ(planOf(text, {.target = "slim"}).back(), "copy #1 [/y] /y /");
  EXPECT_THAT(refusalOf(text, {.target = "fat"}), HasSubstr("no stage 'fat'"));
}

TEST(Dockerfile, ReadsHereDocuments) {
  const Lines plan = planOf(
      "FROM a\nRUN <<EOF\nx \\\n\n# y\nEOF\nRUN cat <<-'A' >a && cat << B\n\t$a\n\tA\nb\nB\n"
      "RUN echo $(( 1 << 2 )) '<<X'\nCOPY <<a <<\"b\" c /d/\n1\na\n2\nb\n"
      "RUN <<E\n#!/usr/bin/python3\nE\n");
  EXPECT_THAT(plan, ElementsAre("image a", "run /bin/sh|-c|x \\\n\n# y\n",
                                "run /bin/sh|-c|cat <<-'A' >a && cat << B\n$a\nA\nb\nB",
                                "run /bin/sh|-c|echo $(( 1 << 2 )) '<<X'", "copy $a=1\n [] /d/ /",
                                "copy b=2\n [] /d/ /", "copy context [c] /d/ /",
                                testing::EndsWith("|sh|#!/usr/bin/python3\n")));
}

TEST(Dockerfile, SaysWhatHasNoEffect) {
  const BuildPlan plan = planDockerfile("FROM a\ncmd [\"x\"]\n\nrun  make \\\n  all", {});
  EXPECT_THAT(plan.warnings, ElementsAre(HasSubstr("CMD (line 2) has no effect")));
  EXPECT_EQ(plan.stages[0].steps.at(0).title, "RUN make all (line 4)");
}

TEST(Dockerfile, RefusesByNameAndLine) {
  const std::pair<const char*, const char*> cases[] = {
      {"ONBUILD RUN x", "the instruction 'ONBUILD' is not supported"},
      {"RUN --mount=type=ssh x", "the flag '--mount' of RUN is not supported"},
      {"RUN --network=none x", "the flag '--network' of RUN"},
      {"COPY --parents a b", "the flag '--parents' of COPY"},
      {"ADD --from=a b c", "the flag '--from' of ADD"},
      {"ADD https://example.test/a /a", "ADD from a URL is not supported"},
      {"COPY --chmod=u+x a b", "the mode 'u+x' is not supported"},
      {"COPY --from=0 a b", "--from='0' must name an earlier stage"},
      {"COPY a", "COPY needs a source and a destination"},
      {"FROM --platform=linux/arm64 a", "the platform 'linux/arm64' is not supported"},
      {"FROM $NOTHING", "'$NOTHING' is empty"},
      {"ENV A=1 2", "'2' is not NAME=VALUE"},
      {"WORKDIR ${A", "'${A' has a '${' that is not closed"},
      {"RUN <<EOF\nx", "no line ends the here-document 'EOF'"},
      {"RUN [1]", "the JSON form is a list of strings"},
      {"SHELL bash", "SHELL takes a JSON list"},
      {"RUN", "RUN needs an argument"},
  };
  for (const auto& [line, message] : cases) {
    EXPECT_THAT(refusalOf(fmt::format("FROM a\n\n{}\n", line)),
                HasSubstr(fmt::format("line 3: {}", message)));
  }
  EXPECT_THAT(refusalOf("RUN x"), HasSubstr("before the first FROM"));
  EXPECT_THAT(refusalOf("# nothing"), HasSubstr("has no FROM"));
  EXPECT_THAT(refusalOf("# syntax=other/front\nFROM a"), HasSubstr("line 1: the syntax"));
  EXPECT_THAT(refusalOf("FROM a\nCOPY a b", {}), HasSubstr("needs a context"));
  EXPECT_THAT(refusalOf("FROM a\nCOPY --from=b a b\nFROM a AS b"), HasSubstr("must stand before"));
  EXPECT_THAT(refusalOf(std::string_view("\xFF\xFE"
                                         "F\0R\0",
                                         6)),
              HasSubstr("UTF-16"));
}

TEST(Words, Expand) {
  ExpansionBudget budget;
  const Variables variables = {{"A", "a.tar.gz"}, {"E", ""}};
  const std::pair<const char*, const char*> cases[] = {
      {"$A ${A}s $NONE$", "a.tar.gz a.tar.gzs $"},
      {R"('$A' "$A 'x'" \$A "\$\n\"")", R"($A a.tar.gz 'x' $A $\n")"},
      {"${E:-x}|${E-x}|${N-${A}}|${E:+x}|${E+x}|${A:?}", "x||a.tar.gz||x|a.tar.gz"},
      {"${A#*.}|${A##*.}|${A%.*}|${A%%.*}", "tar.gz|gz|a.tar|a"},
      {"${A/t*./X}|${A//[at]?/X}", "a.Xgz|XXr.gz"},
      {"${A/a/X}|${A//a/X}|${A//.}", "X.tar.gz|X.tXr.gz|atargz"},
  };
  for (const auto& [word, result] : cases) EXPECT_EQ(expandWord(word, variables, budget), result);
  EXPECT_EQ(expandWord("C:\\$A`$", variables, budget, '`'), "C:\\a.tar.gz$");
  EXPECT_EQ(expandHeredoc("it's \"$A\" \\$A \\n", variables, budget), "it's \"a.tar.gz\" $A \\n");
}

TEST(Words, RefuseWhatIsMalformedOrHuge) {
  std::string deep;
  for (int level = 0; level < 100'000; ++level) deep += "${N:-";
  const Variables variables = {{"BIG", std::string(600 << 10, 'x')}};
  for (const std::string& word : Lines{"'a", "\"a", "${}", "${A:1}", "${N?}", "$BIG$BIG", deep}) {
    ExpansionBudget budget;
    EXPECT_THROW(expandWord(word, variables, budget), Error) << word.substr(0, 20);
  }
}

TEST(Words, PatternsSpendTheBudget) {
  const Variables variables = {{"A", std::string(1024, 'a')}};
  ExpansionBudget budget;
  EXPECT_EQ(expandWord("${A//x/}", variables, budget), variables.at("A"));
  EXPECT_THAT([&] { expandWord("${A//*x/}", variables, budget); },
              testing::ThrowsMessage<Error>(HasSubstr("64 MiB")));
}

std::string repeated(std::string_view text, size_t times) {
  std::string result;
  for (size_t done = 0; done < times; ++done) result += text;
  return result;
}

TEST(Dockerfile, ASmallFileCannotGiveAHugePlan) {
  const std::string large(500'000, 'a');
  for (const std::string& text :
       Lines{"ARG A=" + large + repeated("\nARG B=$A", 200),
             "ARG A=" + large + "\nFROM a\nARG" + repeated(" A", 200),
             "FROM a\nSHELL [\"" + large + "\"]" + repeated("\nRUN a", 200)}) {
    EXPECT_THAT(refusalOf(text), HasSubstr("64 MiB"));
  }
  EXPECT_EQ(refusalOf("FROM a\nCOPY" + repeated(" a", 1000) + " /"), "planned");
  EXPECT_THAT(refusalOf("FROM a\nCOPY" + repeated(" a", 1001) + " /"), HasSubstr("1000 sources"));
}

TEST(IgnoreRules, FollowDockersPatterns) {
  const IgnoreRules rules(
      "\xEF\xBB\xBF*.md\r\n# note\r\n !README.md \r\n/build/\r\n**/*.pyc\r\n./a/../logs/**\r\n"
      "!build/keep/t?o");
  for (const char* path : {"a.md", "build", "build/x/y", "x.pyc", "a/b/x.pyc", "logs/a/b"}) {
    EXPECT_TRUE(rules.ignores(path)) << path;
  }
  for (const char* path :
       {"README.md", "a/b.md", "a/build", "logs", "# note", "build/keep/two/x"}) {
    EXPECT_FALSE(rules.ignores(path)) << path;
  }
  EXPECT_TRUE(rules.mayKeepInside("build/keep"));
  EXPECT_FALSE(rules.mayKeepInside("build/other"));
}

}  // namespace
}  // namespace sandlot::image
