-- The names of the extension's public objects, for docs.sh.
--
-- Not public: functions that only serve a type, operator, cast, aggregate, trigger or the
-- planner, tables and sequences, and whatever has a comment that begins with "internal".
WITH members AS (
    SELECT classid, objid
    FROM pg_depend
    WHERE deptype = 'e'
      AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'sessionwin')
      AND NOT EXISTS (SELECT FROM pg_description
                      WHERE (classoid, objoid, objsubid) = (classid, objid, 0)
                        AND description LIKE 'internal%'))
SELECT proname
FROM members JOIN pg_proc p ON (classid, objid) = (p.tableoid, p.oid)
WHERE NOT (prorettype || proargtypes::oid[]) && '{internal,trigger,event_trigger}'::regtype[]::oid[]
  AND NOT EXISTS (SELECT FROM pg_depend
                  WHERE (refclassid, refobjid) = (p.tableoid, p.oid)
                    AND classid = ANY ('{pg_type,pg_operator,pg_cast,pg_amproc,pg_opclass}'::regclass[]))
UNION
SELECT typname
FROM members JOIN pg_type t ON (classid, objid) = (t.tableoid, t.oid)
WHERE typcategory <> 'A'
  AND NOT EXISTS (SELECT FROM pg_class WHERE oid = typrelid AND relkind <> 'c')
UNION
SELECT relname
FROM members JOIN pg_class c ON (classid, objid) = (c.tableoid, c.oid)
WHERE relkind = 'v'
UNION
SELECT oprname
FROM members JOIN pg_operator o ON (classid, objid) = (o.tableoid, o.oid)
ORDER BY 1;
