-- "make demo" runs to its end without an error. Other tests check what it prints.
SELECT current_database() AS home \gset
CREATE DATABASE sessionwin_demo;
\connect sessionwin_demo
CREATE EXTENSION sessionwin;
\set ECHO none
\o /dev/null
\i examples/edi/demo.sql
\o
\set ECHO all
SELECT count(*) AS acknowledgements FROM edi.acknowledgements;
\connect :home
DROP DATABASE sessionwin_demo;
