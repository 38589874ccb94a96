/*
 * depends.c
 *	  Reading pg_depend.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_rewrite.h"
#include "utils/fmgroids.h"

#include "stream/catalog/depends.h"

/* The OIDs of the objects in the catalog "wanted" that use an object, or else that it uses. */
static List *
find_related(Oid catalog, Oid object, bool users, Oid wanted)
{
	Relation dependencies = table_open(DependRelationId, AccessShareLock);
	List *found = NIL;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], users ? Anum_pg_depend_refclassid : Anum_pg_depend_classid,
				BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(catalog));
	ScanKeyInit(&keys[1], users ? Anum_pg_depend_refobjid : Anum_pg_depend_objid,
				BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(object));
	scan = systable_beginscan(dependencies,
							  users ? DependReferenceIndexId : DependDependerIndexId,
							  true, NULL, lengthof(keys), keys);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_depend row = (Form_pg_depend) GETSTRUCT(tuple);

		if ((users ? row->classid : row->refclassid) == wanted)
			found = list_append_unique_oid(found, users ? row->objid : row->refobjid);
	}
	systable_endscan(scan);
	table_close(dependencies, AccessShareLock);
	return found;
}

List *
rules_using(Oid catalog, Oid object)
{
	return find_related(catalog, object, true, RewriteRelationId);
}

List *
relations_used_by(Oid catalog, Oid object)
{
	return find_related(catalog, object, false, RelationRelationId);
}
