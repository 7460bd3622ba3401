// SPDX-License-Identifier: MIT
/* A program must see of SIGSEGV what it would see without our handler. */
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libvgpu/isolated/segv.h"
#include "selftests/lib/seeded.h"

#define ROUNDS 300
#define STEPS 12
#define PAGE 4096

enum kind {
	SET,
	ASK,
	FAULT,
	SEND,
	OUR_FAULT,
	KINDS
};

struct step {
	enum kind kind;
	struct sigaction action;
};

/* What a child has seen, and how it ended. */
struct story {
	uint64_t events[7 * STEPS];
	size_t count;
	int status;
};

static struct story *story;
static char *theirs, *ours;
static char other_stack[1 << 17];

static void note(uint64_t event)
{
	story->events[story->count++] = event;
}

static void plain_handler(int number)
{
	sigset_t mask;

	sigprocmask(SIG_BLOCK, NULL, &mask);
	note(number);
	note(sigismember(&mask, SIGSEGV) | sigismember(&mask, SIGUSR1) << 1);
	note((uintptr_t)&mask - (uintptr_t)other_stack < sizeof(other_stack));
	mprotect(theirs, PAGE, PROT_WRITE);
}

static void full_handler(int number, siginfo_t *info, void *context)
{
	note(info->si_code);
	note(info->si_code > 0 && info->si_addr == theirs);
	plain_handler(number);
}

static bool take(const siginfo_t *fault)
{
	return fault->si_addr == ours && !mprotect(ours, PAGE, PROT_WRITE);
}

static void fault_at(char *page)
{
	mprotect(page, PAGE, PROT_NONE);
	*(volatile char *)page = 1;
}

static const unsigned int flags[] = { SA_NODEFER, SA_ONSTACK, SA_RESETHAND,
				      SA_RESTART };

static struct step any_step(void)
{
	const sighandler_t plain[] = { SIG_DFL, SIG_IGN, plain_handler };
	struct step step = { seeded_between(0, KINDS - 1) };
	size_t handler = seeded_between(0, 2 * ARRAY_SIZE(plain));

	if (handler < ARRAY_SIZE(plain))
		step.action.sa_handler = plain[handler];
	else
		step.action = (struct sigaction){ .sa_sigaction = full_handler,
						  .sa_flags = SA_SIGINFO };
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		step.action.sa_flags |= seeded_between(0, 2) ? 0 :
							       (int)flags[i];
	if (seeded_between(0, 1))
		sigaddset(&step.action.sa_mask, SIGUSR1);
	return step;
}

static void play(const struct step *step, bool shares)
{
	struct sigaction old;

	note(step->kind);
	if (step->kind == FAULT)
		fault_at(theirs);
	if (step->kind == SEND)
		raise(SIGSEGV);
	if (step->kind == OUR_FAULT && shares && segv_catch(take))
		fault_at(ours);
	else if (step->kind == OUR_FAULT && shares)
		abort();
	if (step->kind != SET && step->kind != ASK)
		return;
	(shares ? segv_sigaction : sigaction)(
		SIGSEGV, step->kind == SET ? &step->action : NULL, &old);
	note((uintptr_t)old.sa_handler);
	note(sigismember(&old.sa_mask, SIGUSR1));
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		note(old.sa_flags & flags[i]);
}

static void become_a_program(void)
{
	prctl(PR_SET_DUMPABLE, 0);
	signal(SIGSEGV, SIG_DFL);
	sigaltstack(&(stack_t){ other_stack, 0, sizeof(other_stack) }, NULL);
	segv_start();
}

static struct story run(const struct step *steps, bool shares)
{
	pid_t child;

	*story = (struct story){ 0 };
	child = fork();
	if (!child) {
		become_a_program();
		for (size_t i = 0; i < STEPS; i++)
			play(&steps[i], shares);
		_exit(0);
	}
	assert_int_equal(waitpid(child, &story->status, 0), child);
	return *story;
}

