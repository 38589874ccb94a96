-- The reports that only read. Run mapping.sql first.
\ir batches.sql
\ir orders.sql
\ir errors.sql
