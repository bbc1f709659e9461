"""Where credentials come from, and where they must never go."""

import json
import re
import urllib.error
import urllib.request

import pytest
from conftest import KEY_ID, SECRET
from proxy import Answer, Proxy


@pytest.fixture
def query(sipql, bucket):
    """A query of a private object, for a command that has no credentials yet."""
    bucket.put("a.csv", b"n\n1\n")
    sipql.variables = {"HOME": str(sipql.folder)}
    return f"FROM '{bucket.url}/a.csv'"


def secret(bucket, name="", key=SECRET, more=""):
    host = bucket.proxy.url.removeprefix("http://")
    options = f"KEY_ID '{KEY_ID}', SECRET '{key}', ENDPOINT '{host}', USE_SSL false{more}"
    return f"CREATE SECRET {name} (TYPE s3, URL_STYLE 'path', {options});"


def test_the_secret_with_the_longest_scope_is_used(sipql, bucket, query):
    scope = f", SCOPE ('s3://other', '{bucket.url}/')"
    secrets = secret(bucket, "own", more=scope) + secret(bucket, key="wrong")
    assert sipql(secrets + query) == ["1"]
    assert "403" in sipql.error(f"{secrets} DROP SECRET own; {query}")
    assert "already" in sipql.error(secrets + secret(bucket, "own"))


def test_profiles_give_keys_and_an_endpoint(sipql, bucket, query):
    folder = sipql.folder / ".aws"
    folder.mkdir()
    endpoint = f"endpoint_url = {bucket.proxy.url}\n"
    profiles = f"[default]\n{endpoint}[profile work]\n{endpoint}[profile sso]\n{endpoint}"
    (folder / "config").write_text(f"{profiles}sso_account_id = 1\n")
    keys = f"aws_access_key_id = {KEY_ID}\naws_secret_access_key = "
    (folder / "credentials").write_text(f"[default]\n{keys}wrong\n# mine\n[work]\n{keys}{SECRET}\n")
    assert "403" in sipql.error(query)
    chain = "CREATE SECRET (TYPE s3, PROVIDER credential_chain, PROFILE 'work');"
    assert sipql(chain + query) == ["1"]
    for profile, complaint in [("sso", "sso_account_id"), ("play", "no AWS profile")]:
        sipql.variables["AWS_PROFILE"] = profile
        assert complaint in sipql.error(query)
    sipql.variables["AWS_PROFILE"] = "work"
    assert sipql(query) == ["1"]


def test_the_metadata_address_is_asked_only_when_that_is_turned_on(sipql, bucket, query):
    keys = dict(
        AccessKeyId=KEY_ID, SecretAccessKey=SECRET, Token="", Expiration="2999-01-01T00:00:00Z"
    )
    with Proxy() as metadata:
        metadata.rule = lambda it: Answer(
            200, body=json.dumps(keys).encode() if it.target.endswith("/role") else b"role"
        )
        sipql.variables["AWS_ENDPOINT_URL"] = bucket.proxy.url
        sipql.variables["AWS_EC2_METADATA_SERVICE_ENDPOINT"] = metadata.url
        chain = "CREATE SECRET (TYPE s3, PROVIDER credential_chain"
        assert "CHAIN 'instance'" in sipql.error(query)
        assert "403" in sipql.error(f"{chain}); {query}")
        assert not metadata.requests
        assert not any("authorization" in request.headers for request in bucket.proxy.requests)
        assert sipql(f"{chain}, CHAIN 'env;instance'); {query}") == ["1"]


def test_a_bucket_is_asked_again_in_the_region_that_s3_names(sipql, bucket, query):
    moved = Answer(301, {"x-amz-bucket-region": "us-east-1"})
    bucket.proxy.rule = lambda it: moved if "eu-west-1" in it.headers["authorization"] else None
    assert sipql(secret(bucket, more=", REGION 'eu-west-1'") + query) == ["1"]


