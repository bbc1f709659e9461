"""Files that nginx serves, with and without TLS, ranges and lengths."""

import os
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import certify, free_port, serving
from proxy import CUT, Answer, Proxy

ROWS = 300_000
TOTAL = [f"{ROWS},{ROWS * (ROWS - 1) // 2}"]

CONFIGURATION = """
daemon off; master_process off; pid {folder}/pid; error_log {folder}/errors;
events {{}}
http {{
    access_log off; client_max_body_size 0;
    client_body_temp_path {folder}/t; proxy_temp_path {folder}/t; fastcgi_temp_path {folder}/t;
    uwsgi_temp_path {folder}/t; scgi_temp_path {folder}/t;
    server {{
        listen 127.0.0.1:{port}; listen 127.0.0.1:{tls_port} ssl;
        ssl_certificate {folder}/certificate; ssl_certificate_key {folder}/key;
        root {folder}/files; dav_methods PUT;
        location /no-ranges/ {{ alias {folder}/files/; max_ranges 0; }}
        location /no-etag/ {{ alias {folder}/files/; etag off; }}
        # A filter leaves the length unknown.
        location /no-length/ {{ alias {folder}/files/; ssi on; ssi_types *; }}
    }}
}}
"""


@pytest.fixture(scope="module")
def nginx(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nginx")
    port, tls_port = free_port(), free_port()
    certify(folder)
    (folder / "conf").write_text(CONFIGURATION.format(folder=folder, port=port, tls_port=tls_port))
    files = folder / "files"
    files.mkdir()
    (files / "a.csv").write_text("".join(["n\n", *(f"{n}\n" for n in range(ROWS))]))
    pq.write_table(pa.table({"n": range(ROWS)}), files / "a.parquet", row_group_size=50_000)
    with serving(["nginx", "-e", "stderr", "-c", str(folder / "conf")], port):
        urls = dict(url=f"http://127.0.0.1:{port}", tls_url=f"https://127.0.0.1:{tls_port}")
        yield SimpleNamespace(port=port, files=files, certificate=folder / "certificate", **urls)


@pytest.mark.parametrize("place", ["", "no-ranges/", "no-etag/", "no-length/"])
@pytest.mark.parametrize("name", ["a.csv", "a.parquet?download=1"])
def test_any_server_gives_the_same_rows(sipql, nginx, place, name):
    with Proxy(nginx.port) as proxy:
        for url in [nginx.url, proxy.url]:
            assert sipql(f"SELECT count(*), sum(a.n) FROM '{url}/{place}{name}'") == TOTAL
        assert (len(proxy.requests) == 1) == (place in ["no-ranges/", "no-length/"])


def test_a_certificate_is_checked(sipql, nginx):
    sql = f"SELECT count(*), sum(n) FROM '{nginx.tls_url}/a.csv'"
    assert "certificate" in sipql.error(sql)
    sipql.variables["SSL_CERT_FILE"] = str(nginx.certificate)
    assert sipql(sql) == TOTAL


def test_what_is_missing_or_cannot_be_listed_is_an_error(sipql, nginx):
    assert "404" in sipql.error(f"FROM '{nginx.url}/b.csv?page=1'")
    assert "does not list" in sipql.error(f"FROM '{nginx.url}/*.csv'")
    assert "https://" in sipql.error("FROM 'ftp://127.0.0.1/a.csv'")


def test_copy_puts_a_file(sipql, nginx):
    sipql(f"COPY (SELECT 7 AS n) TO '{nginx.url}/put.csv?token=hush'")
    assert (nginx.files / "put.csv").read_text() == "n\n7\n"


def test_a_download_that_is_cut_starts_again_or_fails(sipql, nginx):
    with Proxy(nginx.port) as proxy:
        sql = f"SET http_retries = 2; SELECT count(*), sum(n) FROM '{proxy.url}/no-ranges/a.csv'"
        proxy.rule = lambda request: CUT if len(proxy.requests) < 3 else None
        assert sipql(sql) == TOTAL
        proxy.rule = lambda request: CUT
        assert "connection broke" in sipql.error(sql)


@pytest.mark.parametrize("place", ["", "no-etag/"])
def test_a_file_that_changes_under_a_query_is_an_error(sipql, nginx, place):
    def touch(request):
        if len(proxy.requests) == 4:
            os.utime(nginx.files / "a.csv", (0, 1000 + len(place)))

    with Proxy(nginx.port) as proxy:
        proxy.rule = touch
        assert "changed while" in sipql.error(f"SELECT sum(n) FROM '{proxy.url}/{place}a.csv'")


@pytest.mark.parametrize("place", ["", "no-length/"])
def test_a_view_sees_an_edit_that_keeps_the_length(sipql, nginx, place):
    (nginx.files / "live.csv").write_text("n\n1\n")
    view = f"CREATE MATERIALIZED VIEW v AS SELECT sum(n) FROM '{nginx.url}/{place}live.csv'"
    sipql(view, "work.sipql")
    (nginx.files / "live.csv").write_text("n\n2\n")
    assert sipql("FROM v", "work.sipql") == ["2"]


def test_no_secret_follows_a_redirect_to_another_server(sipql, nginx):
    with Proxy() as first, Proxy(nginx.port) as second:
        first.rule = lambda request: Answer(302, {"location": f"{second.url}/a.csv"})
        headers = "BEARER_TOKEN 'hush1', EXTRA_HTTP_HEADERS MAP {'X-Key': 'hush2'}"
        sql = f"SELECT count(*), sum(n) FROM '{first.url}/latest?token=hush3'"
        assert sipql(f"CREATE SECRET (TYPE http, {headers}); {sql}") == TOTAL
        assert sipql(sql.replace("http://", "http://ann:hush4@")) == TOTAL
        assert all(f"hush{n}" in str(first.requests[0]) for n in (1, 2, 3))
        assert first.requests[-1].headers["authorization"] == "Basic YW5uOmh1c2g0"
        assert "hush" not in str(second.requests) and "authorization" not in str(second.requests)


def test_two_urls_that_differ_only_in_their_tokens_are_two_files(sipql):
    with Proxy() as server:
        server.rule = lambda request: Answer(200, body=f"n\n{request.target[-1]}\n".encode())
        urls = [f"{server.url}/download?token={n}" for n in (1, 2)]
        assert sipql(f"FROM read_csv({urls})") == ["1", "2"]
