/*
 * definition.h
 *	  What a stream's view says, taken apart.
 */
#ifndef SESSIONWIN_DEFINITION_H
#define SESSIONWIN_DEFINITION_H

#include "access/tupdesc.h"
#include "nodes/primnodes.h"

/* The sessions table has an index on the keys and one more column. */
#define MAX_KEYS (INDEX_MAX_KEYS - 1)

/* An event's queued inputs begin with its time and its keys. */
#define INPUT_TIME 0
#define INPUT_KEY(i) (1 + (i))

typedef enum ColumnKind
{
	COLUMN_OTHER,
	COLUMN_KEY,
	COLUMN_SESSION,
	COLUMN_TOTAL /* an aggregate whose results for two runs give that for both */
} ColumnKind;

typedef struct Column
{
	ColumnKind kind;
	Expr *expression;
	int input;	   /* of a key or a total: its place among the inputs */
	Oid combine;   /* of a total: the function that joins two results */
	Expr *derived; /* of the others, when folding: its value from the rest */
} Column;

/* Expressions read the source table as relation 1. */
typedef struct Definition
{
	Oid source;
	bool only;	  /* FROM ONLY */
	Expr *filter; /* NULL without a WHERE */
	Expr *time;
	Expr *gap;
	Expr *max_length;

	TupleDesc row; /* the view's columns, as c1, c2 ... */
	Column *columns;
	int session; /* these are places among the columns */
	int keys[MAX_KEYS];
	int nkeys;

	bool folds;	   /* can new rows join a session without its old ones? */
	List *inputs;  /* what a write evaluates; the rest only to see it fail */
	int queued;	   /* how many leading inputs it queues */
	int gap_input; /* not a queued one if the gap is constant */
	int max_length_input;
	Bitmapset *reads; /* source columns, as pull_varattnos() gives them */
} Definition;

/* Why a view cannot be a stream. */
typedef struct Refusal
{
	const char *detail;
	const char *hint;
} Refusal;

extern Definition *definition_try(Oid view, Refusal *refusal);
extern Definition *definition_read(Oid view);

#endif /* SESSIONWIN_DEFINITION_H */
