/*
 * compat.h
 *	  The differences between PostgreSQL majors that only SessionRecent meets.
 */
#ifndef SESSIONWIN_RECENT_COMPAT_H
#define SESSIONWIN_RECENT_COMPAT_H

#if PG_VERSION_NUM >= 180000
#define build_tuple_hash_table(parent, descriptor, ...) \
	BuildTupleHashTable(parent, descriptor, &TTSOpsMinimalTuple, __VA_ARGS__)
#define new_entry_data(table, entry, size) TupleHashEntryGetAdditional(table, entry)
#define entry_data(table, entry) TupleHashEntryGetAdditional(table, entry)
#define clear_disabled_nodes(path) ((path)->disabled_nodes = 0)
#define set_reverse_sort(clause, reverse) ((clause)->reverse_sort = (reverse))
#else
#define build_tuple_hash_table BuildTupleHashTableExt
#define new_entry_data(table, entry, size) \
	((entry)->additional = MemoryContextAlloc((table)->tablecxt, size))
#define entry_data(table, entry) ((entry)->additional)
#define clear_disabled_nodes(path) ((void) 0)
#define set_reverse_sort(clause, reverse) ((void) 0)
#endif

#if PG_VERSION_NUM >= 170000
#define plan_subquery(root, query) \
	subquery_planner((root)->glob, query, root, false, 0, NULL)
#define remember_subpath(glob, path) \
	((glob)->subpaths = lappend((glob)->subpaths, path))
#else
#define plan_subquery(root, query) subquery_planner((root)->glob, query, root, false, 0)
#define remember_subpath(glob, path) ((void) 0)
#endif

#if PG_VERSION_NUM >= 160000
#define copy_permissions(to, from) \
	((to)->rteperminfos = copyObject((from)->rteperminfos))
#define subquery_scan_path(root, rel, input, outer) \
	create_subqueryscan_path(root, rel, input, false, NIL, outer)
#define implied_equalities(root, both, outer, rel) \
	generate_join_implied_equalities(root, both, outer, rel, NULL)
#else
#define subquery_scan_path(root, rel, input, outer) \
	create_subqueryscan_path(root, rel, input, NIL, outer)
#define implied_equalities generate_join_implied_equalities
#define copy_permissions(to, from) ((void) 0)
#endif

#endif /* SESSIONWIN_RECENT_COMPAT_H */
