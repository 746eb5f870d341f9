#include "egress/inject/vault.h"

#include <gmock/gmock.h>

#include "base/scratch_folder.h"

namespace sandlot::egress {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

class VaultTest : public testing::Test {
 protected:
  const ScratchFolder folder;
  const fs::path keyFile = folder.path() / "secrets.key";
  const Vault vault = Vault::create(keyFile);
};

TEST_F(VaultTest, OpensWhatItSealedAfterALoad) {
  for (const std::string& plain :
       {std::string(), std::string("a\0b", 3), std::string(70000, 'x')}) {
    EXPECT_EQ(Vault::load(keyFile)->unseal("owner", vault.seal("owner", plain)), plain);
  }
  EXPECT_THAT(vault.seal("owner", "hunter2"), Not(HasSubstr("hunter2")));
  EXPECT_NE(vault.seal("owner", "hunter2"), vault.seal("owner", "hunter2"));
}

// Made by another implementation of the format, which must stay readable.
TEST_F(VaultTest, ReadsVersionOne) {
  writeFile(keyFile, R"({"format":1,"key":"AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="})");
  EXPECT_EQ(Vault::load(keyFile)->unseal("owner",
                                         "v1.865174565c84.BwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBw"
                                         "cHBwcHBwe8aurJzT2PamkOGrYFh9JtcQoAqD2VbA"),
            "hunter2");
}

TEST_F(VaultTest, RefusesAnotherOwnerAnotherKeyAndAnyChange) {
  const std::string sealed = vault.seal("owner", "hunter");
  EXPECT_THROW(vault.unseal("other", sealed), Error);
  EXPECT_THAT([&] { Vault::create(folder.path() / "new").unseal("owner", sealed); },
              ThrowsMessage<Error>(HasSubstr("another secrets.key")));
  for (size_t at = 0; at < sealed.size(); ++at) {
    std::string changed = sealed;
    changed[at] = changed[at] == 'A' ? 'B' : 'A';
    EXPECT_THROW(vault.unseal("owner", changed), Error) << at;
    EXPECT_THROW(vault.unseal("owner", sealed.substr(0, at)), Error) << at;
  }
}

TEST_F(VaultTest, KeepsItsKeyFromOtherUsers) {
  EXPECT_EQ(fs::status(keyFile).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  fs::permissions(keyFile, fs::perms::group_read, fs::perm_options::add);
  EXPECT_THAT([&] { Vault::load(keyFile); }, ThrowsMessage<Error>(HasSubstr("chmod 600")));
}

}  // namespace
}  // namespace sandlot::egress
