-- The web and processing-time examples.
SET TimeZone = 'UTC';
SET DateStyle = ISO;
\set ECHO none
\i examples/web.sql
\i examples/processing_time.sql
