// One entry point for each function that can be traced. They know no signatures: each passes on every
// register and stack word that could hold an argument, so they fit any release that keeps the name.
//
// Upcalls: each thunk builds a `struct frame` (see calls.c), and passes it to call_enter and call_exit.
#include "../base/assembly.h"

#define FRAME (8 * STACK_WORDS)        /* Above the copy of the stack arguments. */
#define FRAME_BYTES 256

	.macro	thunk number, name, followed
	.p2align 4
	.globl	\name
	.type	\name, @function
\name:	.cfi_startproc
	endbr64
	movl	$\number, %r11d
	.if	\followed & 1			// FOLLOW_ALWAYS
	jmp	.Lrecord			// Never bypassed: a graph that is built between captures may be launched in one.
	.else
	jmp	traced_call
	.endif
	.cfi_endproc
	.size	\name, . - \name
	.endm

// A HIP thunk is exported under the function's own name. The others go into API tables.
#define TABLE(number, symbol, ...) thunk number, thunk_##number, 0; .hidden thunk_##number
#define EXPORTED(number, symbol, domain, words, text, out, stream, role, followed) \
	thunk number, symbol, followed; .globl thunk_##number; .hidden thunk_##number; .set thunk_##number, symbol
#include "functions.h"

	.p2align 4
	.type	traced_call, @function
traced_call:
	.cfi_startproc
	cmpb	$0, thunks_bypassed(%rip)
	je	.Lrecord
	cmpl	$0, open_captures(%rip)
	jne	.Lrecord
	leaq	targets(%rip), %r10
	movq	(%r10, %r11, 8), %r10
	testq	%r10, %r10
	jz	.Lrecord
	jmp	*%r10

.Lrecord:
	pushq	%rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	movq	%rsp, %rbp
	.cfi_def_cfa_register %rbp
	subq	$FRAME + FRAME_BYTES, %rsp

	.set	at, FRAME
	.irp	register, rdi, rsi, rdx, rcx, r8, r9, xmm0, xmm1, xmm2, xmm3
	movq	%\register, at(%rsp)
	.set	at, at + 8
	.endr
	leaq	FRAME(%rsp), %rdi
	movl	%r11d, %esi
	leaq	8(%rbp), %rdx
	call	call_enter			// Returns the function to call.
	movq	%rax, %r11

	.set	at, 0
	.rept	STACK_WORDS / 2
	movups	16 + at(%rbp), %xmm4
	movaps	%xmm4, at(%rsp)
	.set	at, at + 16
	.endr
	.set	at, FRAME
	.irp	register, rdi, rsi, rdx, rcx, r8, r9, xmm0, xmm1, xmm2, xmm3
	movq	at(%rsp), %\register
	.set	at, at + 8
	.endr
	call	*%r11

	leaq	FRAME(%rsp), %rdi
	movq	%rax, %rsi
	call	call_exit			// Returns its last two arguments, in rax and rdx.
	leave
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
	.size	traced_call, . - traced_call
