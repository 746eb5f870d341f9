#include "vmm/qemu/syscall_filter.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/defer.h"
#include "base/stream.h"
#include "base/unix_socket.h"
#include "base/watchdog.h"

namespace sandlot::vmm::qemu {
namespace {

constexpr Duration kStartLimit = 60s;

// Newer than Debian 12's headers.
constexpr int kFchmodat2 = 452;
constexpr int kSetxattrat = 463;
constexpr int kRemovexattrat = 466;

// clang-format off
constexpr int kRefused[] = {
    // The network, and io_uring, which would go round this filter.
    SYS_socket, SYS_socketpair, SYS_connect, SYS_bind, SYS_io_uring_setup,
    // Other processes.
    SYS_kill, SYS_tkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo, SYS_pidfd_open, SYS_ptrace,
    SYS_process_vm_readv, SYS_process_vm_writev, SYS_shmat, SYS_shmget, SYS_msgget, SYS_semget,
    // What an owner can do to a file without opening it for writing.
    SYS_chmod, SYS_fchmod, SYS_fchmodat, kFchmodat2, SYS_chown, SYS_fchown, SYS_lchown,
    SYS_fchownat, SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, kSetxattrat, SYS_removexattr,
    SYS_lremovexattr, SYS_fremovexattr, kRemovexattrat, SYS_truncate, SYS_utime, SYS_utimes,
    SYS_futimesat, SYS_utimensat,
    // Parts of the kernel that a VMM has no use for.
    SYS_unshare, SYS_setns, SYS_mount, SYS_bpf, SYS_perf_event_open, SYS_userfaultfd, SYS_keyctl,
    SYS_add_key, SYS_request_key,
};
// clang-format on

void require(int result) {
  if (result < 0) throwSystemError("build the seccomp filter", -result);
}

short pendingEvents(int descriptor) {
  pollfd watch{.fd = descriptor, .events = POLLIN};
  poll(&watch, 1, 0);
  return watch.revents;
}

}  // namespace

SyscallFilter::SyscallFilter() {
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
  const Defer release([&] { seccomp_release(filter); });
  for (const int call : kRefused) require(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), call, 0));
  // Every other file is opened with O_CLOEXEC.
  const scmp_arg_cmp bareReadWrite{.arg = 2, .op = SCMP_CMP_EQ, .datum_a = O_RDWR};
  require(seccomp_rule_add_array(filter, SCMP_ACT_NOTIFY, SYS_openat, 1, &bareReadWrite));

  const Fd compiled(checked(memfd_create("filter", MFD_CLOEXEC), "make a memory file"));
  require(seccomp_export_bpf(filter, compiled.get()));
  program_.resize(compiled.size() / sizeof(sock_filter));
  compiled.readAt(0, {reinterpret_cast<char*>(program_.data()), compiled.size()});
}

const char* SyscallFilter::install(int channel) const {
  const sock_fprog program{.len = static_cast<unsigned short>(program_.size()),
                           .filter = const_cast<sock_filter*>(program_.data())};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  const Fd listener(static_cast<int>(
      syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program)));
  if (!listener) return "install the seccomp filter";
  return sendWithDescriptor(channel, "!", listener.get()) ? nullptr : "reach the server";
}

Task<> supplyMemory(Fd filter, Fd memory) {
  FdStream listener(std::move(filter));
  const Watchdog watchdog(after(kStartLimit), [&] { listener.close(); });
  while (pendingEvents(listener.descriptor()) == 0) co_await listener.readable();
  if ((pendingEvents(listener.descriptor()) & POLLIN) == 0) co_return;

  co_await offload([&] {
    seccomp_notif call{};
    checked(ioctl(listener.descriptor(), SECCOMP_IOCTL_NOTIF_RECV, &call), "hear from QEMU");
    seccomp_notif_addfd answer{.id = call.id,
                               .flags = SECCOMP_ADDFD_FLAG_SEND,
                               .srcfd = static_cast<uint32_t>(memory.get())};
    checked(ioctl(listener.descriptor(), SECCOMP_IOCTL_NOTIF_ADDFD, &answer),
            "give QEMU its memory");
  });
}

}  // namespace sandlot::vmm::qemu
