-- What sells where: a CSV file joined to an Arrow file, with a row for each tag of an order.
-- From the root of the repository: cargo run -- -f examples/top_tags.sql
SELECT c.country, tag, count(*), sum(o.total)
FROM 'examples/data/orders.csv' o
JOIN 'examples/data/customers.arrow' c ON o.customer = c.id,
     UNNEST(string_split(o.tags, '|')) AS t(tag)
WHERE o.placed >= DATE '2024-01-01'
GROUP BY ALL
ORDER BY 4 DESC
LIMIT 5;