def test_a_bucket_sends_no_token_after_a_redirect_and_shows_none(sipql, bucket, query):
    with_token = secret(bucket, more=", SESSION_TOKEN 'hush'")
    with Proxy() as other:
        bucket.proxy.rule = lambda request: Answer(307, {"location": other.url + request.target})
        assert "307" in sipql.error(with_token + query)
        assert not other.requests
    echo = b"<Error><Code>SignatureDoesNotMatch</Code><Request>token:hush</Request></Error>"
    bucket.proxy.rule = lambda request: Answer(403, body=echo)
    error = sipql.error(with_token + query)
    assert "SignatureDoesNotMatch" in error
    assert "hush" not in error and SECRET not in error


def test_google_takes_hmac_keys_or_is_anonymous(sipql, bucket, query):
    query = query.replace("s3://", "gs://")
    assert sipql(secret(bucket).replace("TYPE s3", "TYPE gcs") + query) == ["1"]
    bucket.proxy.requests.clear()
    sipql.variables["STORAGE_EMULATOR_HOST"] = bucket.proxy.url
    assert "GOOGLE_APPLICATION_CREDENTIALS" in sipql.error(query)
    assert bucket.proxy.requests
    assert not any("authorization" in request.headers for request in bucket.proxy.requests)
    sipql.error(f"CREATE SECRET (TYPE gcs, BEARER_TOKEN 'hush'); {query}")
    assert bucket.proxy.requests[-1].headers["authorization"] == "Bearer hush"


def test_a_presigned_url_is_read_and_its_signature_is_kept_nowhere(sipql, bucket, query):
    place = dict(Bucket=bucket.name, Key="a.csv")
    url = bucket.client.generate_presigned_url("get_object", place)
    signature = url.split("Signature=")[1].split("&")[0]
    assert sipql(f"FROM read_csv('{url}', filename => true)") == [f"1,{url.split('?')[0]}"]
    follow = f"COPY (FROM follow('{url}')) TO 'out.csv'"
    shown = [
        *sipql(f"EXPLAIN FROM '{url}'"),
        *sipql(f"EXPLAIN ANALYZE FROM read_csv('{url}')"),
        *sipql(f"FROM sniff('{url}')"),
        *sipql(follow, "--once", "--checkpoint", "state"),
        sipql.error(f"SELECT nope FROM '{url}'"),
        sipql.error(f"FROM read_parquet('{url}')"),
        sipql.error(f"FROM '{url.replace('a.csv', 'b.csv')}'"),
        sipql.error(f"CREATE VIEW v AS FROM '{url}'", "work.sipql"),
        sipql.error("CREATE VIEW v AS FROM t", "work.sipql", "-t", f"t={url}"),
    ]
    assert (sipql.folder / "out.csv").read_text() == "n\n1\n"
    assert not [text for text in shown if signature in text or KEY_ID in text]
    files = [path for path in sipql.folder.rglob("*") if path.is_file()]
    assert not [path for path in files if signature.encode() in path.read_bytes()]


def test_the_server_opens_only_the_urls_that_its_owner_allows(sipql, bucket):
    for key in ["pub/a.csv", "pub/.env", "public/a.csv"]:
        bucket.put(key, b"n\n1\n")
    server = sipql.start("serve", "--listen", "127.0.0.1:0", "--allow-url", f"{bucket.url}/pub")
    address = re.search(r"http:\S+", server.stderr.readline())[0]

    def status(sql):
        body = json.dumps({"sql": sql}).encode()
        headers = {"content-type": "application/json"}
        try:
            return urllib.request.urlopen(
                urllib.request.Request(f"{address}/v1/query", body, headers)
            ).status
        except urllib.error.HTTPError as refusal:
            return refusal.code

    try:
        for path in ["public/a.csv", "pub/../public/a.csv", "pub*/a.csv", "*", "pub/.env", ""]:
            assert status(f"FROM '{bucket.url}/{path}'") == 403, path
        assert status(f"FROM '{bucket.proxy.url}/{bucket.name}/pub/a.csv'") == 403
        assert status(f"FROM delta_scan('{bucket.url}/public')") == 403
        assert status(f"FROM glob('{bucket.url}/**')") == 403
        assert status(f"COPY (SELECT 1) TO '{bucket.url}/pub/b.csv'") == 403
        assert status("CREATE SECRET (TYPE s3)") == 403
        assert not bucket.proxy.requests
        assert status(f"FROM '{bucket.url}/pub/*.csv'") == 200
    finally:
        server.terminate()
        server.communicate()
