-- The stock on each shelf, from a Debezium log of inserts, updates and deletes.
-- With --once --batch-rows 1 --format csv, it shows what each event changes.
SELECT shelf, sum(units) AS units
FROM read_debezium('examples/data/stock.jsonl', key => ['sku'], follow => true)
GROUP BY shelf;
