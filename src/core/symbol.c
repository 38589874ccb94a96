/*
 * symbol.c
 *	  Recognising our own functions, whose OIDs differ from one database to the next.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "core/symbol.h"

/*
 * Is this a name of our library, which has the symbol at that address?  The planner asks
 * for every partition, and the server would stat() the file each time, so remember it.
 */
static bool
is_own_library(const char *library, const char *symbol, PGFunction address)
{
	static char known[MAXPGPATH];

	if (known[0] != '\0' && strcmp(library, known) == 0)
		return true;
	if ((PGFunction) load_external_function(library, symbol, false, NULL) != address)
		return false;
	strlcpy(known, library, sizeof(known));
	return true;
}

/*
 * Is the function implemented by this C function of ours, whatever it is called and
 * whichever schema it is in?  fmgr_info() cannot say: for a function with a SET
 * clause, or under an fmgr hook, it gives the address of a wrapper.
 */
bool
function_has_symbol(Oid function, const char *symbol, PGFunction address)
{
	HeapTuple row;
	bool isnull;
	bool matches;
	char *library = NULL;

	if (function < FirstNormalObjectId)
		return false;
	row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for function %u", function);
	matches = ((Form_pg_proc) GETSTRUCT(row))->prolang == ClanguageId &&
			  strcmp(TextDatumGetCString(
						 SysCacheGetAttr(PROCOID, row, Anum_pg_proc_prosrc, &isnull)),
					 symbol) == 0;
	if (matches)
		library = TextDatumGetCString(
			SysCacheGetAttr(PROCOID, row, Anum_pg_proc_probin, &isnull));
	ReleaseSysCache(row);
	return matches && is_own_library(library, symbol, address);
}

/* An aggregate is known by its transition function.  InvalidOid for a built-in one. */
Oid
transition_function_of(Oid aggregate)
{
	if (aggregate < FirstNormalObjectId)
		return InvalidOid;
	return GetSysCacheOid1(AGGFNOID, Anum_pg_aggregate_aggtransfn,
						   ObjectIdGetDatum(aggregate));
}
