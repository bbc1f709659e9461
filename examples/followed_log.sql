-- Requests by the minute. A minute is printed once, when the log is ten seconds past it.
-- Run it, and add lines to the log from another terminal; or run it with --once.
SELECT window_start AS minute, count(*) AS requests, count_if(status >= 500) AS failures, max(ms) AS slowest
FROM tumble(follow('examples/data/access.csv'), ts, INTERVAL 1 MINUTE, lateness => INTERVAL 10 SECOND)
GROUP BY ALL;
