-- An older node that has only been frozen must not write again. It loses its row, and cannot make another, since it
-- does not know this column.
DELETE FROM kibar.nodes;
ALTER TABLE kibar.nodes ADD store_format integer NOT NULL;
