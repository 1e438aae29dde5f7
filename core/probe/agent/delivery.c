// Decides where a relayed signal's handler runs, and moves the signal's frame there. This code runs on an alternate
// stack that may be small, so it calls nothing in libc: a first call would need stack space for the dynamic linker.
#include "agent.h"

#define RED_ZONE 128
#define XSAVE_ALIGNMENT 64
#define CGO_FRAME_BYTES 2048   // A bound on cgo's frames below enter_agent's, while a goroutine runs.
#define SYSTEM_STACK (1 << 20) // A bound on what Go's scheduler uses of the thread's own stack.

#define BIT(number) (1ull << ((number) - 1))
#define UNBLOCKED_BY_GO (BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGFPE) | BIT(SIGILL) | BIT(SIGTRAP) | BIT(SIGSYS))

struct relayed relayed[NSIG];
sighandler_t go_handler;
THREAD_LOCAL const sigset_t *wait_mask;

// What relay.S does next: it moves the stack pointer by `shift`, sets the mask, and jumps to the handler.
struct delivery {
  sighandler_t handler;
  intptr_t shift;
  uint64_t mask;
};

static void do_nothing(int number UNUSED) {}

// A handler that has interrupted Go cannot enter Go again, so the HSA calls that it makes bypass the agent.
static void run_with_agent_interrupted(int number, siginfo_t *info, void *context) {
  bool outer = agent_interrupted;
  agent_interrupted = true;
  ((void (*)(int, siginfo_t *, void *))(void *)relayed[number].handler)(number, info, context);
  agent_interrupted = outer;
}

// Raises the signal again. It arrives when the handler returns, and ends the process with the same registers and cause.
static void take_default_action(int number, siginfo_t *info) {
  raw_syscall(SYS_rt_sigaction, number, (long)(uint64_t[4]){0}, 0, sizeof(uint64_t));
  long process = raw_syscall(SYS_getpid), thread = raw_syscall(SYS_gettid);
  raw_syscall(SYS_rt_tgsigqueueinfo, process, thread, number, (long)info);
}

// Returns the top of the free part of the thread's own stack, or 0 if that is not known.
static uintptr_t free_stack(int number, const ucontext_t *context) {
  uintptr_t pointer = context->uc_mcontext.gregs[REG_RSP];
  if (!agent_code((void *)context->uc_mcontext.gregs[REG_RIP])) return pointer - RED_ZONE;
  // Where Go runs without enter_agent, it blocks all other signals; so those have interrupted the Python extension's C.
  if (!agent_entry_frame) return UNBLOCKED_BY_GO & BIT(number) ? 0 : pointer - RED_ZONE;
  return (agent_entry_frame - pointer < SYSTEM_STACK ? pointer : agent_entry_frame) - CGO_FRAME_BYTES;
}

// Copies the frame, which reaches to the top of the alternate stack, and returns how far it has moved.
static intptr_t move_frame(int number, char *frame, ucontext_t *context) {
  uintptr_t bottom = (uintptr_t)context->uc_stack.ss_sp, size = context->uc_stack.ss_size, to = free_stack(number, context);
  bool switched = (uintptr_t)frame - bottom < size && context->uc_mcontext.gregs[REG_RSP] - bottom > size;
  if (!switched || !to || to - bottom <= size) return 0;
  intptr_t shift = (to - (bottom + size)) & -XSAVE_ALIGNMENT;
  context->uc_mcontext.fpregs = (fpregset_t)((char *)context->uc_mcontext.fpregs + shift);
  char *copy = frame + shift;
  size_t bytes = bottom + size - (uintptr_t)frame;
  __asm__ volatile("rep movsb" : "+D"(copy), "+S"(frame), "+c"(bytes) : : "memory");
  return shift;
}

// `frame` is the stack pointer at relay_signal. When Linux delivers the signal, the context lies right above it. If a
// sanitizer's handler or any other has passed the signal on, it lies elsewhere, and that handler chose stack and mask.
void plan_delivery(int number, siginfo_t *info, ucontext_t *context, char *frame, struct delivery *d) {
  struct relayed action = relayed[number];
  bool direct = (char *)context == frame + sizeof(void *);
  *d = (struct delivery){action.handler, 0, 0};
  raw_syscall(SYS_rt_sigprocmask, SIG_BLOCK, 0, (long)&d->mask, sizeof d->mask);
  if (go_handles(number)) {
    if (info->si_code > 0 && agent_code((void *)context->uc_mcontext.gregs[REG_RIP])) {
      d->handler = go_handler;
      return;
    }
    if (awaited_guard(number, info)) {
      d->handler = do_nothing;
      return;
    }
    if (action.handler == SIG_DFL) {
      take_default_action(number, info);
      d->handler = do_nothing;
      return;
    }
    if (action.flags & SA_RESETHAND) relayed[number].handler = SIG_DFL;
  }
  if (agent_entry_frame && !go_handles(number)) d->handler = (sighandler_t)(void *)run_with_agent_interrupted;
  if (!direct) return;
  uint64_t before = context->uc_sigmask.__val[0];
  if (wait_mask && context->uc_mcontext.gregs[REG_RAX] == -EINTR) { // The context has the mask from before the wait.
    before = wait_mask->__val[0];
    wait_mask = NULL; // Clear it now, since the handler may never return.
  }
  d->mask = before | action.mask | (action.flags & SA_NODEFER ? 0 : BIT(number));
  if (!(action.flags & SA_ONSTACK)) d->shift = move_frame(number, frame, context);
}
