-- What a dashboard asks of a web site's page views.

-- name: count
SELECT count(*) FROM visits;

-- name: count_some
SELECT count(*) FROM visits WHERE campaign <> 0;

-- name: date_range
SELECT min(viewed_on) AS first_day, max(viewed_on) AS last_day FROM visits;

-- name: totals
SELECT sum(flag_3) AS flagged, count(*) AS n, avg(screen_width) AS width FROM visits;

-- name: ninety_sums
SELECT sum(screen_width + 0) AS s0, sum(screen_width + 1) AS s1, sum(screen_width + 2) AS s2,
       sum(screen_width + 3) AS s3, sum(screen_width + 4) AS s4, sum(screen_width + 5) AS s5,
       sum(screen_width + 6) AS s6, sum(screen_width + 7) AS s7, sum(screen_width + 8) AS s8,
       sum(screen_width + 9) AS s9, sum(screen_width + 10) AS s10, sum(screen_width + 11) AS s11,
       sum(screen_width + 12) AS s12, sum(screen_width + 13) AS s13, sum(screen_width + 14) AS s14,
       sum(screen_width + 15) AS s15, sum(screen_width + 16) AS s16, sum(screen_width + 17) AS s17,
       sum(screen_width + 18) AS s18, sum(screen_width + 19) AS s19, sum(screen_width + 20) AS s20,
       sum(screen_width + 21) AS s21, sum(screen_width + 22) AS s22, sum(screen_width + 23) AS s23,
       sum(screen_width + 24) AS s24, sum(screen_width + 25) AS s25, sum(screen_width + 26) AS s26,
       sum(screen_width + 27) AS s27, sum(screen_width + 28) AS s28, sum(screen_width + 29) AS s29,
       sum(screen_width + 30) AS s30, sum(screen_width + 31) AS s31, sum(screen_width + 32) AS s32,
       sum(screen_width + 33) AS s33, sum(screen_width + 34) AS s34, sum(screen_width + 35) AS s35,
       sum(screen_width + 36) AS s36, sum(screen_width + 37) AS s37, sum(screen_width + 38) AS s38,
       sum(screen_width + 39) AS s39, sum(screen_width + 40) AS s40, sum(screen_width + 41) AS s41,
       sum(screen_width + 42) AS s42, sum(screen_width + 43) AS s43, sum(screen_width + 44) AS s44,
       sum(screen_width + 45) AS s45, sum(screen_width + 46) AS s46, sum(screen_width + 47) AS s47,
       sum(screen_width + 48) AS s48, sum(screen_width + 49) AS s49, sum(screen_width + 50) AS s50,
       sum(screen_width + 51) AS s51, sum(screen_width + 52) AS s52, sum(screen_width + 53) AS s53,
       sum(screen_width + 54) AS s54, sum(screen_width + 55) AS s55, sum(screen_width + 56) AS s56,
       sum(screen_width + 57) AS s57, sum(screen_width + 58) AS s58, sum(screen_width + 59) AS s59,
       sum(screen_width + 60) AS s60, sum(screen_width + 61) AS s61, sum(screen_width + 62) AS s62,
       sum(screen_width + 63) AS s63, sum(screen_width + 64) AS s64, sum(screen_width + 65) AS s65,
       sum(screen_width + 66) AS s66, sum(screen_width + 67) AS s67, sum(screen_width + 68) AS s68,
       sum(screen_width + 69) AS s69, sum(screen_width + 70) AS s70, sum(screen_width + 71) AS s71,
       sum(screen_width + 72) AS s72, sum(screen_width + 73) AS s73, sum(screen_width + 74) AS s74,
       sum(screen_width + 75) AS s75, sum(screen_width + 76) AS s76, sum(screen_width + 77) AS s77,
       sum(screen_width + 78) AS s78, sum(screen_width + 79) AS s79, sum(screen_width + 80) AS s80,
       sum(screen_width + 81) AS s81, sum(screen_width + 82) AS s82, sum(screen_width + 83) AS s83,
       sum(screen_width + 84) AS s84, sum(screen_width + 85) AS s85, sum(screen_width + 86) AS s86,
       sum(screen_width + 87) AS s87, sum(screen_width + 88) AS s88, sum(screen_width + 89) AS s89
