CREATE SCHEMA shop;
CREATE SEQUENCE shop.ids;
CREATE MACRO half(x) AS x // 2;
CREATE TABLE shop.Items(
    id BIGINT PRIMARY KEY DEFAULT nextval('ids'), price DECIMAL(9, 2) NOT NULL CHECK (price >= 0),
    twice AS (price * 2), note VARCHAR, dropped INTEGER);
COMMENT ON TABLE shop.items IS 'for sale';
INSERT INTO shop.items(price, dropped) SELECT range % 10, 1 FROM range(12000);
ALTER TABLE shop.items DROP COLUMN dropped;
ALTER TABLE shop.items ADD COLUMN added VARCHAR;
CREATE UNIQUE INDEX one_added ON shop.items (lower(added));
UPDATE shop.items SET note = repeat('x', 40) WHERE id <= 2001;
UPDATE shop.items SET price = price - 1 WHERE id % 10 = 0 AND id <= 10000;
DELETE FROM shop.items WHERE id IN (1, 5001);
INSERT INTO shop.items(price, added) VALUES (1, 'late');
CREATE VIEW dear AS FROM shop.items WHERE added IS NOT NULL;
CREATE TABLE kinds AS SELECT -INTERVAL 1 DAY AS span, {'a': [1, NULL]} AS nested, MAP {'k': 1.5} AS map,
    '\xFF'::BLOB AS bytes, '[2.50]'::JSON AS json, TIMESTAMPTZ '2024-02-29 12:00:00+00' AS instant,
    NULL AS nothing;
