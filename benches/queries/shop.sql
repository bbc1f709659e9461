-- Questions about the files of benches/shop.py, in SQL that all four engines read.

-- name: count
SELECT count(*) AS n FROM sales;

-- name: lookup
SELECT sale_id, item, price, sold_on, remark FROM sales WHERE basket = 70707 ORDER BY sale_id;

-- name: search
SELECT count(*) AS n FROM sales WHERE remark LIKE '%fragile gift%';

-- name: top_ten
SELECT sale_id, price, remark FROM sales ORDER BY price DESC, sale_id LIMIT 10;

-- name: few_groups
SELECT paid_by, count(*) AS n, sum(units * price) AS takings, avg(price) AS mean
FROM sales WHERE sold_on >= CAST('2022-01-01' AS DATE) GROUP BY paid_by ORDER BY paid_by;

-- name: many_groups
SELECT count(*) AS n, max(spent) AS most
FROM (SELECT buyer, item, sum(price) AS spent FROM sales GROUP BY buyer, item) AS pairs;

-- name: distinct_buyers
SELECT carrier, count(DISTINCT buyer) AS buyers FROM sales GROUP BY carrier ORDER BY carrier;

-- name: best_per_buyer
SELECT count(*) AS n, sum(price) AS total
FROM (SELECT price, row_number() OVER (PARTITION BY buyer ORDER BY price DESC) AS place
      FROM sales) AS ranked
WHERE place <= 3;

-- name: margin_by_aisle
SELECT aisle, sum(units * (price - unit_cost)) AS margin
FROM sales JOIN products ON item = product_id JOIN customers ON buyer = customer_id
WHERE segment = 'trade' GROUP BY aisle ORDER BY aisle;

-- name: above_average
SELECT count(*) AS n
FROM sales JOIN (SELECT item AS product, avg(price) AS usual FROM sales GROUP BY item) AS means
  ON item = product
WHERE price > 1.9 * usual;
