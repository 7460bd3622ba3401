// SPDX-License-Identifier: MIT
/*
 * Each instruction that has a recipe becomes a block with registers of its own, on
 * the same line. The block is rewritten in turn, so that kinds combine.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "libvgpu/rewrite/ptx.h"
#include "libvgpu/rewrite/recipes.h"

#define PTX_OPERAND_BYTES_MAX 256

struct pass {
	struct draft draft;
	uint32_t kinds, applied;
	int depth; /* of the blocks that are being written */
};

static void ptx_scan(struct pass *pass, const char *text);

static struct span ptx_word(const char *at)
{
	struct span word = { at };

	while (isalnum((unsigned char)at[word.length]) ||
	       (at[word.length] && strchr("_$%.", at[word.length])))
		word.length++;
	return word;
}

static const char *ptx_skip_space(const char *at)
{
	while (isspace((unsigned char)*at) ||
	       (*at == '/' && text_skip_inert(at) != at))
		at = *at == '/' ? text_skip_inert(at) : at + 1;
	return at;
}

static bool ptx_take_opcode(struct statement *statement, struct span word)
{
	const char *end = word.start + word.length;

	if ((size_t)word.length >= sizeof(statement->opcode))
		return false;
	for (const char *at = word.start; at < end;) {
		const char *dot = memchr(at + 1, '.', end - at - 1) ?: end;
		struct span part = { at, (int)(dot - at) };

		if (span_is(part, ".rn") || span_is(part, ".rz") ||
		    span_is(part, ".rm") || span_is(part, ".rp"))
			memcpy(statement->rounding, at, part.length);
		else if (span_is(part, ".ftz"))
			statement->flushes = true;
		else if (span_is(part, ".sat"))
			statement->saturates = true;
		else
			memcpy(strchr(statement->opcode, '\0'), at,
			       part.length);
		at = dot;
	}
	return true;
}

/* Returns the end of the statement, or NULL unless all are names and numbers. */
static const char *ptx_take_operands(struct statement *statement,
				     const char *at)
{
	while (statement->count < PTX_OPERANDS_MAX) {
		struct span operand;

		at = ptx_skip_space(at);
		if (*at == '{') {
			statement->has_vector = true;
			at = ptx_skip_space(at + 1);
		}
		operand = (struct span){ at, *at == '-' };
		operand.length += ptx_word(at + operand.length).length;
		if (!operand.length || operand.length > PTX_OPERAND_BYTES_MAX)
			return NULL;
		statement->operands[statement->count++] = operand;
		at = ptx_skip_space(at + operand.length);
		if (*at == '}' && statement->has_vector)
			at = ptx_skip_space(at + 1);
		if (*at++ != ',')
			return at[-1] == ';' ? at : NULL;
	}
	return NULL;
}

static const struct recipe_steps *ptx_find(const struct statement *statement,
					   uint32_t kinds)
{
	for (const struct recipe_steps *recipe = recipes_of_ptx; recipe->opcode;
	     recipe++) {
		const char *due = recipe->rounding == RECIPE_NEAREST ? ".rn" :
								       "";

		if (recipe->kind & kinds &&
		    !strcmp(recipe->opcode, statement->opcode) &&
		    (recipe->rounding == RECIPE_ANY_ROUNDING ||
		     !strcmp(statement->rounding, due)))
			return recipe;
	}
	return NULL;
}

static void ptx_declare(FILE *out, const char *steps, int depth)
{
	bool declared[128] = { 0 };

	for (; (steps = strchr(steps, '#')); steps++) {
		int name = (unsigned char)steps[1];
		const char *type = islower(name) ? "b32" :
				   name < 'N'	 ? "b16" :
				   name < 'P'	 ? "b64" :
						   "pred";

		if (!declared[name])
			fprintf(out, ".reg .%s " TEXT_PREFIX "%d%c; ", type,
				depth, name);
		declared[name] = true;
	}
}

