-- One of each node that has state, and of each way to keep an aggregate.
CREATE VIEW log AS SELECT *, epoch_ms(t * 1000) AS ts FROM follow('log.csv');
CREATE VIEW items AS FROM read_debezium('changes.jsonl', key => ['id'], follow => true);
COPY (
    SELECT 'log' AS node, (k, count(*), sum(x), min(w), median(t), list(w ORDER BY t), count(DISTINCT w))::VARCHAR AS result
    FROM log GROUP BY k
    UNION ALL SELECT 'items', (x > 1, count(*), sum(k), sum(x), max(w), round(stddev(x), 6), count(DISTINCT k))::VARCHAR
    FROM items GROUP BY x > 1
    UNION ALL SELECT 'spellings', x::VARCHAR FROM items GROUP BY x
    UNION ALL SELECT 'join', (t, id)::VARCHAR FROM log FULL JOIN items USING (k)
    UNION ALL SELECT 'in', (t, k IN (SELECT k FROM items))::VARCHAR FROM log
    UNION ALL SELECT 'lookup', (id, name)::VARCHAR FROM items JOIN (VALUES (1, 'one'), (2, 'two')) names(k, name) USING (k)
    UNION ALL SELECT 'top', id::VARCHAR FROM (FROM items ORDER BY x DESC, id LIMIT 2)
    UNION ALL SELECT 'limit', t::VARCHAR FROM (FROM log LIMIT 7)
    UNION ALL SELECT 'panes', (window_start, k, sum(t))::VARCHAR
    FROM hop(log, ts, '5 s', '10 s', lateness => '2 s') GROUP BY window_start, k
    UNION ALL SELECT 'rows', (window_start, t)::VARCHAR FROM tumble(log, ts, '10 s')
    UNION ALL SELECT 'sessions', (window_start, k, count(*))::VARCHAR
    FROM session(log, ts, '6 s', partition_by => [k]) GROUP BY window_start, k
    UNION ALL SELECT 'closed sessions', (window_start, k, count(*))::VARCHAR
    FROM session(log, ts, '6 s', partition_by => [k], lateness => '0 s') GROUP BY window_start, k
    UNION ALL SELECT 'open windows', (window_start, count(*))::VARCHAR FROM tumble(log, ts, '10 s') GROUP BY window_start
    UNION ALL SELECT 'recent', t::VARCHAR FROM log WHERE ts < now()
) TO 'out.csv';
