/* Makes a process and its children see a CPU that has AVX2 and nothing newer:
 *
 *     cc -shared -fPIC -O2 benchmarks/avx2_only.c -o /tmp/avx2_only.so
 *     LD_PRELOAD=/tmp/avx2_only.so python -m benchmarks ...
 *
 * ONNX Runtime has no setting that limits its instructions. Every library chooses its kernels by the
 * instruction CPUID, so Linux is asked to trap that, and the answers are given here. It needs `cpuid_fault`
 * among the flags in /proc/cpuinfo.
 */
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static void answer(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (info->si_code != SI_KERNEL || *(unsigned short *)registers[REG_RIP] != 0xA20F) {
        signal(number, SIG_DFL); /* This is a real fault, which now happens again and ends the process. */
        return;
    }
    unsigned leaf = registers[REG_RAX], part = registers[REG_RCX], a, b, c, d;
    syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1);
    __cpuid_count(leaf, part, a, b, c, d);
    syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0);
    if (leaf == 7 && part == 0) { /* These bits are AVX-512's parts, GFNI and AMX. */
        b &= ~0xDC230000;
        c &= ~0x00005942;
        d &= ~0x03C0010C;
    } else if (leaf == 7) { /* The later parts announce AVX-VNNI, bf16 and AVX10. */
        a = b = c = d = 0;
    }
    registers[REG_RAX] = a, registers[REG_RBX] = b, registers[REG_RCX] = c, registers[REG_RDX] = d;
    registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void trap_cpuid(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = answer, .sa_flags = SA_SIGINFO}, NULL);
    if (syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0)) {
        perror("avx2_only: this machine cannot trap CPUID");
        _exit(1);
    }
}