static void ptx_fill(FILE *out, const char *steps,
		     const struct statement *statement, int depth)
{
	for (const char *at = steps; *at; at++) {
		const struct span *operand = statement->operands;

		switch (*at) {
		case '#':
			fprintf(out, TEXT_PREFIX "%d%c", depth, *++at);
			break;
		case '$':
			at++;
			operand += isdigit(*at) ? *at - '0' : *at - 'A' + 10;
			fwrite(operand->start, 1, operand->length, out);
			break;
		case '^':
			fputs(*statement->rounding ? statement->rounding :
						     ".rn",
			      out);
			break;
		case '~':
			fputs(statement->flushes ? ".ftz" : "", out);
			break;
		case '&':
			fputs(statement->saturates ? ".sat" : "", out);
			break;
		default:
			fputc(*at, out);
		}
	}
}

/* The steps for @statement with its operands in them, or NULL. Sets @kind. */
static char *ptx_expand(const struct pass *pass,
			const struct statement *statement, uint32_t *kind)
{
	const struct recipe_steps *recipe = ptx_find(statement, pass->kinds);
	const char *steps = NULL;
	struct draft draft;
	char *made = NULL;

	*kind = recipe ? recipe->kind : REWRITE_TENSOR;
	if (recipe && statement->count == recipe->operands &&
	    !statement->has_vector) {
		steps = recipe->steps;
	} else if (!recipe && pass->kinds & REWRITE_TENSOR &&
		   !strncmp(statement->opcode, "mma.", 4) &&
		   draft_open(&draft)) {
		bool is_known = mma_write_steps(draft.out, statement);

		made = draft_close(&draft);
		steps = is_known ? made : NULL;
	}
	if (steps && draft_open(&draft)) {
		ptx_declare(draft.out, steps, pass->depth);
		ptx_fill(draft.out, steps, statement, pass->depth);
		free(made);
		return draft_close(&draft);
	}
	free(made);
	return NULL;
}

static void ptx_write_block(struct pass *pass, const char *steps, uint32_t kind,
			    struct span guard, bool is_negated)
{
	FILE *out = pass->draft.out;

	fputs("{ ", out);
	if (guard.length)
		fprintf(out, "@%s%.*s bra " TEXT_PREFIX "_skip; ",
			is_negated ? "" : "!", guard.length, guard.start);
	pass->applied |= kind;
	pass->kinds &= ~kind;
	pass->depth++;
	ptx_scan(pass, steps);
	pass->depth--;
	pass->kinds |= kind;
	fputs(guard.length ? " " TEXT_PREFIX "_skip: }" : " }", out);
}

/* Copies or rewrites what starts at @start, and returns its end. */
static const char *ptx_step(struct pass *pass, const char *start)
{
	bool is_negated = *start == '@' && *ptx_skip_space(start + 1) == '!';
	struct statement statement = { 0 };
	struct span guard = { start }, word;
	const char *end = NULL;
	char *steps = NULL;
	uint32_t kind;

	if (*start == '@')
		guard = ptx_word(
			ptx_skip_space(ptx_skip_space(start + 1) + is_negated));
	word = ptx_word(guard.length ?
				ptx_skip_space(guard.start + guard.length) :
				start);
	if (islower((unsigned char)*word.start) &&
	    memchr(word.start, '.', word.length) &&
	    ptx_take_opcode(&statement, word))
		end = ptx_take_operands(&statement, word.start + word.length);
	if (end)
		steps = ptx_expand(pass, &statement, &kind);
	if (steps) {
		ptx_write_block(pass, steps, kind, guard, is_negated);
		free(steps);
		return end;
	}
	end = MAX(word.start + word.length, text_skip_inert(start));
	end = MAX(end, start + 1);
	fwrite(start, 1, end - start, pass->draft.out);
	return end;
}

static void ptx_scan(struct pass *pass, const char *text)
{
	while (*text && (*text != ';' || !draft_is_too_long(&pass->draft)))
		text = ptx_step(pass, text);
}

struct rewrite rewrite_ptx(const char *text, uint32_t kinds)
{
	struct pass pass = { .kinds = kinds };

	if (strnlen(text, REWRITE_BYTES_MAX + 1) > REWRITE_BYTES_MAX ||
	    strstr(text, TEXT_PREFIX) || !draft_open(&pass.draft))
		return (struct rewrite){ 0 };
	ptx_scan(&pass, text);
	return draft_finish(&pass.draft, pass.applied);
}