static void a_program_sees_no_difference(void **state)
{
	unsigned int deaths = 0;

	for (int round = 0; round < ROUNDS; round++) {
		struct step steps[STEPS];
		struct story alone, shared;

		for (size_t i = 0; i < STEPS; i++)
			steps[i] = any_step();
		steps[0].kind = SET;
		alone = run(steps, false);
		shared = run(steps, true);
		assert_int_equal(alone.status, shared.status);
		assert_int_equal(alone.count, shared.count);
		assert_memory_equal(alone.events, shared.events,
				    sizeof(alone.events));
		deaths += WIFSIGNALED(alone.status);
	}
	assert_in_range(deaths, 1, ROUNDS - 1);
}

/* It may pass faults on to us, and so must not get them back. */
static void a_handler_that_got_round_us_stays(void **state)
{
	pid_t child = fork();
	int status;

	if (!child) {
		become_a_program();
		if (!segv_catch(take))
			_exit(1);
		sigaction(SIGSEGV,
			  &(struct sigaction){ .sa_handler = plain_handler },
			  NULL);
		_exit(segv_catch(take) ||
		      signal(SIGSEGV, SIG_DFL) != plain_handler);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

/* So does libunwind, in a handler that prints a backtrace. */
static void block_and_restore(int number)
{
	sigset_t all, before;

	if (story->count++)
		_exit(1);
	sigfillset(&all);
	segv_sigprocmask(SIG_SETMASK, &all, &before);
	segv_sigprocmask(SIG_SETMASK, &before, NULL);
	fault_at(theirs);
}

/* Runs @program in a child, with an empty story, and returns how that ended. */
static int status_of(void (*program)(void))
{
	pid_t child;
	int status;

	story->count = 0;
	child = fork();
	if (!child) {
		program();
		_exit(0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	return status;
}

static void fault_in_the_handler(void)
{
	become_a_program();
	segv_signal(block_and_restore, 0);
	fault_at(theirs);
}

static void a_fault_in_its_handler_ends_a_program(void **state)
{
	int status = status_of(fault_in_the_handler);

	assert_true(WIFSIGNALED(status));
	assert_int_equal(story->count, 1);
}

static void fault_under_a_parents_mask(void)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	become_a_program();
	segv_catch(take);
	fault_at(ours);
}

static void a_parents_mask_does_not_keep_it_from_us(void **state)
{
	assert_int_equal(status_of(fault_under_a_parents_mask), 0);
}

static void note_stack(int number)
{
	note((uintptr_t)&number - (uintptr_t)other_stack < sizeof(other_stack));
}

static bool take_slowly(const siginfo_t *fault)
{
	raise(SIGUSR1);
	return take(fault);
}

static void fault_with_a_masked_signal(void)
{
	struct sigaction action = { .sa_handler = plain_handler,
				    .sa_flags = SA_ONSTACK };

	become_a_program();
	signal(SIGUSR1, note_stack);
	sigaddset(&action.sa_mask, SIGUSR1);
	segv_sigaction(SIGSEGV, &action, NULL);
	segv_catch(take_slowly);
	fault_at(ours);
}

static void a_masked_signal_stays_off_the_other_stack(void **state)
{
	assert_int_equal(status_of(fault_with_a_masked_signal), 0);
	assert_int_equal(story->count, 1);
	assert_false(story->events[0]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_program_sees_no_difference),
		cmocka_unit_test(a_handler_that_got_round_us_stays),
		cmocka_unit_test(a_fault_in_its_handler_ends_a_program),
		cmocka_unit_test(a_parents_mask_does_not_keep_it_from_us),
		cmocka_unit_test(a_masked_signal_stays_off_the_other_stack),
	};

	story = mmap(NULL, sizeof(*story), PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	theirs = mmap(NULL, 2 * (size_t)PAGE, PROT_NONE,
		      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ours = theirs + PAGE;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
