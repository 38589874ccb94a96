-- Golden samples of version 1 of the stored, binary and text forms of a set. Users' tables
-- and dumps hold these bytes, so every later release must read them: add samples here, and
-- never change one.
CREATE TEMP TABLE samples (type regtype, text text, "binary" bytea, stored bytea, hash int);
\copy samples FROM 'test/data/format-1.csv' CSV HEADER

SELECT current_setting('data_directory') || '/sessionwin_format.copy' AS file \gset
CREATE FUNCTION pg_temp.check_sample(sample samples, file text DEFAULT :'file',
    OUT text_out boolean, OUT binary_out boolean, OUT binary_in boolean, OUT stored_in boolean, OUT hash boolean)
LANGUAGE plpgsql AS $$
BEGIN
    -- byteasend() copies the bytes of any varlena, so here it relabels them.
    EXECUTE format('CREATE FUNCTION pg_temp.from_disk(bytea) RETURNS %s AS ''byteasend'' LANGUAGE internal', sample.type);
    EXECUTE format('CREATE TEMP TABLE received (w %s)', sample.type);
    EXECUTE format('COPY (SELECT %L::bytea) TO %L BINARY', sample."binary", file);
    EXECUTE format('COPY received FROM %L BINARY', file);
    EXECUTE format('SELECT s::text = $1.text, %1$s_send(s) = $1."binary", w = s, pg_temp.from_disk($1.stored)::text = $1.text,
                           sessions_hash(s) = $1.hash
                    FROM received, CAST($1.text AS %1$s) s', sample.type)
        USING sample INTO text_out, binary_out, binary_in, stored_in, hash;
    DROP TABLE received;
    DROP FUNCTION pg_temp.from_disk;
END $$;

-- The stored form and the hash are those of a little-endian server.
SELECT type, length(text), c.* FROM samples s, pg_temp.check_sample(s) c;