FROM visits;

-- name: users
SELECT count(DISTINCT user_id) FROM visits;

-- name: phrases
SELECT count(DISTINCT search_phrase) FROM visits;

-- name: top_campaigns
SELECT campaign, count(*) AS n FROM visits WHERE campaign <> 0
GROUP BY campaign ORDER BY n DESC, campaign;

-- name: users_by_region
SELECT region, sum(flag_1) AS flagged, count(*) AS n, avg(screen_width) AS width,
       count(DISTINCT user_id) AS users
FROM visits GROUP BY region ORDER BY n DESC, region LIMIT 10;

-- name: users_by_phone
SELECT phone, count(DISTINCT user_id) AS users FROM visits WHERE phone <> ''
GROUP BY phone ORDER BY users DESC, phone LIMIT 10;

-- name: top_phrases
SELECT search_phrase, count(*) AS n FROM visits WHERE search_phrase <> ''
GROUP BY search_phrase ORDER BY n DESC, search_phrase LIMIT 10;

-- name: top_urls
SELECT url, count(*) AS n FROM visits GROUP BY url ORDER BY n DESC, url LIMIT 10;

-- name: top_languages
SELECT spoken, phone, count(*) AS n FROM visits
GROUP BY spoken, phone ORDER BY n DESC, spoken, phone LIMIT 10;

-- name: top_searchers
SELECT user_id, search_phrase, count(*) AS n FROM visits
GROUP BY user_id, search_phrase ORDER BY n DESC, user_id, search_phrase LIMIT 10;

-- name: top_clients
SELECT view_id, client_ip, count(*) AS n, sum(flag_2) AS flagged, avg(screen_width) AS width
FROM visits GROUP BY view_id, client_ip ORDER BY n DESC, view_id LIMIT 10;

-- name: like
SELECT count(*) FROM visits WHERE url LIKE '%gift-7%';

-- name: like_groups
SELECT search_phrase, min(url) AS first_url, min(title) AS first_title, count(*) AS n,
       count(DISTINCT user_id) AS users
FROM visits WHERE title LIKE '%gift gift%' AND url NOT LIKE '%.blue%' AND search_phrase <> ''
GROUP BY search_phrase ORDER BY n DESC, search_phrase LIMIT 10;

-- name: url_lengths
SELECT site, avg(length(url)) AS letters, count(*) AS n FROM visits WHERE url <> ''
GROUP BY site ORDER BY letters DESC;

-- name: referring_hosts
SELECT regexp_replace(referrer, '^https?://(?:www\.)?([^/]+)/.*$', '\1') AS host,
       avg(length(referrer)) AS letters, count(*) AS n, min(referrer) AS first_referrer
FROM visits WHERE referrer <> '' GROUP BY host ORDER BY n DESC, host LIMIT 25;

-- name: first_matches
SELECT * FROM visits WHERE url LIKE '%gift-7%' ORDER BY viewed_at, view_id LIMIT 10;

-- name: slowest
SELECT * FROM visits ORDER BY timing_0 DESC, view_id LIMIT 10;

-- name: first_phrases
SELECT search_phrase FROM visits WHERE search_phrase <> '' ORDER BY search_phrase LIMIT 10;

-- name: lookup
SELECT * FROM visits WHERE view_id = 4430431869790307545;

-- name: deep_groups
SELECT url, count(*) AS n FROM visits
WHERE site = 3 AND viewed_on >= DATE '2024-07-05' AND flag_4 = 0
GROUP BY url ORDER BY n DESC, url LIMIT 10 OFFSET 10000;

-- name: deep_rows
SELECT view_id, url, title FROM visits ORDER BY viewed_at, view_id LIMIT 10 OFFSET 200000;

-- name: deep_page
SELECT view_id, url, title FROM visits LIMIT 10 OFFSET 2000000;

-- name: by_minute
SELECT date_trunc('minute', viewed_at) AS minute_start, count(*) AS n FROM visits
WHERE site = 3 AND viewed_on = DATE '2024-07-14' GROUP BY minute_start
ORDER BY minute_start LIMIT 10 OFFSET 1000;
