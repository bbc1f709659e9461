-- Files and tasks that are awkward in some way. `check` reads back what a COPY wrote.

-- name: 500_columns
SELECT sum(c3), max(c250), min(c499) FROM wide WHERE c100 > 500;

-- name: 500_columns_all
SELECT max(COLUMNS(*)) FROM wide;

-- name: all_quoted
SELECT paid_by, sum(units * price), sum(length(remark)) FROM quoted GROUP BY ALL ORDER BY ALL;

-- name: 5000_files
SELECT paid_by, count(*), sum(price) FROM small GROUP BY ALL ORDER BY ALL;

-- name: gzip
SELECT paid_by, count(*), sum(price) FROM packed GROUP BY ALL ORDER BY ALL;

-- name: json_lines
SELECT paid_by, count(*), sum(price) FROM events GROUP BY ALL ORDER BY ALL;

-- name: csv_to_parquet
COPY (FROM sales) TO 'out.parquet';
-- check: SELECT count(*), sum(price), max(sold_on), sum(hash(remark)) FROM 'out.parquet'

-- name: sort_to_csv
COPY (FROM sales ORDER BY price, sale_id) TO 'out.csv';
-- check: SELECT sum(hash(place, sale_id, remark)) FROM (SELECT *, row_number() OVER () AS place FROM 'out.csv')

-- name: skewed_join
SELECT segment, count(*), sum(price) FROM skewed JOIN customers ON buyer = customer_id
GROUP BY ALL ORDER BY ALL;

-- name: skewed_median
SELECT count(*), sum(middle) FROM (SELECT median(price) AS middle FROM skewed GROUP BY buyer);

-- name: star_of_eight
SELECT region_kind, clerk_kind, count(*), sum(units * (price - unit_cost))
FROM sales
JOIN customers ON buyer = customer_id
JOIN regions ON home = region_id
JOIN products ON item = product_id
JOIN shops ON shop = shop_id
JOIN clerks ON clerk = clerk_id
JOIN offers ON offer = offer_id
JOIN carriers ON carrier = carrier_id
WHERE shop_kind = 'kind 1' AND offer_kind <> 'kind 0' AND carrier_kind = 'kind 1'
GROUP BY ALL ORDER BY ALL;
