/*
 * recent_plan.c
 *	  Carrying a RecentPlan in custom_private, and reading its lists.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"

#include "nodes/recent/recent_plan.h"

#define SCALARS_SIZE offsetof(RecentPlan, bounds)

static Node *
pack_bytes(const void *bytes, int size)
{
	return (Node *) makeConst(BYTEAOID, -1, InvalidOid, -1,
							  PointerGetDatum(cstring_to_text_with_len(bytes, size)),
							  false, false);
}

static void
unpack_bytes(void *bytes, int size, const Const *packed)
{
	memcpy(bytes, VARDATA(DatumGetPointer(packed->constvalue)), size);
}

/* Where a plan has its lists, in the order in which they are packed. */
static const Size list_offsets[] = {
	offsetof(RecentPlan, bounds),		offsetof(RecentPlan, bound_kinds),
	offsetof(RecentPlan, limits),		offsetof(RecentPlan, gaps),
	offsetof(RecentPlan, gap_units),	offsetof(RecentPlan, doubtful_gaps),
	offsetof(RecentPlan, key_columns),	offsetof(RecentPlan, key_operators),
	offsetof(RecentPlan, key_params),	offsetof(RecentPlan, reads),
	offsetof(RecentPlan, missing_index)};

List *
recent_plan_pack(const RecentPlan *plan)
{
	List *packed = NIL;

	for (Size i = 0; i < lengthof(list_offsets); i++)
		packed =
			lappend(packed, *(List *const *) ((const char *) plan + list_offsets[i]));
	return lappend(packed, pack_bytes(plan, SCALARS_SIZE));
}

void
recent_plan_unpack(RecentPlan *plan, List *packed)
{
	for (Size i = 0; i < lengthof(list_offsets); i++)
		*(List **) ((char *) plan + list_offsets[i]) = list_nth(packed, (int) i);
	unpack_bytes(plan, SCALARS_SIZE, llast(packed));
}

Node *
gap_unit_pack(GapUnit unit)
{
	return pack_bytes(&unit, sizeof(GapUnit));
}

GapUnit
gap_unit(List *units, int n)
{
	GapUnit unit;

	unpack_bytes(&unit, sizeof(GapUnit), list_nth(units, n));
	return unit;
}

/*
 * Apply the value of one of the plan's bounds.  A date or timestamp is converted as a
 * comparison would do it, which unlike a cast takes one that is out of range for infinite.
 */
void
narrow_by_bound(Period *period, const RecentPlan *plan, int n, NullableDatum value)
{
	Oid type = value.isnull ? InvalidOid : exprType(list_nth(plan->bounds, n));
	bool zoned = plan->kind == TIME_TIMESTAMPTZ;
	int overflow;

	if (type == DATEOID)
		value.value = Int64GetDatum(
			zoned
				? date2timestamptz_opt_overflow(DatumGetDateADT(value.value), &overflow)
				: date2timestamp_opt_overflow(DatumGetDateADT(value.value), &overflow));
	else if (type == TIMESTAMPOID && zoned)
		value.value = Int64GetDatum(timestamp2timestamptz_opt_overflow(
			DatumGetTimestamp(value.value), &overflow));
	period_narrow(period, list_nth_int(plan->bound_kinds, n), value);
}
